//! A source of any kind, and the way to reach it.

use longshore_common::{
    Error, Result,
    postgres::Endpoint,
    project::{self, Location},
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::{
    Source,
    files::{self, Files, Folder},
    mysql::{self, MySql},
    postgres::Postgres,
    sqlserver::{self, SqlServer},
};

/// It holds credentials, and so can be neither displayed nor debugged. Sources at one address share a connection.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Address {
    Postgres(#[serde(with = "sealed_endpoint")] Endpoint),
    MySql(mysql::Settings),
    Folder(Folder),
    SqlServer(Box<sqlserver::Settings>),
}

impl Address {
    pub fn of(source: &project::Source) -> Result<Self> {
        let location = source.url.locate()?;
        files::check_settings(source, matches!(location, Location::Folder(_)))?;
        let address = match location {
            Location::Postgres(endpoint) => Ok(Self::Postgres(endpoint)),
            Location::Folder(path) => Ok(Self::Folder(Folder::new(path, source))),
            Location::MySql(url) => mysql::Settings::parse(url.expose_secret()).map(Self::MySql),
            Location::SqlServer(text) => {
                sqlserver::Settings::parse(text.expose_secret()).map(Box::new).map(Self::SqlServer)
            }
        };
        address.map_err(|error| error.at(source.url.place()))
    }

    pub async fn connect(&self) -> Result<Box<dyn Source>> {
        Ok(match self {
            Self::Postgres(endpoint) => Box::new(Postgres::connect(endpoint).await?),
            Self::Folder(folder) => Box::new(Files::new(folder)),
            Self::MySql(settings) => Box::new(MySql::connect(settings).await?),
            Self::SqlServer(settings) => Box::new(SqlServer::connect(settings).await?),
        })
    }

    /// The form that a lease carries: complete, so that a worker needs no environment or certificate of its own.
    pub fn seal(&self) -> Result<SecretString> {
        Ok(serde_json::to_string(self)?.into())
    }

    pub fn unseal(sealed: &str) -> Result<Self> {
        // The parser's own message could quote a secret.
        serde_json::from_str(sealed).map_err(|_| {
            Error::failed("the source's address in a lease is not in the expected form")
                .remedy("Use the same release of Longshore everywhere.")
        })
    }
}

mod sealed_endpoint {
    use longshore_common::postgres::Endpoint;
    use secrecy::ExposeSecret;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(endpoint: &Endpoint, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(endpoint.seal().expose_secret())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Endpoint, D::Error> {
        Endpoint::unseal(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
