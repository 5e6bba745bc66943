-- MariaDB or MySQL. Its keys ignore case, and an account that was never used has a zero date.
set sql_mode = '';
create table Accounts (
  CustomerNo varchar(10) primary key,
  Email varchar(100) not null,
  Tier enum('basic', 'plus') not null,
  Last_Login datetime not null
);
insert into Accounts values
  ('00501', 'orders@harbour.example', 'plus', '2024-05-02 09:30:00'),
  ('k1001', 'post@quay.example', 'basic', '0000-00-00 00:00:00');
