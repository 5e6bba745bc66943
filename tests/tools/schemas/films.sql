-- Shaped like Pagila: a snowflake of addresses, a cycle of shops and staff, and payments in partitions.
create type rating as enum ('G', 'PG');
create domain year as int;
create table country (country_id int primary key, country text, last_update timestamptz);
create table city (city_id int primary key, city text, country_id smallint references country, last_update timestamptz);
create table address (address_id int primary key, address text, district text, city_id int references city, phone text);
create table language (language_id int primary key, name char(20));
create table category (category_id int primary key, name text);
create table actor (actor_id int primary key, first_name text, last_name text, last_update timestamptz);
create table film (
  film_id int primary key, title text, release_year year, language_id int references language,
  original_language_id int references language, rental_rate numeric(4,2), rating rating, special_features text[],
  fulltext tsvector, last_update timestamptz);
create table film_actor (actor_id int references actor, film_id int references film, last_update timestamptz, primary key (actor_id, film_id));
create table film_category (film_id int references film, category_id int references category, primary key (film_id, category_id));
create table store (store_id int primary key, manager_staff_id int, address_id int references address);
create table staff (
  staff_id int primary key, first_name text, address_id int references address, store_id int references store,
  password text, picture bytea);
create table customer (
  customer_id int primary key, store_id int references store, first_name text, last_name text,
  address_id int references address, create_date date, active int);
create table inventory (inventory_id int primary key, film_id int references film, store_id int references store, last_update timestamptz);
create table rental (
  rental_id int primary key, rental_date timestamptz, inventory_id int references inventory,
  customer_id int references customer, return_date timestamptz, staff_id int references staff, last_update timestamptz);
create table payment (
  payment_id int, customer_id int, staff_id int, rental_id int, amount numeric(5,2), payment_date timestamptz,
  primary key (payment_date, payment_id)) partition by range (payment_date);
create table payment_all partition of payment (
  foreign key (customer_id) references customer, foreign key (staff_id) references staff,
  foreign key (rental_id) references rental) default;
create view film_list as select title from film;

insert into country values (1, 'Norway');
insert into city values (1, 'Oslo', 1);
insert into address values (1, 'Quay 1', 'Harbour', 1);
insert into language values (1, 'English');
insert into category values (1, 'Drama');
insert into actor values (1, 'Ann'), (2, 'Bo');
insert into film values (1, 'Tides', 2006, 1, null, 0.99, 'PG', '{Trailers}', 'tide');
insert into film_actor values (1, 1), (2, 1);
insert into film_category values (1, 1);
insert into store values (1, 1, 1);
insert into staff values (1, 'Cy', 1, 1, 'secret', '\x00');
alter table store add foreign key (manager_staff_id) references staff;
insert into customer values (1, 1, 'Di', 'Dock', 1, '2022-02-14', 1);
insert into inventory values (1, 1, 1);
insert into rental values (1, '2022-05-24 22:00Z', 1, 1, null, 1);
insert into payment values (1, 1, 1, 1, 2.99, '2022-05-25 10:00Z');
