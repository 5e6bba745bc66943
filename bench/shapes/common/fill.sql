-- The plain case, with which to compare the others.
create table item (id bigint default nextval('template.ids'), like template.item including defaults);
insert into item select from generate_series(1, :rows);
alter table item add primary key (id);
