-- Shaped like Chinook, in SQL that PostgreSQL and MySQL both take once the quotes are changed.
create table "Artist" ("ArtistId" int primary key, "Name" varchar(120));
create table "Album" ("AlbumId" int primary key, "Title" varchar(160), "ArtistId" int,
  foreign key ("ArtistId") references "Artist" ("ArtistId"));
create table "Genre" ("GenreId" int primary key, "Name" varchar(120));
create table "Track" ("TrackId" int primary key, "Name" varchar(200), "AlbumId" int, "GenreId" int, "UnitPrice" numeric(10,2),
  foreign key ("AlbumId") references "Album" ("AlbumId"), foreign key ("GenreId") references "Genre" ("GenreId"));
create table "Playlist" ("PlaylistId" int primary key, "Name" varchar(120));
create table "PlaylistTrack" ("PlaylistId" int, "TrackId" int, primary key ("PlaylistId", "TrackId"),
  foreign key ("PlaylistId") references "Playlist" ("PlaylistId"), foreign key ("TrackId") references "Track" ("TrackId"));
create table "Employee" ("EmployeeId" int primary key, "LastName" varchar(20), "ReportsTo" int, "HireDate" date,
  foreign key ("ReportsTo") references "Employee" ("EmployeeId"));
create table "Customer" ("CustomerId" int primary key, "LastName" varchar(20), "Country" varchar(40), "SupportRepId" int,
  foreign key ("SupportRepId") references "Employee" ("EmployeeId"));
create table "Invoice" ("InvoiceId" int primary key, "CustomerId" int, "InvoiceDate" date, "Total" numeric(10,2),
  foreign key ("CustomerId") references "Customer" ("CustomerId"));
create table "InvoiceLine" ("InvoiceLineId" int primary key, "InvoiceId" int, "TrackId" int, "UnitPrice" numeric(10,2), "Quantity" int,
  foreign key ("InvoiceId") references "Invoice" ("InvoiceId"), foreign key ("TrackId") references "Track" ("TrackId"));

insert into "Artist" values (1, 'Gulls');
insert into "Album" values (1, 'Ashore', 1);
insert into "Genre" values (1, 'Folk');
insert into "Track" values (1, 'Heave', 1, 1, 0.99);
insert into "Playlist" values (1, 'Work');
insert into "PlaylistTrack" values (1, 1);
insert into "Employee" values (1, 'Adams', null, '2002-08-14'), (2, 'Berg', 1, '2003-05-03');
insert into "Customer" values (1, 'Dock', 'Norway', 2);
insert into "Invoice" values (1, 1, '2009-01-01', 1.98);
insert into "InvoiceLine" values (1, 1, 1, 0.99, 2);
