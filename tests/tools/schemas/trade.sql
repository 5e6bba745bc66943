-- Shaped like Northwind: plural names, a text key, and lines whose key holds their order's.
create table categories (category_id smallint primary key, category_name text, description text, picture bytea);
create table suppliers (
  supplier_id smallint primary key, company_name text, contact_name text, address text, city text, region text,
  country text, phone text);
create table products (
  product_id smallint primary key, product_name text, supplier_id smallint references suppliers,
  category_id smallint references categories, unit_price real, units_in_stock smallint);
create table customers (customer_id char(5) primary key, company_name text, city text, country text);
create table shippers (shipper_id smallint primary key, company_name text);
create table region (region_id smallint primary key, region_description text);
create table territories (territory_id varchar(20) primary key, territory_description text, region_id smallint references region);
create table employees (
  employee_id smallint primary key, last_name text, birth_date date, hire_date date, reports_to smallint references employees);
create table employee_territories (
  employee_id smallint references employees, territory_id varchar(20) references territories, primary key (employee_id, territory_id));
create table orders (
  order_id smallint primary key, customer_id char(5) references customers, employee_id smallint references employees,
  order_date date, required_date date, shipped_date date, ship_via smallint references shippers, freight real, ship_name text);
create table order_details (
  order_id smallint references orders, product_id smallint references products, unit_price real, quantity smallint,
  discount real, primary key (order_id, product_id));

insert into categories values (1, 'Beverages');
insert into suppliers values (1, 'Leaf & Co');
insert into products values (1, 'Tea', 1, 1, 18, 39);
insert into customers values ('QUAYS', 'Quayside', 'Cork', 'Ireland');
insert into shippers values (1, 'Swift');
insert into region values (1, 'Eastern');
insert into territories values ('01581', 'Harbour', 1);
insert into employees values (1, 'Adams', '1948-12-08', '1992-05-01', null);
insert into employee_territories values (1, '01581');
insert into orders values (10248, 'QUAYS', 1, '1996-07-04', '1996-08-01', null, 1, 32.38, 'Quayside');
insert into order_details values (10248, 1, 14, 12, 0);
