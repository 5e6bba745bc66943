-- The columns of each unique index, the best index first.
select i.object_id, i.index_id, k.column_id
from sys.indexes as i
join sys.index_columns as k on k.object_id = i.object_id and k.index_id = i.index_id and k.key_ordinal > 0
where i.object_id in (@objects) and i.is_unique = 1 and i.has_filter = 0 and i.is_disabled = 0 and i.is_hypothetical = 0
order by i.object_id, i.is_primary_key desc, i.type, i.name, k.key_ordinal
