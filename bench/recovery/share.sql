-- Changes :percent in a hundred of the rows of both facts, each picked by itself.
begin;
update lineitem set l_quantity = l_quantity + 1, l_extendedprice = l_extendedprice + 10
where abs(hashint8extended(l_orderkey * 8 + l_linenumber, :percent) % 100) < :percent;
update orders set o_totalprice = o_totalprice + 10 where abs(hashint8extended(o_orderkey, :percent) % 100) < :percent;
commit;
