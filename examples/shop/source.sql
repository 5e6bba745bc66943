-- A small shop's operational database.
create table customers (id int primary key, name text not null, city text, email text);
create table products (sku text primary key, name text not null, price numeric(8,2) not null);
create table orders (id int primary key, customer_id int, ordered_on date not null, status text not null);
create table order_lines (order_id int, line int, sku text not null, quantity int not null, amount numeric(8,2) not null,
                          primary key (order_id, line));

insert into customers values
  (1, 'Harbour Cafe', 'Lisbon', 'orders@harbour.example'),
  (2, 'North Bakery', 'Oslo', 'hello@north.example'),
  (3, 'Canal Books', 'Ghent', 'shop@canal.example');
insert into products values ('TEA', 'Green tea', 4.50), ('MUG', 'Enamel mug', 9.00), ('POT', 'Teapot', 24.00);
insert into orders values (101, 1, '2024-03-01', 'shipped'), (102, 2, '2024-03-01', 'open'), (103, 3, '2024-03-01', 'open');
insert into order_lines values
  (101, 1, 'TEA', 10, 45.00), (101, 2, 'MUG', 4, 36.00), (102, 1, 'POT', 1, 24.00), (103, 1, 'TEA', 2, 9.00);
