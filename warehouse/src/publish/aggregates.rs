//! Aggregates read what the batch publishes, so they are brought up to date inside its transaction.

use std::time::Instant;

use longshore_common::{Method, Phase, Result};

use super::{Publication, apply};
use crate::{
    Warehouse,
    model::{self, Inputs, Model, Prepared, indexes},
    sql,
};

impl Publication<'_> {
    /// Every model that it reads must have been applied.
    pub async fn aggregate<'m>(
        &mut self,
        warehouse: &Warehouse,
        model: &'m Model,
        inputs: &Inputs<'_>,
    ) -> Result<Prepared<'m>> {
        let mut prepared = Prepared::skipped(model);
        let started = Instant::now();
        self.prepare(warehouse, &mut prepared, inputs).await.map_err(|error| model.blame(error))?;
        prepared.timings.add(Phase::Prepare, started.elapsed());

        let started = Instant::now();
        self.transaction.queue(&apply::before_images(self.batch, &prepared).unwrap_or_default());
        self.apply(&prepared).await?;
        if model.is_new() {
            prepared.method = Method::FirstLoad;
            self.transaction.queue(&indexes::of_new_table(model, self.batch, &model.table).join(";\n"));
            self.transaction.run(&sql::analyze_for_joins(&model.table, &model.key)).await?;
        }
        prepared.timings.add(Phase::Publish, started.elapsed());
        Ok(prepared)
    }

    async fn prepare(&mut self, warehouse: &Warehouse, prepared: &mut Prepared<'_>, inputs: &Inputs<'_>) -> Result<()> {
        let model = prepared.model;
        if model.is_new() {
            self.transaction.queue(&sql::create_schema(&model.table.schema));
            self.transaction.queue(&model::create_empty(model, &model.table, model::STORAGE));
        }
        for (read, other) in model.reads.iter().filter_map(|read| Some((read, inputs.models[&read.model?].model))) {
            if other.is_new() || !model.is_up_to_date(self.batch.previous) {
                for columns in model.join_columns(&read.table) {
                    self.transaction.queue(&indexes::for_aggregate(other, &columns).unwrap_or_default());
                }
            }
        }
        let transaction = std::mem::take(&mut self.transaction);
        self.transaction = model::gather_changes(warehouse, Some(transaction), self.batch, prepared, inputs)
            .await?
            .unwrap_or_default();
        self.transaction.queue("discard temp");
        Ok(())
    }
}
