//! The probe port. It listens on all interfaces, so it takes no SDK calls.

use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use http::header::CONTENT_TYPE;
use http::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use crate::metrics;
use crate::net::{self, Admission, Listener};
use crate::rest;
use crate::sidecar::Sidecar;

/// Anyone on the pod network can connect, so nobody may stay, or keep the kubelet waiting.
const LIFETIME: Duration = Duration::from_secs(10);
const ADMISSION: Admission =
    Admission { connections: 64, grace: Duration::from_millis(20), refusal: rest::unavailable };
const LONGEST_HEAD: usize = 16 << 10;

pub fn serve(listener: Listener, sidecar: &Sidecar) {
    let sidecar = sidecar.clone();
    listener.accept_each(&ADMISSION, move |socket, place| {
        let sidecar = sidecar.clone();
        let service = net::service(move |request| std::future::ready(answer(&sidecar, &request)));
        let mut http = hyper::server::conn::http1::Builder::new();
        let http = http.keep_alive(false).max_buf_size(LONGEST_HEAD).max_header_size(LONGEST_HEAD);
        let connection = timeout(LIFETIME, http.serve_connection(TokioIo::new(socket), service));
        tokio::spawn(connection.map(|_| drop(place))).abort_handle()
    });
}

fn answer(sidecar: &Sidecar, request: &Request<Body>) -> Response {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    }
    match request.uri().path() {
        "/healthz" => "ok".into_response(),
        "/gshealthz" if sidecar.probe() => "ok".into_response(),
        "/gshealthz" => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        "/metrics" => ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], sidecar.metrics()).into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}
