-- Changes 1% of the rows of every table.
select setseed(1.0 / :night);
select format('update %I set amount = amount + 1 where random() < 0.008', tablename),
       format('delete from %I where random() < 0.001', tablename),
       format('insert into %I default values', tablename)
from pg_tables where schemaname = 'public' order by tablename \gexec
