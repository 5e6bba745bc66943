//! Lets another connection hold a survey's snapshot and locks, so that they outlive the first.

use longshore_common::{Error, ErrorKind, Literal, Result, TableName, postgres::Client};
use serde::{Deserialize, Serialize};

use super::{catalog, read::Recipe};
use crate::Survey;

/// A snapshot's name can be used again after a restart, so this tells whether it is still the same one.
const IDENTITY: &str = "concat_ws(' ', extract(epoch from pg_postmaster_start_time()), pg_current_snapshot())";

#[derive(Serialize, Deserialize)]
struct Ticket {
    snapshot: String,
    identity: String,
    locked: Vec<String>,
}

pub async fn share(client: &Client, tables: &[&TableName]) -> Result<String> {
    let sql = format!("select pg_export_snapshot(), {IDENTITY}");
    let export = async { Ok(client.query_typed_one(&sql, &[]).await?) };
    let (row, locked) = tokio::try_join!(export, catalog::lockable(client, tables))?;
    Ok(serde_json::to_string(&Ticket { snapshot: row.try_get(0)?, identity: row.try_get(1)?, locked })?)
}

/// The locks come first. If the snapshot can still be imported after that, the tables were never unlocked.
pub async fn hold(client: &Client, ticket: &str) -> Result<()> {
    let Ticket { snapshot, identity, locked } = serde_json::from_str(ticket)?;
    let mut sql = "begin isolation level repeatable read;".to_owned();
    if !locked.is_empty() {
        sql += &format!("lock table {} in access share mode nowait;", locked.join(", "));
    }
    client.batch_execute(&format!("{sql} set transaction snapshot {}", Literal(&snapshot))).await?;
    if client.query_typed_one(&format!("select {IDENTITY}"), &[]).await?.try_get::<_, &str>(0)? != identity {
        return Err(Error::new(ErrorKind::Outdated, "the source's snapshot was lost"));
    }
    Ok(())
}

pub fn redirect(surveys: &mut [Survey], ticket: &str) -> Result<()> {
    let Ticket { snapshot, .. } = serde_json::from_str(ticket)?;
    for range in surveys.iter_mut().flat_map(|survey| &mut survey.ranges) {
        range.recipe = serde_json::to_string(&Recipe { snapshot: snapshot.clone(), ..Recipe::parse(&range.recipe)? })?;
    }
    Ok(())
}
