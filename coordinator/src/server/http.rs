//! Health and metrics over HTTP.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    http::{HeaderMap, Request, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use axum_server::tls_rustls::RustlsConfig;
use longshore_common::{Error, Result};
use longshore_proto::{Address, Trust};
use prometheus_client::{encoding::text::encode, metrics::gauge::ConstGauge, registry::Registry};
use tower::ServiceExt;

use super::listener::{Listener, unusable_certificate};
use crate::Coordinator;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// For a member that has nothing to show but its health.
pub async fn serve_probes(
    listener: Listener,
    is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
) -> Result<()> {
    serve(listener, probes(is_ready)).await
}

/// Succeeds if a member answers the URL with success.
pub async fn probe(url: &str, trust: &Trust) -> Result<()> {
    let address = Address::parse(url, trust)?;
    let mut request = Request::new(tonic::body::Body::empty());
    *request.uri_mut() = address.uri().clone();
    let reply = tokio::time::timeout(PROBE_TIMEOUT, address.dial(trust)?.oneshot(request)).await;
    let reply = reply.map_err(|error| address.unreachable("the member", &error))?;
    match reply.map_err(|error| address.unreachable("the member", &error))?.status() {
        status if status.is_success() => Ok(()),
        status => Err(Error::failed(format!("{address} answered {status}"))
            .remedy("A member answers /healthz while it runs, and /readyz once it has joined its cluster.")),
    }
}

impl Coordinator {
    pub async fn serve_http(self: &Arc<Self>, listener: Listener) -> Result<()> {
        let (for_probes, for_metrics) = (self.clone(), self.clone());
        let metrics = get(move |headers: HeaderMap| async move { for_metrics.metrics(&headers) });
        serve(listener, probes(move || for_probes.election.is_ready()).route("/metrics", metrics)).await
    }

    fn metrics(&self, headers: &HeaderMap) -> Response {
        if !headers.get(header::AUTHORIZATION).is_some_and(|offered| self.token.matches(offered.as_bytes())) {
            let advice = "Send LONGSHORE_TOKEN as a bearer token.\n";
            return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response();
        }
        let (load, mut registry) = (self.desk.load(), Registry::with_prefix("longshore"));
        for (name, help, value) in [
            ("leader", "1 if this coordinator leads, and 0 if it stands by", self.election.leads().into()),
            ("ranges_waiting", "Ranges that no worker has yet", load.waiting_ranges),
            ("ranges_running", "Ranges that are leased to workers", load.running_ranges),
            ("workers", "Workers heard from within the lease time", load.workers),
            ("worker_slots", "Leases that those workers can hold at once", load.slots),
        ] {
            registry.register(name, help, ConstGauge::new(value as i64));
        }
        let mut text = String::new();
        match encode(&mut text, &registry) {
            Ok(()) => ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
}

fn probes(is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static) -> Router {
    let readiness = move || async move {
        if is_ready() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
    };
    Router::new().route("/healthz", get(|| async { "alive\n" })).route("/readyz", get(readiness))
}

async fn serve(Listener { socket, tls, address }: Listener, router: Router) -> Result<()> {
    let served = match tls {
        Some(pair) => {
            let tls = RustlsConfig::from_pem(pair.certificate, pair.key).await.map_err(unusable_certificate)?;
            axum_server::from_tcp_rustls(socket, tls)?.serve(router.into_make_service()).await
        }
        None => axum_server::from_tcp(socket)?.serve(router.into_make_service()).await,
    };
    served.map_err(|error| Error::failed(format!("stopped serving on {address}: {error}")))
}
