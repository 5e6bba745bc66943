-- 200 columns: the usual six, then numbers and short texts in turn.
create table item (id bigint primary key default nextval('template.ids'), like template.item including defaults);
select format('alter table item add number_%1$s int default random() * 1e6,
                                add text_%1$s text default left(md5(random()::text), 8)', n)
from generate_series(1, 97) n \gexec
insert into item select from generate_series(1, :rows);
