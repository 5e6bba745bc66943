//! Checks a model's settings against its columns and against the table that it already has. No I/O.

use std::collections::BTreeMap;

use itertools::Itertools;
use longshore_common::{
    Column, Ident, Located, Result, TableName, TypeChange,
    project::{self, Missing, ModelKind, Pattern, Project, Select, suggestion},
};
use longshore_planner::{self as planner, Function, Plan};

use super::{Definition, Kind, Model, describe::Description};
use crate::{
    Catalog,
    catalog::StoredModel,
    dimension::calendar,
    fact::Lookup,
    session::time_zone_name,
    sql::{self, RESERVED_PREFIX},
    staging::StagedTable,
};

const TIME_TYPES: [&str; 2] = ["date", "timestamp"];

pub(super) struct Resolver<'a> {
    project: &'a Project,
    catalog: &'a Catalog,
    known: planner::Catalog,
    models: Vec<Model>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        project: &'a Project,
        catalog: &'a Catalog,
        tables: &[StagedTable],
        functions: BTreeMap<String, Function>,
    ) -> Self {
        let tables = tables.iter().map(|table| {
            (planner_table(&table.name), table.layout.names().map(|name| name.as_str().to_owned()).collect())
        });
        Self { project, catalog, known: planner::Catalog { tables: tables.collect(), functions }, models: Vec::new() }
    }

    pub fn finish(self) -> Vec<Model> {
        self.models
    }

    pub fn add(
        &mut self,
        written: &project::Model,
        select: &Select,
        query: &str,
        description: Description,
    ) -> Result<()> {
        let table = TableName { schema: self.project.warehouse.schema.clone(), name: written.name.value.clone() };
        let model = self.resolve(table.clone(), written, select, query, description);
        self.models.push(model.map_err(|error| error.context(table.plain()))?);
        Ok(())
    }

    fn resolve(
        &self,
        table: TableName,
        written: &project::Model,
        select: &Select,
        query: &str,
        description: Description,
    ) -> Result<Model> {
        let record = self.catalog.models.iter().find(|stored| stored.name == table);
        let stored = record.filter(|stored| stored.exists);
        let mut columns = description.columns;
        if let Some(stored) = stored {
            keep_stored_types(&mut columns, stored, select)?;
        }
        let selected = |names: &[Located<Ident>]| -> Result<Vec<Ident>> {
            names.iter().map(|name| Ok(find(&columns, name)?.name.clone())).collect()
        };
        let (key, fixed) = (selected(&select.key)?, selected(&select.fixed)?);
        let (kind, lookups) = match &written.kind {
            ModelKind::Calendar(_) => (Kind::Calendar, Vec::new()),
            ModelKind::Dimension(dimension) => {
                let history = selected(&dimension.history)?;
                (Kind::Dimension { surrogate_key: dimension.surrogate_key.value.clone(), history }, Vec::new())
            }
            ModelKind::Fact(fact) => {
                fact.date_column.iter().try_for_each(|name| find_time(&columns, name).map(drop))?;
                (
                    Kind::Fact(fact.pattern),
                    fact.lookups.iter().map(|it| self.lookup(it, &columns, stored)).try_collect()?,
                )
            }
        };

        let mut reads = BTreeMap::new();
        for read in description.reads {
            if read.table.schema == table.schema {
                return Err(select
                    .sql
                    .place
                    .mistake(format!("it reads {}, in the warehouse's own schema", read.table.plain()))
                    .remedy("Read the sources' tables, and use `lookups` to reach a dimension."));
            }
            if self.known.tables.contains_key(&planner_table(&read.table)) {
                reads.insert(read.table, read.columns);
            }
        }
        let plan = match (&kind, description.user_code) {
            (Kind::Calendar, _) => Plan::Whole { obstacle: "its generated dates".to_owned(), volatile: false },
            (_, Some(code)) => Plan::Whole { obstacle: format!("the {code}"), volatile: true },
            _ => planner::plan(query, &key.iter().map(|name| name.as_str().to_owned()).collect_vec(), &self.known),
        };

        let (kind_name, surrogate_key, history) = match &kind {
            Kind::Calendar => ("calendar", Some(calendar::surrogate_key()), &[][..]),
            Kind::Dimension { surrogate_key, history } => ("dimension", Some(surrogate_key.clone()), &history[..]),
            Kind::Fact(Pattern::Standard) => ("standard fact", None, &[][..]),
            Kind::Fact(Pattern::Ledger) => ("ledger fact", None, &[][..]),
        };
        let definition = Definition {
            kind: kind_name.to_owned(),
            key: key.clone(),
            surrogate_key,
            columns: columns.iter().map(|column| column.name.clone()).collect(),
            text: sql::fingerprint(&query),
            query: sql::fingerprint(&(query, &columns, &fixed, time_zone_name(&self.project.warehouse))),
            lookups: lookups.iter().map(|lookup: &Lookup| (lookup.column.name.clone(), lookup.fingerprints)).collect(),
            has_versions: !history.is_empty() || stored.is_some_and(|stored| stored.definition.has_versions),
        };
        let highest_id = self.catalog.models.iter().map(|it| it.id).chain(self.models.iter().map(|it| it.id)).max();
        let model = Model {
            id: stored.map_or(highest_id.unwrap_or(0) + 1, |stored| stored.id),
            place: written.name.place.clone(),
            sql: query.to_owned(),
            next_key: record.map_or(1, |record| record.next_key),
            stored: stored.cloned(),
            table,
            columns,
            key,
            fixed,
            kind,
            lookups,
            reads,
            plan,
            definition,
        };
        refuse_clashing_names(&model, select)?;
        refuse_new_identity(&model)?;
        refuse_lost_columns(&model, select)?;
        Ok(model)
    }

    fn lookup(&self, written: &project::Lookup, columns: &[Column], stored: Option<&StoredModel>) -> Result<Lookup> {
        let place = &written.column.place;
        let (number, dimension) = self
            .models
            .iter()
            .find_position(|model| model.table.name == written.dimension)
            .ok_or_else(|| place.mistake(format!("there is no dimension `{}`", written.dimension.as_str())))?;
        let is_calendar = matches!(dimension.kind, Kind::Calendar);
        let find_on = if is_calendar { find_time } else { find };
        let on: Vec<Column> = written.on.iter().map(|name| find_on(columns, name).cloned()).try_collect()?;
        let as_of = written.as_of.as_ref().map(|name| find_time(columns, name).cloned()).transpose()?;
        let as_of = as_of.filter(|_| dimension.definition.has_versions);

        let target = sql::fingerprint(&(dimension.id, &written.on.iter().map(|name| &name.value).collect_vec()));
        let rules = sql::fingerprint(&(
            target,
            as_of.as_ref().map(|column| &column.name),
            written.missing == Missing::Unknown,
            is_calendar.then_some(&dimension.sql),
            time_zone_name(&self.project.warehouse),
        ));
        let before = stored.and_then(|stored| stored.definition.lookups.get(&written.column.value));
        let sql_type = if is_calendar { "integer" } else { "bigint" }.to_owned();
        Ok(Lookup {
            column: Column { name: written.column.value.clone(), sql_type, collation: None },
            place: place.clone(),
            dimension: number,
            on: on.into_iter().zip(dimension.key_columns().cloned()).collect(),
            as_of,
            missing: written.missing,
            is_calendar,
            keeps_stored_keys: dimension.definition.has_versions && before.is_some_and(|before| before.0 == target),
            missed_batches: stored.is_some_and(|stored| stored.batch != self.catalog.published),
            is_edited: before.is_none_or(|before| before.1 != rules),
            fingerprints: (target, rules),
        })
    }
}

