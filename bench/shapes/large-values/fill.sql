-- Texts of 10 to 190 kB that do not compress. A night leaves the text of an updated row alone.
create function template.document(bytes int) returns text volatile
return (select string_agg(md5(random()::text), ' ') from generate_series(1, bytes / 33));
create table item (
  id bigint primary key default nextval('template.ids'),
  like template.item including defaults,
  body text default template.document((10000 + random() * 180000)::int)
);
insert into item select from generate_series(1, :rows);
