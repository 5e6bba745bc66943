-- Long keys with a shared prefix, in no order.
create table item (id text default 'order/eu-west/' || md5(nextval('template.ids')::text), like template.item including defaults);
insert into item select from generate_series(1, :rows);
alter table item add primary key (id);
