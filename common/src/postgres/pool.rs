//! Connections kept for reuse.

use deadpool::managed::{self, Manager, Metrics, Object, PoolError, RecycleError, RecycleResult};
use deadpool_postgres::ClientWrapper;

use super::Endpoint;
use crate::{Error, Result};

/// Taking a connection costs no round trip, so nothing resets it: whoever may have left one in a transaction must
/// [`Pool::discard`] it.
#[derive(Clone)]
pub struct Pool(managed::Pool<Connector>);

/// Derefs to a [`Client`](super::Client), and returns to its pool when dropped.
pub type Pooled = Object<Connector>;

impl Pool {
    pub(super) fn new(endpoint: Endpoint, size: usize, setup: &str) -> Self {
        let pool = managed::Pool::builder(Connector { endpoint, setup: setup.to_owned() }).max_size(size.max(1));
        // The connection used last has the warmest caches.
        Self(pool.queue_mode(managed::QueueMode::Lifo).build().expect("only a pool with timeouts can fail to build"))
    }

    /// Waits while every connection is in use.
    pub async fn get(&self) -> Result<Pooled> {
        self.0.get().await.map_err(|error| match error {
            PoolError::Backend(error) => error,
            other => Error::failed(format!("cannot get a connection to {}: {other}", self.0.manager().endpoint)),
        })
    }

    /// Closes the connection, even in mid-query, and frees its place in the pool.
    pub fn discard(connection: Pooled) {
        drop(Object::take(connection));
    }
}

pub struct Connector {
    endpoint: Endpoint,
    setup: String,
}

impl Manager for Connector {
    type Type = ClientWrapper;
    type Error = Error;

    async fn create(&self) -> Result<ClientWrapper> {
        let (client, task) = self.endpoint.open(&self.setup).await?;
        Ok(ClientWrapper::new(client, task))
    }

    async fn recycle(&self, client: &mut ClientWrapper, _: &Metrics) -> RecycleResult<Error> {
        if client.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}
