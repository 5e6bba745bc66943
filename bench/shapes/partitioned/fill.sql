-- 64 partitions, all of which change every night.
create table item (id bigint default nextval('template.ids'), like template.item including defaults)
partition by hash (id);
select format('create table item_%1$s partition of item for values with (modulus 64, remainder %1$s)', n)
from generate_series(0, 63) n \gexec
insert into item select from generate_series(1, :rows);
alter table item add primary key (id);
