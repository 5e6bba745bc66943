use longshore_common::ErrorKind::Failed;
use longshore_common::postgres::Pool;

use crate::support::{SERVER, assert_error, endpoint, superuser, value, wait_until};

fn pool_of_one(setup: &str) -> Pool {
    endpoint(&SERVER.url("postgres")).pool(1, setup)
}

#[tokio::test]
async fn a_connection_is_reused_until_it_closes() {
    let pool = pool_of_one("SET shop.step = 'set up'");
    let pid = value(&pool.get().await.unwrap(), "pg_backend_pid()").await;
    let connection = pool.get().await.unwrap();
    assert_eq!(value(&connection, "pg_backend_pid()").await, pid);

    value(&superuser(&SERVER).await, &format!("pg_terminate_backend({pid})")).await;
    wait_until("the connection closes", async || connection.is_closed()).await;
    drop(connection);
    let fresh = tokio::spawn(async move { pool.get().await }).await.unwrap().unwrap();
    assert_eq!(value(&fresh, "current_setting('shop.step')").await, "set up");
}

#[tokio::test]
async fn a_discarded_connection_frees_its_locks_and_its_place() {
    let pool = pool_of_one("");
    let connection = pool.get().await.unwrap();
    connection.batch_execute("BEGIN; SELECT pg_advisory_xact_lock(1)").await.unwrap();
    let pid = value(&connection, "pg_backend_pid()").await;
    Pool::discard(connection);

    let fresh = pool.get().await.unwrap();
    assert_ne!(value(&fresh, "pg_backend_pid()").await, pid);
    wait_until("the lock is free", async || value(&fresh, "pg_try_advisory_xact_lock(1)").await == "true").await;
}

#[tokio::test]
async fn a_failed_setup_is_reported() {
    let error = pool_of_one("SELECT no_such_function()").get().await.err().unwrap();
    assert_error(&error, Failed, "cannot set up a session on postgres@127.0.0.1", "No function matches");
}
