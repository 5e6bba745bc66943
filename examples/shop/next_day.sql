-- Harbour Cafe moves to Porto, and orders again.
update customers set city = 'Porto' where id = 1;
insert into orders values (104, 1, '2024-03-02', 'open');
insert into order_lines values (104, 1, 'POT', 2, 48.00);

-- North Bakery corrects its e-mail address, and its order ships.
update customers set email = 'orders@north.example' where id = 2;
update orders set status = 'shipped' where id = 102;

-- Order 103 is cancelled and deleted.
delete from order_lines where order_id = 103;
delete from orders where id = 103;

-- Order 105 names a customer who is not in the database yet.
insert into orders values (105, 4, '2024-03-02', 'open');
insert into order_lines values (105, 1, 'MUG', 1, 9.00);
