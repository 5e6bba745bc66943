-- Exactly 100 rows change, scattered over every large table. psql -v night=N -f hundred.sql, with N = 1, 2, 3, ...
begin;
create temp table picked on commit drop as
select o_orderkey, row_number() over (order by lot) as place
from (select o_orderkey, hashint8extended(o_orderkey, :night) as lot from orders
      where exists (select from lineitem where l_orderkey = o_orderkey and l_linenumber = 1)
      order by lot limit 70) drawn;

-- 10 new orders, each with one line.
create temp table added on commit drop as
select o_orderkey, (select max(o_orderkey) from orders) + place as new_key from picked where place <= 10;
insert into orders
select new_key, o_custkey, 'O', o_totalprice, date '1998-08-02' + :night, o_orderpriority, o_clerk,
       o_shippriority, o_comment
from orders join added using (o_orderkey);
insert into lineitem
select new_key, l_partkey, l_suppkey, l_linenumber, l_quantity, l_extendedprice, l_discount, l_tax, 'N', 'O',
       date '1998-08-05' + :night, date '1998-08-20' + :night, date '1998-08-10' + :night,
       l_shipinstruct, l_shipmode, l_comment
from lineitem join added on l_orderkey = o_orderkey and l_linenumber = 1;

-- 10 cancelled lines, 35 corrected lines and 15 corrected totals.
delete from lineitem using picked where l_orderkey = o_orderkey and l_linenumber = 1 and place between 11 and 20;
update lineitem set l_quantity = l_quantity + 1, l_extendedprice = l_extendedprice + 10
from picked where l_orderkey = o_orderkey and l_linenumber = 1 and place between 21 and 55;
update orders set o_totalprice = o_totalprice + 10 from picked where orders.o_orderkey = picked.o_orderkey and place > 55;

-- 10 customers move segment, and 10 parts are repriced.
update customer set c_mktsegment = case c_mktsegment when 'BUILDING' then 'MACHINERY' else 'BUILDING' end
where c_custkey in (select c_custkey from customer order by hashint4extended(c_custkey, :night) limit 10);
update part set p_retailprice = p_retailprice + 1
where p_partkey in (select p_partkey from part order by hashint4extended(p_partkey, :night) limit 10);
commit;
