-- Keys that follow no order on disk.
create table item (id uuid default md5(nextval('template.ids')::text)::uuid, like template.item including defaults);
insert into item select from generate_series(1, :rows);
alter table item add primary key (id);
