-- 1 April 2024: a wholesaler's database.
create table customers (id int primary key, name text, city text, moved_on date);
create table products (sku text primary key, name text, price numeric(8,2), in_stock int);
create table staff (id int primary key, name text, role text, manager_id int);
create table account_teams (customer_id int, staff_id int, share int, primary key (customer_id, staff_id));
create table orders (id int primary key, customer_id int, sku text, ordered_on date, status text, amount numeric(8,2));
create table payments (id int primary key, customer_id int, paid_on date, amount numeric(8,2));

insert into customers values (1, 'Quay Hotel', 'Leeds', '2020-05-01'), (2, 'Mill Deli', 'York', '2022-09-12');
insert into products values ('OIL', 'Olive oil', 10, 80), ('RYE', 'Rye flour', 2, 500);
insert into staff values (1, 'Imani', 'director', null), (2, 'Jonas', 'trainee', 1);
insert into account_teams values (1, 1, 1), (2, 2, 1);
insert into orders values
  (1, 1, 'OIL', '2024-01-15', 'delivered', 200),
  (2, 1, 'OIL', '2024-03-20', 'delivered', 100),
  (3, 2, 'RYE', '2024-03-30', 'open', 60);
insert into payments values (1, 1, '2024-01-20', 200), (2, 1, '2024-03-28', 100);
