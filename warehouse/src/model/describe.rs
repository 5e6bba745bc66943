//! Asks the warehouse what each model's SQL gives and reads, in a transaction that is rolled back.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use indoc::formatdoc;
use itertools::Itertools;
use longshore_common::{
    Column, Error, ErrorKind, Ident, Literal, Place, Result, TableName,
    project::{self, ModelKind, Project, Select},
};
use longshore_planner::{self as planner, Function};
use serde::Deserialize;
use tokio_postgres::error::{ErrorPosition, SqlState};

use super::{Model, resolve::Resolver, table_name};
use crate::{
    Catalog, Transaction,
    catalog::refuse_taken_names,
    dimension::calendar,
    session::{SCHEMA, is_installed, open_pool, time_zone_name},
    sql,
    staging::{StagedTable, prerequisites},
};

#[derive(Deserialize)]
pub(super) struct Description {
    pub columns: Vec<Column>,
    pub reads: Vec<Read>,
    pub user_code: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Read {
    pub table: TableName,
    pub columns: Vec<Ident>,
}

/// Each `schema.table` in the models' SQL, with its place if it is certainly meant as a table.
pub fn tables_mentioned(project: &Project) -> BTreeMap<TableName, Option<Place>> {
    let mut tables = BTreeMap::new();
    for Select { sql, .. } in project.models.iter().map(select_of) {
        for mention in planner::mentions(&sql.text) {
            let place: &mut Option<Place> = tables.entry(table_name(&mention.table)).or_default();
            if mention.certain && place.is_none() {
                *place = Some(sql.place_of(mention.schema_span.start));
            }
        }
    }
    tables
}

pub(super) fn select_of(model: &project::Model) -> Select {
    match &model.kind {
        ModelKind::Calendar(range) => calendar::select(range, &model.name.place),
        ModelKind::Dimension(dimension) => dimension.select.clone(),
        ModelKind::Fact(fact) => fact.select.clone(),
    }
}

/// A transaction for [`describe`] and the catalog, without the right to write, so even while a batch runs.
pub async fn preview(settings: &project::Warehouse) -> Result<(Transaction, Catalog)> {
    let pool = open_pool(&settings.url.resolve()?, time_zone_name(settings), 1);
    let mut transaction = Transaction::begin(&pool, None).await?;
    if !is_installed(transaction.client().await?).await? {
        transaction.queue(SCHEMA);
    }
    let catalog = Catalog::load_in(&mut transaction).await?;
    Ok((transaction, catalog))
}

/// Checks the models against `tables` as this batch will leave them. Nothing is changed.
pub async fn describe(
    mut transaction: Transaction,
    project: &Project,
    catalog: &Catalog,
    tables: &[StagedTable],
) -> Result<Vec<Model>> {
    let selects = project.models.iter().map(select_of).collect_vec();
    let stand_ins = StandIns::create(&mut transaction, project, tables).await?;
    let mut queries = Vec::new();
    for (model, Select { sql, .. }) in project.models.iter().zip(&selects) {
        let query = planner::single_statement(&sql.text).map_err(|(offset, problem)| {
            sql.place_of(offset).mistake(format!("{}: {problem}", model.name.as_str())).remedy("A model is one SELECT.")
        })?;
        queries.push(query);
    }

    let client = transaction.client().await?;
    let views = queries.iter().enumerate().map(|(number, query)| {
        let (statement, origins) = stand_ins.redirect(&format!("create temp view model_{number} as (\n"), query);
        async move { client.query_typed(&statement, &[]).await.map_err(|error| (error, origins)) }
    });
    for ((created, model), select) in join_all(views.collect_vec()).await.into_iter().zip(&project.models).zip(&selects)
    {
        created.map_err(|(error, origins)| sql_mistake(error, &origins, model, select))?;
    }
    let descriptions: Vec<Description> = transaction.run(include_str!("describe.sql")).await?.json()?;

    let functions = look_up_functions(&mut transaction, &queries).await?;
    let mut resolver = Resolver::new(project, catalog, tables, functions);
    for (number, mut description) in descriptions.into_iter().enumerate() {
        for read in &mut description.reads {
            stand_ins.restore(&mut read.table);
        }
        resolver.add(&project.models[number], &selects[number], queries[number], description)?;
    }
    let models = resolver.finish();
    try_comparisons(&mut transaction, &models).await?;

    let mut names = tables.iter().filter(|table| !table.has_view).map(|table| table.name.clone()).collect_vec();
    for model in &models {
        names.extend(model.is_new().then(|| model.table.clone()));
        names.extend(model.current_view().filter(|_| !model.stored.as_ref().is_some_and(|stored| stored.has_view)));
    }
    refuse_taken_names(&mut transaction, &names).await?;
    transaction.rollback().await?;
    Ok(models)
}

/// Empty tables in the place of those that the warehouse does not yet have in their new layout.
struct StandIns {
    tables: BTreeSet<TableName>,
    /// By source.
    schemas: BTreeMap<Ident, Ident>,
}

impl StandIns {
    async fn create(transaction: &mut Transaction, project: &Project, tables: &[StagedTable]) -> Result<Self> {
        let mentioned = tables_mentioned(project);
        let tables =
            tables.iter().filter(|table| table.is_pending() && mentioned.contains_key(&table.name)).collect_vec();
        let mut schemas = BTreeMap::new();
        transaction.queue(&prerequisites(tables.iter().flat_map(|table| &table.layout.columns)));
        for table in &tables {
            // Two sessions that create one name wait for each other.
            let unused = format!("longshore_check_{}_{}", std::process::id(), schemas.len());
            let schema = schemas.entry(table.name.schema.clone()).or_insert_with(|| Ident::new(unused));
            let columns = table.layout.columns.iter().map(|it| format!("null::{} as {}", sql::full_type(it), it.name));
            transaction.queue(&format!(
                "create schema if not exists {schema}; create view {schema}.{} as select {}",
                table.name.name,
                sql::list(columns)
            ));
        }
        transaction.client().await.map_err(|error| error.context("the warehouse"))?;
        Ok(Self { tables: tables.iter().map(|table| table.name.clone()).collect(), schemas })
    }

