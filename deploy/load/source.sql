-- 1,000 tables whose sizes follow Zipf's law: the nth largest has 1/n of the largest one's rows.
-- The names are shuffled, so that their order says nothing of size.
select setseed(0);
select format('create table %I (id bigint primary key, amount numeric(12,2), quantity int, sold_on date, note text)', name),
       format($$insert into %I
                select id, random() * 1000, random() * 50, date '2020-01-01' + (random() * 2000)::int, md5(random()::text)
                from generate_series(1, %s) id$$, name, 150000 / rank)
from generate_series(1, 1000) rank, format('item_%s', rank * 387 % 1000) name \gexec

-- Otherwise the first batch alone would pay for setting hint bits.
vacuum freeze analyze;
