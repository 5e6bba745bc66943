use longshore_common::Error;
use longshore_common::ErrorKind::{Failed, Transient};
use longshore_sandbox::Server;
use tokio_postgres::error::SqlState;

use crate::support::{SERVER, assert_error, superuser};

async fn failure(server: &Server, sql: &str) -> Error {
    superuser(server).await.batch_execute(sql).await.unwrap_err().into()
}

#[tokio::test]
async fn the_servers_message_detail_hint_and_code_are_kept() {
    let error =
        failure(&SERVER, "DO $$BEGIN RAISE 'no stock' USING DETAIL = 'Shelf 7.', HINT = 'Order more.'; END$$").await;
    assert_eq!(error.message, "no stock. Shelf 7.");
    assert_eq!(error.remedy.as_deref(), Some("Order more."));
    assert_eq!((error.kind, error.code), (Failed, Some(SqlState::RAISE_EXCEPTION)));
}

#[tokio::test]
async fn each_cause_has_its_own_remedy() {
    let holder = superuser(&SERVER).await;
    let tables = "CREATE ROLE clerk; CREATE TABLE wages (); CREATE TABLE busy (); CREATE TABLE guarded ();
        GRANT SELECT ON guarded TO clerk; ALTER TABLE guarded ENABLE ROW LEVEL SECURITY";
    holder.batch_execute(tables).await.unwrap();
    holder.batch_execute("BEGIN; LOCK busy").await.unwrap();
    for (sql, kind, message, remedy) in [
        ("SET ROLE clerk; TABLE wages", Failed, "permission denied for table wages", "GRANT"),
        ("SET ROLE clerk; SET row_security = off; TABLE guarded", Failed, "row-level security", "BYPASSRLS"),
        ("BEGIN READ ONLY; DROP TABLE wages", Failed, "read-only transaction", "primary"),
        ("BEGIN; LOCK busy NOWAIT", Transient, "could not obtain lock", "pg_locks"),
        ("SELECT pg_terminate_backend(pg_backend_pid())", Transient, "connection", "Run again"),
    ] {
        assert_error(&failure(&SERVER, sql).await, kind, message, remedy);
    }
}

#[tokio::test]
async fn a_full_lock_table_is_told_from_a_lack_of_memory() {
    let server = Server::start(&[]).unwrap();
    let error = failure(&server, "SELECT count(pg_advisory_lock(n)) FROM generate_series(1, 1000000) n").await;
    assert_error(&error, Failed, "out of shared memory", "lock table is full");
}

#[tokio::test]
async fn a_query_that_cannot_be_sent_is_not_transient() {
    let error = failure(&SERVER, "SELECT '\0'").await;
    assert_eq!(error.kind, Failed, "{error:?}");
}
