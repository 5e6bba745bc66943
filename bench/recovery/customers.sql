-- What ../tpch/night.sql does to the customers.
update customer set c_mktsegment = case c_mktsegment when 'BUILDING' then 'MACHINERY' else 'BUILDING' end
where abs(hashint4extended(c_custkey, :night) % 200) = 0;
update customer set c_phone = reverse(c_phone) where abs(hashint4extended(c_custkey, :night) % 200) = 1;
