-- :rows rows in all, in tables of 1,000.
select format('create table item_%s (id bigint primary key default nextval(''template.ids''),
                                     like template.item including defaults)', n),
       format('insert into item_%s select from generate_series(1, 1000)', n)
from generate_series(1, greatest(:rows / 1000, 1)) n \gexec
