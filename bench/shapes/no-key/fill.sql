-- The model has a key, but nothing tells Longshore that the table does.
create table item (id bigint default nextval('template.ids'), like template.item including defaults);
insert into item select from generate_series(1, :rows);
