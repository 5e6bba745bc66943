-- A period's rows with their surrogate keys, as one would select them by hand. {sales} is the fact's query.
select (select longshore.batch_date()) as snapshot_date, f.*,
       coalesce(c.customer_key, 0) as customer_key, coalesce(p.part_key, 0) as part_key,
       coalesce(s.supplier_key, 0) as supplier_key,
       coalesce(ordered.date_key, 0) as order_date_key, coalesce(shipped.date_key, 0) as ship_date_key
from ({sales}) f
left join dw.dim_customer c on c.customer_id = f.customer_id and c.row_is_current
left join dw.dim_part p on p.part_id = f.part_id
left join dw.dim_supplier s on s.supplier_id = f.supplier_id
left join dw.dim_date ordered on ordered.date = f.order_date
left join dw.dim_date shipped on shipped.date = f.ship_date
