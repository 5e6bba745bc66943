-- PostgreSQL
create table customers (customer_no text primary key, name text not null, city text not null);
insert into customers values
  ('00501', 'Harbour Café', 'Bremen'),
  ('00742', 'North Bakery', 'Kiel'),
  ('K1001', 'Quay Books', 'Lübeck');
