//! Compares every model with what staging gives. It takes the warehouse as a batch does, and needs no source.

use longshore_common::{Result, project::Project};
use longshore_warehouse::{
    Catalog,
    model::{self, Verified},
};

use crate::{recovery::holding, selection::Names, survey::Surveyor};

pub async fn verify(project: &Project) -> Result<Verified> {
    holding(&project.warehouse, async |warehouse| {
        let catalog = &Catalog::load(warehouse).await?;
        catalog.time_of_last_batch()?;
        let surveyor =
            Surveyor { project, catalog, only: Names::new("--only", &[]), full: false, is_trial: true, batch: 0 };
        let tables = surveyor.survey_staging()?.tables;
        let models = model::describe(warehouse.begin().await?, project, catalog, &tables, None).await?;
        model::verify(warehouse, &project.warehouse, catalog, models).await
    })
    .await
}
