-- One row of NULLs stands for an empty schema.
select s.name as true_schema, o.object_id, o.name, o.is_ms_shipped
from sys.schemas as s
left join sys.objects as o on o.schema_id = s.schema_id and o.type in ('U', 'V')
where s.name = @schema
order by o.name
