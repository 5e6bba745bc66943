//! The way to a coordinator, for workers and for `run`.

use std::time::Duration;

use longshore_common::{Error, ErrorKind, Result};
use tonic::{
    Code, Status,
    service::interceptor::InterceptedService,
    transport::{Channel, Endpoint},
};

use crate::{MAX_MESSAGE_BYTES, Token, coordinator_client::CoordinatorClient};

pub type Client = CoordinatorClient<InterceptedService<Channel, Token>>;

#[derive(Clone)]
pub struct Remote {
    address: String,
    client: Client,
}

impl Remote {
    /// Connects on first use, and again whenever the connection is lost.
    pub fn new(url: &str, token: Token) -> Result<Self> {
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let endpoint = Endpoint::from_shared(url)
            .map_err(|_| Error::project("the coordinator's address is not a URL").remedy("Write http://HOST:PORT."))?
            .connect_timeout(Duration::from_secs(10))
            .http2_keep_alive_interval(Duration::from_secs(10))
            .keep_alive_timeout(Duration::from_secs(20));
        let uri = endpoint.uri();
        let address = format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80));
        let client = CoordinatorClient::with_interceptor(endpoint.connect_lazy(), token)
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        Ok(Self { address, client })
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn explain(&self, status: &Status) -> Error {
        let address = &self.address;
        match status.code() {
            Code::Unauthenticated => Error::failed(format!("the coordinator at {address} refused the token"))
                .remedy("Set LONGSHORE_TOKEN to the value that the coordinator has."),
            _ => Error::new(
                ErrorKind::Transient,
                format!("cannot reach the coordinator at {address}: {}", status.message()),
            )
            .remedy("Check that `longshore coordinator` is running and listens on that address."),
        }
    }
}
