-- Order 2 was overcharged, and order 3 ships.
update orders set amount = 75 where id = 2;
update orders set status = 'shipped' where id = 3;
update products set in_stock = 470 where sku = 'RYE';

-- Oil gets dearer.
update products set price = 12 where sku = 'OIL';

-- January's payment is purged, and one comes in from a customer who is not on file yet.
delete from payments where id = 1;
insert into payments values (3, 3, '2024-04-02', 40);

-- Jonas is promoted, and takes over most of the Quay Hotel's account.
update staff set role = 'seller' where id = 2;
insert into account_teams values (1, 2, 3);
