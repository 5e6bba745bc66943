//! Carries rows from a task that reads ahead, so that it works while the last rows are compared.

use futures::{StreamExt, stream};
use longshore_common::{Error, Result};
use tokio::{sync::mpsc, task::JoinHandle};

use crate::{RowStream, Rows};

/// The reader sends each full run and returns the last, so one that dies is not taken for the end of its range.
pub fn pipe(start: impl FnOnce(mpsc::Sender<Rows>) -> JoinHandle<Result<Rows>>) -> RowStream {
    let (sender, mut receiver) = mpsc::channel(2);
    let reader = start(sender);
    let last = async { reader.await.unwrap_or_else(|_| Err(Error::failed("the reader of a range stopped"))) };
    stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(stream::once(last)).boxed()
}
