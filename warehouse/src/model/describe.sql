-- The columns of each temporary view `model_N`, in order of N, and all that it depends on.
select json_build_object(
  'columns', array(
    select json_build_object(
      'name', a.attname, 'sql_type', format_type(a.atttypid, a.atttypmod),
      'collation', (select json_build_object('Named', json_build_object('schema', n.nspname, 'name', l.collname))
                    from pg_collation l join pg_namespace n on n.oid = l.collnamespace
                    where l.oid = a.attcollation and l.collname <> 'default'))
    from pg_attribute a where a.attrelid = v.oid and a.attnum > 0 order by a.attnum),
  'reads', array(
    select json_build_object(
      'table', json_build_object('schema', n.nspname, 'name', c.relname),
      -- A reference to a whole row records no dependency on its columns.
      'columns', array(select a.attname from pg_attribute a
                       where a.attrelid = c.oid and a.attnum > 0
                         and (a.attnum = any (d.columns) or r.ev_action::text like '%:varattno 0 %')
                       order by a.attnum))
    from (select refobjid, array_agg(refobjsubid) as columns from pg_depend
          where classid = 'pg_rewrite'::regclass and objid = r.oid and refclassid = 'pg_class'::regclass and refobjid <> v.oid
          group by refobjid) d
    join pg_class c on c.oid = d.refobjid join pg_namespace n on n.oid = c.relnamespace),
  -- Operators and casts can hide a user's function from the planner.
  'user_code', (
    select min(pg_describe_object(d.refclassid, d.refobjid, 0)) from pg_depend d
    where d.classid = 'pg_rewrite'::regclass and d.objid = r.oid and d.refclassid in ('pg_proc'::regclass, 'pg_operator'::regclass)
      and not exists (select from pg_depend e join pg_extension x on x.oid = e.refobjid and x.extname = 'citext'
                      where (e.classid, e.objid, e.deptype) = (d.refclassid, d.refobjid, 'e'))))
from pg_class v join pg_rewrite r on r.ev_class = v.oid
where v.relnamespace = pg_my_temp_schema() and v.relname like 'model\_%'
order by substr(v.relname, 7)::int
