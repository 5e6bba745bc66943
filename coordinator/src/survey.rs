//! Opens the sources at one instant each, and matches their tables with those in staging.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use itertools::Itertools;
use longshore_common::{
    Collation, Context, Error, Ident, Located, Result, TableName,
    postgres::Endpoint,
    project::{self, Project, TableSettings, suggestion},
};
use longshore_sources::{Source, Survey, Wanted};
use longshore_warehouse::{
    Catalog,
    model::tables_mentioned,
    staging::{Layout, StagedTable},
};

use crate::selection::{self, Mentions, Names};

pub struct Surveyed {
    /// Every table that the project stages, in its layout as of this batch.
    pub tables: Vec<StagedTable>,
    pub readings: Vec<Reading>,
    /// Workers can read for as long as these live.
    pub snapshots: Vec<Box<dyn Source>>,
}

/// A table that this batch reads.
pub struct Reading {
    /// Its place in [`Surveyed::tables`].
    pub table: usize,
    pub database: Endpoint,
    pub survey: Survey,
    pub max_deleted: f64,
}

pub struct Surveyor<'a> {
    pub project: &'a Project,
    pub catalog: &'a Catalog,
    pub only: Names<'a>,
    /// Trust no shortcut.
    pub full: bool,
    pub batch: i32,
}

struct Found {
    name: TableName,
    settings: TableSettings,
    survey: Survey,
}

impl Surveyor<'_> {
    pub async fn survey(&self) -> Result<Surveyed> {
        let mentions = tables_mentioned(self.project);
        let mut databases: Vec<(Endpoint, Vec<&project::Source>)> = Vec::new();
        for source in self.project.sources.iter().filter(|source| self.only.is_empty() || self.only.touches(source)) {
            let endpoint = source.url.resolve()?;
            match databases.iter_mut().find(|(known, _)| *known == endpoint) {
                Some((_, sources)) => sources.push(source),
                None => databases.push((endpoint, vec![source])),
            }
        }
        let surveys = databases.iter().map(|(endpoint, sources)| self.survey_database(endpoint, sources, &mentions));
        let surveys = try_join_all(surveys.collect_vec()).await?;

        let mut surveyed = Surveyed { tables: Vec::new(), readings: Vec::new(), snapshots: Vec::new() };
        let mut next_id = self.catalog.tables.iter().map(|table| table.id).max().unwrap_or(0);
        for ((database, _), (snapshot, found)) in databases.iter().zip(surveys) {
            surveyed.snapshots.push(snapshot);
            for Found { name, settings, survey } in found {
                let layout = self.layout(&name, &settings, &survey)?;
                let mut table = match self.catalog.table(&name).cloned() {
                    Some(mut table) => table.adapt_to(layout).map(|()| table)?,
                    None => {
                        next_id += 1;
                        StagedTable::new(next_id, name, layout, self.batch)?
                    }
                };
                table.is_indexed &= survey.indexable;
                table.excluded.clone_from(&survey.excluded);
                let (database, max_deleted) = (database.clone(), settings.max_deleted);
                surveyed.readings.push(Reading { table: surveyed.tables.len(), database, survey, max_deleted });
                surveyed.tables.push(table);
            }
        }
        if !self.only.is_empty() {
            self.add_unread_tables(&mentions, &mut surveyed.tables)?;
        }
        Ok(surveyed)
    }

    /// Sources in one database share a connection, and so a snapshot.
    async fn survey_database(
        &self,
        endpoint: &Endpoint,
        sources: &[&project::Source],
        mentions: &Mentions,
    ) -> Result<(Box<dyn Source>, Vec<Found>)> {
        let context = format!("the source `{}`", sources.iter().map(|source| source.name.as_str()).join("`, `"));
        let connection = longshore_sources::connect(endpoint).await.context(&context)?;
        let (mut wanted, mut tables) = (Vec::new(), Vec::new());
        for source in sources {
            let listing = connection.list(source.schema.as_deref()).await.context(&context).map_err(|error| {
                match &source.schema {
                    Some(schema) if error.kind == longshore_common::ErrorKind::Project => error.at(&schema.place),
                    _ => error,
                }
            })?;
            selection::check_listing(source, mentions, &listing)?;
            for table in
                listing.tables.iter().filter(|it| selection::is_staged(source, mentions, &it.name, it.subordinate))
            {
                let name = selection::staged_name(source, &table.name);
                if self.only.is_empty() || self.only.covers(&name) {
                    let settings = source.tables.get(&table.name).map(|it| it.value.clone()).unwrap_or_default();
                    wanted.push(Wanted {
                        table: TableName { schema: listing.schema.clone(), name: table.name.clone() },
                        exclude_columns: settings.exclude_columns.iter().map(|column| column.value.clone()).collect(),
                        bookmark: self
                            .catalog
                            .table(&name)
                            .filter(|_| !self.full)
                            .and_then(|table| table.bookmark.clone()),
                    });
                    tables.push((name, settings));
                }
            }
        }
        let surveys = connection.survey(&wanted).await.context(&context)?;
        let found = tables.into_iter().zip(surveys).map(|((name, settings), survey)| Found { name, settings, survey });
        Ok((connection, found.collect()))
    }

    fn layout(&self, table: &TableName, settings: &TableSettings, survey: &Survey) -> Result<Layout> {
        let known = || survey.columns.iter().map(|column| &column.name).chain(&survey.excluded);
        let mut named = settings.key.iter().flatten().chain(&settings.exclude_columns);
        if let Some(Located { value, place }) = named.find(|name| !known().contains(&name.value)) {
            return Err(place
                .mistake(format!("{} has no column `{}`", table.plain(), value.as_str()))
                .remedy(suggestion(value.as_str(), known().map(Ident::as_str))));
        }
        let mut columns = survey.columns.clone();
        for column in &mut columns {
            // A system collation only orders text, so the warehouse's default can stand in for one that it lacks.
            column.collation.take_if(|it| matches!(it, Collation::Named(name) if !self.catalog.has_collation(name)));
        }
        let declared = settings.key.as_ref().map(|key| key.iter().map(|name| name.value.clone()).collect());
        Ok(Layout { columns, key: declared.or_else(|| survey.key.clone()) })
    }

    fn add_unread_tables(&self, mentions: &Mentions, tables: &mut Vec<StagedTable>) -> Result<()> {
        let source_of =
            |table: &TableName| self.project.sources.iter().find(|source| source.name.value == table.schema);
        let unread = self.catalog.tables.iter().filter(|table| {
            !self.only.covers(&table.name)
                && source_of(&table.name)
                    .is_some_and(|source| selection::is_staged(source, mentions, &table.name.name, false))
        });
        tables.extend(unread.cloned());
        self.only.check(self.project, tables.iter().map(|table| &table.name))?;

        let staged: BTreeSet<_> = tables.iter().map(|table| &table.name).collect();
        match mentions
            .iter()
            .find(|(table, place)| place.is_some() && source_of(table).is_some() && !staged.contains(table))
        {
            None => Ok(()),
            Some((table, _)) => {
                Err(Error::project(format!("a model reads {}, which has never been staged", table.plain()))
                    .remedy(format!("Add `--only {}`, or run without `--only`.", table.plain())))
            }
        }
    }
}
