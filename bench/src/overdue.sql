-- Does at once, and at full speed, what autovacuum is due to do in this database.
with tables as (
  select s.*, relkind, greatest(reltuples, 0) as row_count,
         (select jsonb_object_agg(name, setting) from pg_settings where name like 'autovacuum%')
           || coalesce((select jsonb_object_agg(option_name, option_value) from pg_options_to_table(reloptions)), '{}')
           as settings
  from pg_stat_all_tables s join pg_class on oid = relid
  where relkind in ('r', 'm', 't')
)
select format('%s %s', action, relid::regclass)
from tables,
     lateral (select 'vacuum', 'autovacuum_vacuum', n_dead_tup
              union all select 'vacuum', 'autovacuum_vacuum_insert', n_ins_since_vacuum
              union all select 'analyze', 'autovacuum_analyze', n_mod_since_analyze where relkind <> 't'
             ) rule (action, prefix, changes),
     cast(settings ->> (prefix || '_threshold') as float8) threshold,
     cast(settings ->> (prefix || '_scale_factor') as float8) share
where coalesce((settings ->> 'autovacuum_enabled')::bool, true)
  and threshold >= 0 and changes > threshold + share * row_count
group by action, relid
order by action desc
\gexec