fn planner_table(name: &TableName) -> planner::Table {
    planner::Table { schema: name.schema.as_str().to_owned(), name: name.name.as_str().to_owned() }
}

fn find<'c>(columns: &'c [Column], name: &Located<Ident>) -> Result<&'c Column> {
    columns.iter().find(|column| column.name == name.value).ok_or_else(|| {
        name.place
            .mistake(format!("its SQL selects no column `{}`", name.as_str()))
            .remedy(suggestion(name.as_str(), columns.iter().map(|column| column.name.as_str())))
    })
}

fn find_time<'c>(columns: &'c [Column], name: &Located<Ident>) -> Result<&'c Column> {
    let column = find(columns, name)?;
    if TIME_TYPES.iter().any(|it| column.sql_type.split([' ', '(']).next() == Some(it))
        && !column.sql_type.ends_with(']')
    {
        return Ok(column);
    }
    Err(name
        .place
        .mistake(format!("`{}` is of type {}, where a date or timestamp is needed", name.as_str(), column.sql_type))
        .remedy("Cast it in the SQL, as in `ordered::date`."))
}

fn keep_stored_types(columns: &mut [Column], stored: &StoredModel, select: &Select) -> Result<()> {
    for column in columns {
        let Some(stored_type) = stored.types.get(&column.name) else { continue };
        match TypeChange::between(stored_type, &column.sql_type) {
            TypeChange::Fits => column.sql_type.clone_from(stored_type),
            TypeChange::Widens => {}
            TypeChange::Incompatible => {
                let (name, new_type) = (column.name.as_str(), &column.sql_type);
                return Err(select
                    .sql
                    .place
                    .mistake(format!(
                        "its column `{name}` is stored as {stored_type}, and the SQL now gives {new_type}"
                    ))
                    .remedy(format!("Cast it to {stored_type}, or select it under a new name.")));
            }
        }
    }
    Ok(())
}