    /// The statement, and for each of its characters the offset in `query` from which it comes.
    fn redirect(&self, opening: &str, query: &str) -> (String, Vec<usize>) {
        let mut letters = opening.chars().map(|letter| (0, letter)).collect_vec();
        let mut copied = 0;
        let copy = |from: usize, to: usize| query[from..to].char_indices().map(move |(at, letter)| (from + at, letter));
        for mention in planner::mentions(query).into_iter().sorted_by_key(|mention| mention.schema_span.start) {
            let (table, span) = (table_name(&mention.table), mention.schema_span);
            if let Some(schema) =
                self.schemas.get(&table.schema).filter(|_| self.tables.contains(&table) && span.start >= copied)
            {
                letters.extend(copy(copied, span.start));
                letters.extend(schema.to_string().chars().map(|letter| (span.start, letter)));
                copied = span.end;
            }
        }
        letters.extend(copy(copied, query.len()));
        letters.extend("\n)".chars().map(|letter| (query.len(), letter)));
        let (origins, statement) = letters.into_iter().unzip();
        (statement, origins)
    }

    fn restore(&self, table: &mut TableName) {
        if let Some((source, _)) = self.schemas.iter().find(|(_, schema)| *schema == &table.schema) {
            table.schema = source.clone();
        }
    }
}

fn sql_mistake(error: tokio_postgres::Error, origins: &[usize], model: &project::Model, select: &Select) -> Error {
    let place = match error.as_db_error().and_then(|error| error.position()) {
        Some(&ErrorPosition::Original(letter)) => origins.get(letter as usize - 1).map(|&at| select.sql.place_of(at)),
        _ => None,
    };
    let mut error = Error::from(error).context(format!("the SQL of {}", model.name.as_str()));
    if error.kind != ErrorKind::Failed || error.code == Some(SqlState::INSUFFICIENT_PRIVILEGE) {
        return error;
    }
    let remedy = match error.code {
        Some(SqlState::UNDEFINED_TABLE) => "Write a table as SOURCE.TABLE, where the project has a [sources.SOURCE].",
        Some(SqlState::UNDEFINED_COLUMN) => "Check the spelling, and whether the source dropped or renamed the column.",
        Some(SqlState::DUPLICATE_COLUMN) => "Give each column its own name with AS. Only its first 63 bytes count.",
        _ => "A model is one PostgreSQL SELECT over staged tables.",
    };
    error.remedy.get_or_insert_with(|| remedy.to_owned());
    error.with_kind(ErrorKind::Project).at(&place.unwrap_or_else(|| select.sql.place.clone()))
}

async fn look_up_functions(transaction: &mut Transaction, queries: &[&str]) -> Result<BTreeMap<String, Function>> {
    let names: BTreeSet<String> = queries.iter().flat_map(|query| planner::functions(query)).collect();
    if names.is_empty() {
        return Ok(BTreeMap::new());
    }
    // Whether a user's function of the same name is the one called shows in the view's dependencies.
    let sql = formatdoc! {"
        select json_build_array(proname, bool_or(built_in), coalesce(bool_and(provolatile = 'i') filter (where built_in), false),
                                bool_or(prokind = 'a'), bool_or(proretset))
        from pg_proc, lateral (select pronamespace = 'pg_catalog'::regnamespace) origin (built_in)
        where proname in ({names}) group by proname",
        names = sql::list(names.iter().map(|name| Literal(name))),
    };
    let rows: Vec<(String, bool, bool, bool, bool)> = transaction.run(&sql).await?.json()?;
    let function = |(name, built_in, immutable, aggregate, returns_set)| {
        (name, Function { built_in, immutable, aggregate, returns_set })
    };
    Ok(rows.into_iter().map(function).collect())
}

/// Finds keys and lookups whose types cannot be compared.
async fn try_comparisons(transaction: &mut Transaction, models: &[Model]) -> Result<()> {
    let mut trials = Vec::new();
    for (number, model) in models.iter().enumerate() {
        let key = sql::list(&model.key);
        trials.push((
            model,
            &model.place,
            "its key".to_owned(),
            format!("select from model_{number} order by {key} limit 0"),
        ));
        for lookup in &model.lookups {
            let (dimension, names) = (lookup.dimension, lookup.names_member("r", "d"));
            let sql = format!("select from model_{number} r join model_{dimension} d on {names} limit 0");
            trials.push((model, &lookup.place, format!("the lookup `{}`", lookup.column.name.as_str()), sql));
        }
    }
    let client = transaction.client().await?;
    let results = join_all(trials.iter().map(|(.., sql)| client.query_typed(sql, &[])).collect_vec()).await;
    for ((model, place, what, _), result) in trials.iter().zip(results) {
        result.map_err(|error| match Error::from(error) {
            error if error.code == Some(SqlState::UNDEFINED_FUNCTION) => model.blame(
                place
                    .mistake(format!("{what} compares values that cannot be compared: {}", error.message))
                    .remedy("Cast the column in the SQL, as in `code::text`."),
            ),
            error => model.blame(error),
        })?;
    }
    Ok(())
}
