-- Changes 1% of the :rows rows, scattered over the table. The same :night picks the same rows.
select setseed(1.0 / :night);
update item set amount = amount + 1 where random() < 0.008;
delete from item where random() < 0.001;
insert into item select from generate_series(1, :rows / 1000);
