-- What the shapes are made from. Every column has a default, so that one statement adds rows to any shape.
select setseed(0);
create schema template;
create sequence template.ids;
create table template.item (
  amount   numeric(12,2) default random() * 1000,
  quantity int           default random() * 50,
  sold_on  date          default date '2020-01-01' + (random() * 2000)::int,
  category text          default 'category ' || (random() * 100)::int,
  note     text          default md5(random()::text) || md5(random()::text)
);
