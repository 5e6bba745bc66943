-- Reads the largest fact every few milliseconds until the next publish, and gives the seconds of its slowest read.
do $$
declare
    batch int := (select published from longshore.state);
    started timestamptz;
    longest interval := '0';
    is_over boolean := false;
    deadline timestamptz := clock_timestamp() + '10 minutes';
begin
    while not is_over and clock_timestamp() < deadline loop
        commit;
        perform pg_sleep(0.005);
        commit;
        started := clock_timestamp();
        perform from dw.fact_sales limit 0;
        is_over := (select published from longshore.state) <> batch;
        longest := greatest(longest, clock_timestamp() - started);
    end loop;
    create temp table result as select extract(epoch from longest);
end $$;
table result;
