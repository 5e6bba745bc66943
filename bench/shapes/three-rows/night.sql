update item set amount = amount + 1 where id = 1;
