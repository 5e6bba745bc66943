//! The foreign keys within a schema. One that a partition has counts for the whole table.

use indoc::indoc;
use longshore_common::{Ident, Result, postgres::Client};
use tokio_postgres::types::{Json, Type};

use crate::ForeignKey;

pub async fn list(client: &Client, schema: &Ident) -> Result<Vec<ForeignKey>> {
    let sql = indoc! {"
        select distinct jsonb_build_object('table', child.relname, 'parent', parent.relname, 'columns', (
          select jsonb_agg(jsonb_build_array(a.attname, b.attname))
          from unnest(k.conkey, k.confkey) pair (own, theirs)
          join pg_attribute a on (a.attrelid, a.attnum) = (k.conrelid, own)
          join pg_attribute b on (b.attrelid, b.attnum) = (k.confrelid, theirs)))
        from pg_constraint k
        join pg_class child on child.oid = coalesce(pg_partition_root(k.conrelid)::oid, k.conrelid)
        join pg_class parent on parent.oid = coalesce(pg_partition_root(k.confrelid)::oid, k.confrelid)
        join pg_namespace n on n.oid = child.relnamespace and n.oid = parent.relnamespace
        where k.contype = 'f' and n.nspname = $1"};
    let rows = client.query_typed(sql, &[(&schema.as_str(), Type::TEXT)]).await?;
    rows.iter().map(|row| Ok(row.try_get::<_, Json<ForeignKey>>(0)?.0)).collect()
}
