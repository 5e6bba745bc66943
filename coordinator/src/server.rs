//! The gRPC service.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use futures::{StreamExt, channel::mpsc, stream::BoxStream};
use longshore_common::{Error, Result, project::Project};
use longshore_proto::{
    self as proto, Event, FinishReply, FinishRequest, HeartbeatReply, LeaseId, MAX_MESSAGE_BYTES, RunRequest,
    TakeLeaseReply, TakeLeaseRequest, Token, coordinator_server::CoordinatorServer, event::Kind,
    finish_request::Outcome,
};
use tonic::{
    Request, Response, Status,
    service::interceptor::InterceptedService,
    transport::{Server, server::TcpIncoming},
};

use crate::{batch, desk::Desk, progress::Reporter};

/// How long a worker may stay silent before its lease goes to another.
pub const DEFAULT_LEASE_TIME: Duration = Duration::from_secs(15);

/// A worker that gets no lease in this time closes its database connections, and asks again.
const LONGEST_WAIT_FOR_WORK: Duration = Duration::from_secs(5);

pub struct Coordinator {
    incoming: TcpIncoming,
    service: Service,
}

struct Service {
    /// Read afresh for each batch.
    project_file: PathBuf,
    desk: Arc<Desk>,
}

impl Coordinator {
    pub fn bind(project_file: PathBuf, address: SocketAddr, lease_time: Duration) -> Result<Self> {
        if !address.ip().is_loopback() {
            return Err(Error::project(format!(
                "cannot listen on {address}: leases carry credentials, and gRPC is not encrypted"
            ))
            .remedy("Listen on 127.0.0.1, and let workers on other machines reach it through an SSH or TLS tunnel."));
        }
        let incoming = TcpIncoming::bind(address).map_err(|error| {
            Error::failed(format!("cannot listen on {address}: {error}")).remedy("Choose another port with `--listen`.")
        })?;
        let service = Service { project_file, desk: Arc::new(Desk::new(lease_time)) };
        Ok(Self { incoming: incoming.with_nodelay(Some(true)), service })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.incoming.local_addr()?)
    }

    pub async fn serve(self, token: Token) -> Result<()> {
        let service = CoordinatorServer::new(self.service).max_decoding_message_size(MAX_MESSAGE_BYTES);
        Server::builder()
            .http2_keepalive_interval(Some(Duration::from_secs(10)))
            .serve_with_incoming(InterceptedService::new(service, move |request| token.admit(request)), self.incoming)
            .await
            .map_err(|error| Error::failed(format!("the coordinator stopped serving: {error}")))
    }
}

#[tonic::async_trait]
impl proto::coordinator_server::Coordinator for Service {
    type RunStream = BoxStream<'static, Result<Event, Status>>;

    async fn run(&self, request: Request<RunRequest>) -> Result<Response<Self::RunStream>, Status> {
        let (sender, events) = mpsc::unbounded();
        let (project_file, desk) = (self.project_file.clone(), self.desk.clone());
        tokio::spawn(async move {
            let reporter = Reporter(sender);
            let outcome = async {
                let project = Project::load(&project_file)?;
                let summary = batch::run(&project, request.get_ref(), &desk, &reporter).await?;
                tracing::info!("published batch {}", summary.batch);
                Ok::<_, Error>(serde_json::to_string(&summary)?)
            };
            reporter.send(match outcome.await {
                Ok(summary) => Kind::Summary(summary),
                Err(error) => {
                    tracing::info!("a run failed: {error}");
                    Kind::Failure(error.into())
                }
            });
        });
        Ok(Response::new(events.map(Ok).boxed()))
    }

    async fn take_lease(&self, request: Request<TakeLeaseRequest>) -> Result<Response<TakeLeaseReply>, Status> {
        let lease = tokio::time::timeout(LONGEST_WAIT_FOR_WORK, self.desk.take()).await.ok();
        if let Some(lease) = &lease {
            tracing::debug!("{} takes {lease:?}", request.get_ref().worker);
        }
        Ok(Response::new(TakeLeaseReply { lease }))
    }

    async fn heartbeat(&self, request: Request<LeaseId>) -> Result<Response<HeartbeatReply>, Status> {
        Ok(Response::new(HeartbeatReply { held: self.desk.renew(request.into_inner()) }))
    }

    async fn finish(&self, request: Request<FinishRequest>) -> Result<Response<FinishReply>, Status> {
        let FinishRequest { id: Some(id), outcome: Some(outcome) } = request.into_inner() else {
            return Err(Status::invalid_argument("a finished lease needs its id and its outcome"));
        };
        let outcome = match outcome {
            Outcome::Manifest(manifest) => Ok(manifest),
            Outcome::Failure(failure) => Err(failure.into()),
        };
        self.desk.finish(id, outcome);
        Ok(Response::new(FinishReply {}))
    }
}
