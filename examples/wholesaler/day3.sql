-- The Quay Hotel reports that it moved two months ago.
update customers set city = 'Hull', moved_on = '2024-02-01' where id = 1;

-- The new customer is entered, and order 3 arrives.
insert into customers values (3, 'Gate Cafe', 'Ripon', '2024-04-01');
update orders set status = 'delivered' where id = 3;