fn refuse_clashing_names(model: &Model, select: &Select) -> Result<()> {
    let all = model.stored_names();
    let reserved = all.iter().find(|name| name.as_str().starts_with(RESERVED_PREFIX));
    let system = all.iter().find(|name| ["ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"].contains(&name.as_str()));
    match all.iter().duplicates().next().or(reserved).or(system) {
        None => Ok(()),
        Some(name) => Err(select
            .sql
            .place
            .mistake(format!("the name `{}` clashes with a column that Longshore adds or reserves", name.as_str()))
            .remedy(format!("Select it under another name, such as `source_{}`.", name.as_str()))),
    }
}

/// The stored rows would mean something else under another key or pattern.
fn refuse_new_identity(model: &Model) -> Result<()> {
    let Some(StoredModel { definition: old, .. }) = &model.stored else { return Ok(()) };
    let new = &model.definition;
    let plain = |names: &[Ident]| names.iter().map(Ident::as_str).join(", ");
    let change = if old.kind != new.kind {
        format!("as a {}, and is now a {}", old.kind, new.kind)
    } else if old.key.iter().sorted().ne(new.key.iter().sorted()) {
        format!("with the key ({}), and now has ({})", plain(&old.key), plain(&new.key))
    } else if old.surrogate_key != new.surrogate_key {
        format!("with the surrogate key `{}`", plain(old.surrogate_key.as_slice()))
    } else {
        return Ok(());
    };
    Err(model
        .place
        .mistake(format!("it was loaded {change}"))
        .remedy("Undo the edit. Or rename the model, or drop its table, to load it afresh without its history."))
}

/// With `select *`, a column can go without the SQL failing.
fn refuse_lost_columns(model: &Model, select: &Select) -> Result<()> {
    let Some(StoredModel { definition: old, .. }) = &model.stored else { return Ok(()) };
    match old.columns.iter().find(|name| old.text == model.definition.text && !model.definition.columns.contains(name)) {
        None => Ok(()),
        Some(name) => Err(select.sql.place
            .mistake(format!("its SQL no longer gives the column `{}`, which the source has dropped or renamed", name.as_str()))
            .remedy("List the columns that you want in place of `*`. Use AS to keep a renamed column's old name.")),
    }
}
