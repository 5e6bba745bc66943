-- A row for each column of each capture instance, the oldest instance first.
select t.source_object_id, t.object_id, t.capture_instance, t.role_name, c.column_id, c.column_name,
       cast(case when t.start_lsn is null then 0 else 1 end as bit) as has_started,
       sys.fn_cdc_get_min_lsn(t.capture_instance) as min_lsn
from cdc.change_tables as t
join cdc.captured_columns as c on c.object_id = t.object_id
order by t.create_date, t.object_id
