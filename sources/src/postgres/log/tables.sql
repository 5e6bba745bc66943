-- What the publication `longshore` carries of each table named by $1 (schemas) and $2 (names), in that order.
with recursive wanted as (
  select w.place, to_regclass(format('%I.%I', w.schema, w.name))::oid as oid
  from unnest($1, $2) with ordinality w (schema, name, place)
),
family (root, oid) as (
  select oid, oid from wanted
  union
  select f.root, i.inhrelid from family f join pg_inherits i on i.inhparent = f.oid
),
leaves as (
  select f.root, c.oid, json_build_object(
           'oid', c.oid::int8,
           'name', json_build_object('schema', n.nspname, 'name', c.relname),
           'is_logged', c.relkind = 'r' and c.relpersistence = 'p',
           'is_published', coalesce(p.puballtables or entries.stamp is not null, false),
           'has_full_identity', c.relreplident = 'f',
           -- With these and a full identity, the server refuses every update of a published table.
           'bars_full_identity',
             exists (select from pg_publication_rel r where r.prrelid = c.oid and to_jsonb(r) ->> 'prattrs' is not null)
             or current_setting('server_version_num')::int >= 180000
                and exists (select from pg_attribute where attrelid = c.oid and attgenerated <> '' and not attisdropped),
           -- The columns by which the log names an updated or deleted row. A deferrable key does not count.
           'identity', array(
             select a.attname from pg_attribute a
             where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped and a.attgenerated = ''
               and (c.relreplident = 'f' or exists (
                 select from pg_index i
                 where i.indrelid = c.oid and i.indisvalid and i.indimmediate
                   and a.attnum = any ((i.indkey::int2[])[:i.indnkeyatts - 1])
                   and case c.relreplident when 'd' then i.indisprimary when 'i' then i.indisreplident end)))) as leaf,
         -- A leaf that left the publication or its parent and came back has new rows in these catalogs.
         concat_ws(' ', c.oid, p.oid, p.xmin, entries.stamp,
                   (select string_agg(xmin::text, ' ' order by inhrelid, inhparent) from pg_inherits
                    where inhrelid = any (line.oids))) as stamp
  from family f join pg_class c on c.oid = f.oid join pg_namespace n on n.oid = c.relnamespace
  left join pg_publication p on p.pubname = 'longshore',
  lateral (select c.oid || array(select relid::oid from pg_partition_ancestors(c.oid)) as oids) line,
  lateral (select string_agg(r.oid::text, ' ' order by r.oid) as stamp from pg_publication_rel r
           where r.prpubid = p.oid and r.prrelid = any (line.oids)) entries
  where c.relkind <> 'p'
),
-- Takes the domains off each column's type, since a key that is long gone may not meet their present constraints.
types (root, name, type, is_generated) as (
  select attrelid, attname, atttypid, attgenerated <> '' from pg_attribute
  where attrelid in (select oid from wanted) and attnum > 0 and not attisdropped
  union all
  select c.root, c.name, t.typbasetype, c.is_generated from types c join pg_type t on t.oid = c.type and t.typtype = 'd'
)
select json_build_object(
  'leaves', array(select leaf from leaves where root = w.oid order by oid),
  'stamp', (select md5(coalesce(string_agg(stamp, ',' order by oid), '')) from leaves where root = w.oid),
  'types', (select coalesce(json_object_agg(c.name, format_type(c.type, -1)), '{}')
            from types c join pg_type t on t.oid = c.type
            where c.root = w.oid and t.typtype <> 'd' and not c.is_generated),
  'hands_key_down', exists (select from pg_class c join pg_index i on i.indrelid = c.oid
                            where c.oid = w.oid and c.relkind = 'p' and i.indisprimary and i.indimmediate))
from wanted w
order by w.place
