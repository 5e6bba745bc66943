-- A line for each table or view in :schema: its name, its count of rows, and the sum of their hashes.
select format('select %L, count(*), sum(hashtextextended(t::text, 0)) from %I.%I t', table_name, table_schema, table_name)
from information_schema.tables where table_schema = :'schema' \gexec
