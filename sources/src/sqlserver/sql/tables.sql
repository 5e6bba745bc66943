-- A row for each partition, or one for a view.
select o.object_id, p.partition_id, p.rows as row_estimate,
       cast(coalesce(objectproperty(o.object_id, 'TableIsMemoryOptimized'), 0) as bit) as is_in_memory,
       cast(case when exists (select 1 from sys.security_predicates as f
                              join sys.security_policies as y on y.object_id = f.object_id
                              where f.target_object_id = o.object_id and f.predicate_type = 0 and y.is_enabled = 1)
                 then 1 else 0 end as bit) as has_filter
from sys.objects as o
left join sys.partitions as p on p.object_id = o.object_id and p.index_id in (0, 1)
where o.object_id in (@objects)
order by o.object_id, p.partition_number
