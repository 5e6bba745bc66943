//! A rebuild is a batch that reads no source, and takes some of its models' rows from a replay of staged history.

use std::collections::BTreeSet;

use longshore_common::{
    Error, Result, TableName,
    project::{Project, suggestion},
};
use serde::{Deserialize, Serialize};

/// What a `rebuild` asked for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rebuild {
    pub models: Vec<String>,
    pub skip: Vec<i32>,
    /// The values of the keys to rebuild, if not all.
    pub keys: Vec<String>,
}

impl Rebuild {
    pub fn check(&self, project: &Project) -> Result<()> {
        let tables = project
            .models
            .iter()
            .map(|model| TableName { schema: project.warehouse.schema.clone(), name: model.name.value.clone() });
        if let Some(name) = self.models.iter().find(|name| !tables.clone().any(|table| is_named(&table, name))) {
            return Err(Error::project(format!("the project has no model `{name}`"))
                .remedy(suggestion(name, project.models.iter().map(|model| model.name.as_str()))));
        }
        if self.models.len() > 1 && !self.keys.is_empty() {
            return Err(Error::project("`--key` goes with one model").remedy("Rebuild the models one after another."));
        }
        Ok(())
    }

    pub(crate) fn refuse_options(&self) -> Result<()> {
        if self.keys.is_empty() && (self.skip.is_empty() || self.models.len() > 1) {
            return Ok(());
        }
        Err(Error::project("it has no history of its own, so `--skip` and `--key` do not apply")
            .remedy("Rebuild the models that it comes from."))
    }

    pub(crate) fn covers(&self, table: &TableName) -> bool {
        self.models.iter().any(|name| is_named(table, name))
    }
}

fn is_named(table: &TableName, name: &str) -> bool {
    name == table.name.as_str() || name == table.plain()
}

/// The batches that replays of the model leave out from now on.
pub(crate) fn skipped(earlier: Option<&BTreeSet<i32>>, rebuild: Option<&Rebuild>) -> BTreeSet<i32> {
    let asked = rebuild.filter(|rebuild| rebuild.keys.is_empty()).into_iter().flat_map(|rebuild| &rebuild.skip);
    earlier.into_iter().flatten().chain(asked).copied().collect()
}
