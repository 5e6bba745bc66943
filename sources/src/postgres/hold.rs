//! Lets another connection hold a survey's snapshot and locks, so that they outlive the first.

use longshore_common::{Error, ErrorKind, Literal, Result, TableName, postgres::Client};
use serde::{Deserialize, Serialize};

use super::{EXPORT_SNAPSHOT, catalog, read::Recipe};
use crate::Survey;

/// A snapshot's name can be used again after a restart, so this tells whether it is still the same one.
const IDENTITY: &str = "concat_ws(' ', extract(epoch from pg_postmaster_start_time()), pg_current_snapshot())";

#[derive(Serialize, Deserialize)]
struct Ticket {
    snapshot: Option<String>,
    identity: String,
    locked: Vec<String>,
}

pub async fn share(client: &Client, tables: &[&TableName]) -> Result<String> {
    let sql = format!("select {EXPORT_SNAPSHOT}, {IDENTITY}");
    let export = async { Ok(client.query_typed_one(&sql, &[]).await?) };
    let (row, locked) = tokio::try_join!(export, catalog::lockable(client, tables))?;
    Ok(serde_json::to_string(&Ticket { snapshot: row.try_get(0)?, identity: row.try_get(1)?, locked })?)
}

/// The locks come first. If the snapshot can still be imported after that, the tables were never unlocked.
pub async fn hold(client: &Client, ticket: &str) -> Result<()> {
    let Ticket { snapshot, identity, locked } = serde_json::from_str(ticket)?;
    let lost = || Error::new(ErrorKind::Outdated, "the source's snapshot was lost");
    let snapshot = snapshot.ok_or_else(lost)?;
    let mut sql = "begin isolation level repeatable read;".to_owned();
    if !locked.is_empty() {
        sql += &format!("lock table {} in access share mode nowait;", locked.join(", "));
    }
    client.batch_execute(&format!("{sql} set transaction snapshot {}", Literal(&snapshot))).await?;
    if client.query_typed_one(&format!("select {IDENTITY}"), &[]).await?.try_get::<_, &str>(0)? != identity {
        return Err(lost());
    }
    Ok(())
}

pub fn redirect(surveys: &mut [Survey], ticket: &str) -> Result<()> {
    let Ticket { snapshot, .. } = serde_json::from_str(ticket)?;
    for range in surveys.iter_mut().flat_map(|survey| &mut survey.ranges) {
        let recipe = Recipe::parse(&range.recipe)?;
        if recipe.snapshot.is_some() && snapshot.is_some() {
            range.recipe = serde_json::to_string(&Recipe { snapshot: snapshot.clone(), ..recipe })?;
        }
    }
    Ok(())
}
