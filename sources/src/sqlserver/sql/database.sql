select user_name() as login_user,
       schema_name() as default_schema,
       cast(serverproperty('EngineEdition') as int) as edition,
       cast(case when object_id('sys.security_predicates') is null then 0 else 1 end as bit) as is_recent,
       cast(case when d.snapshot_isolation_state = 1 then 1 else 0 end as bit) as allows_snapshots,
       d.is_read_committed_snapshot_on,
       d.is_cdc_enabled,
       d.collation_name,
       cast(coalesce(has_perms_by_name(quotename(db_name()), 'DATABASE', 'VIEW DEFINITION'), 0) as bit) as sees_policies,
       cast(coalesce(has_perms_by_name('cdc.change_tables', 'OBJECT', 'SELECT')
                     * has_perms_by_name('cdc.captured_columns', 'OBJECT', 'SELECT'), 0) as bit) as sees_captures
from sys.databases as d
where d.name = db_name()
