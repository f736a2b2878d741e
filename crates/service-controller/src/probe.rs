//! `/healthz`, `/readyz` and `/metrics`.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::metrics::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Stops listening when dropped. The default one never listens.
#[derive(Default)]
pub struct Probe {
    is_ready: Arc<AtomicBool>,
    server: Option<JoinHandle<io::Result<()>>>,
}

impl Probe {
    pub async fn start(
        address: Option<IpAddr>,
        port: u16,
        metrics: Arc<Metrics>,
    ) -> io::Result<Self> {
        let listener = match address {
            Some(address) => TcpListener::bind((address, port)).await?,
            // The first serves both families; the second is for a kernel without IPv6.
            None => match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
                Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await?,
                Ok(listener) => listener,
            },
        };
        tracing::info!(address = %listener.local_addr()?, "probes and metrics are listening");
        let is_ready = Arc::new(AtomicBool::new(false));
        let readiness = Arc::clone(&is_ready);
        let ready = async move || match readiness.load(Ordering::Relaxed) {
            true => (StatusCode::OK, "ok"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server"),
        };
        let routes =
            Router::new().route("/healthz", get(async || "ok")).route("/readyz", get(ready)).route(
                "/metrics",
                get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.render())),
            );
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { is_ready, server: Some(server) })
    }

    /// A leader is ready once its caches are full, and a standby once it has read the Lease.
    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Ordering::Relaxed);
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.server.iter().for_each(JoinHandle::abort);
    }
}
