//! `[bridges.NAME]` and `[aggregates.NAME]`

use super::{
    Bridge, Model, ModelKind, check,
    lookup::{self, Owner},
    model,
    setting::Setting,
};
use crate::Result;

pub(super) fn read_bridge(setting: &Setting, dimensions: &[Model]) -> Result<Model> {
    let name = model::name(setting)?;
    let section = setting.section(&["sql", "sql_file", "key", "group", "weight", "lookups", "checks"])?;
    let select = model::select(&section)?;
    let group = section.optional("group", Setting::key_columns)?.unwrap_or_default();
    if let Some(column) = group.iter().find(|column| select.key.iter().all(|part| part.value != column.value)) {
        return Err(column
            .place
            .mistake(format!("`{}` names the group, so it must be part of the `key`", column.as_str()))
            .remedy("A bridge's key is its group and its member, as in [\"account_id\", \"customer_id\"]."));
    }
    let weight = section.optional("weight", Setting::name)?;
    if let Some(weight) = weight.as_ref().filter(|_| group.is_empty()) {
        return Err(weight
            .place
            .mistake("`weight` shares out a group, and there is no `group`")
            .remedy("Add `group`, or remove `weight`."));
    }
    let lookups = lookup::read_all(&section, Owner::Versioned, &select.key, dimensions)?;
    Ok(Model {
        name,
        kind: ModelKind::Bridge(Bridge { select, group, weight, lookups }),
        checks: check::read_all(&section)?,
    })
}

pub(super) fn read_aggregate(setting: &Setting) -> Result<Model> {
    let section = setting.section(&["sql", "sql_file", "key", "checks"])?;
    let select = model::select(&section)?;
    Ok(Model { name: model::name(setting)?, kind: ModelKind::Aggregate(select), checks: check::read_all(&section)? })
}

#[cfg(test)]
mod tests {
    use crate::project::testing::*;

    #[test]
    fn a_group_is_part_of_the_key_and_a_weight_needs_one() {
        let bridge = "[bridges.b]\nsql = 'select 1'\nkey = ['account', 'holder']\n";
        accepted(&format!("{bridge}group = 'account'\nweight = 'share'"));
        refused(&format!("{bridge}group = »'bank'«"), "part of the `key`");
        refused(&format!("{bridge}weight = »'share'«"), "no `group`");
    }
}
