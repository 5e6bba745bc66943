-- Whether the server is ready for logical decoding, and how Longshore's slots in this database stand.
select json_build_object(
  'role', current_user,
  'database', (select oid || '_' || left(md5(system_identifier::text), 8)
               from pg_database, pg_control_system() where datname = current_database()),
  'is_standby', pg_is_in_recovery(),
  'is_logical', current_setting('wal_level') = 'logical',
  'may_replicate', (select rolreplication or rolsuper from pg_roles where rolname = current_user)
                   or exists (select from pg_roles where rolname = 'rds_replication' and pg_has_role(oid, 'member')),
  'wal_limit', (select nullif(setting::int8, -1) << 20 from pg_settings where name = 'max_slot_wal_keep_size'),
  'most_slots', current_setting('max_replication_slots')::int,
  'used_slots', (select count(*) from pg_replication_slots),
  'publishes_all', (select pubinsert and pubupdate and pubdelete and not pubviaroot and not exists (
                      select from pg_publication_rel r where prpubid = p.oid and to_jsonb(r) ->> 'prqual' is not null)
                    from pg_publication p where pubname = 'longshore'),
  'end_of_log', wal.lsn - '0/0',
  'slots', array(
    select json_build_object(
      'name', slot_name,
      'confirmed', case when wal_status <> 'lost' then confirmed_flush_lsn - '0/0' end,
      'held_bytes', greatest(wal.lsn - restart_lsn, 0))
    from pg_replication_slots where database = current_database() and slot_name ^@ 'longshore_'))
from (select case when pg_is_in_recovery() then '0/0' else pg_current_wal_insert_lsn() end) wal (lsn)
