//! The REST port. Its routes come from the protos' HTTP options.

mod health;
mod request;
mod watch;
mod websocket;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderValue, Request, StatusCode};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use outrigger_gameserver::{Quoted, Refusal};
use outrigger_proto::{ROUTES, Route, Rpc};
use percent_encoding::percent_decode_str;
use serde_json::json;
use tonic::Code;

use crate::calls::{Payload, exchange};
use crate::console::{self, Console};
use crate::net::{self, Admission, Connections, InUse, Listener, holding};
use crate::sidecar::Sidecar;
use crate::status;
pub use request::receive;

const ADMISSION: Admission =
    Admission { connections: 512, grace: Duration::from_secs(5), refusal: unavailable };
const LONGEST_HEAD: usize = 64 << 10;

pub fn serve(
    listener: Listener,
    sidecar: &Sidecar,
    connections: &Connections,
    console: Option<Arc<Console>>,
) {
    let (sidecar, connections) = (sidecar.clone(), connections.clone());
    listener.accept_each(&ADMISSION, move |socket, place| {
        let (sidecar, for_upgrades) = (sidecar.clone(), connections.clone());
        let console = console.clone();
        let service = net::service(move |request| {
            let (in_use, is_crowded) = (place.in_use(), place.is_crowded());
            let response =
                match console.as_ref().filter(|_| console::serves(request.uri().path())) {
                    Some(console) => {
                        let response = Arc::clone(console).answer(request).boxed();
                        response.map(|reply| reply.map(|body| holding(in_use, body))).left_future()
                    }
                    None => answer(sidecar.clone(), for_upgrades.clone(), in_use, request)
                        .right_future(),
                };
            response.map(move |response| if is_crowded { closing(response) } else { response })
        });
        let connection = http1::Builder::new()
            .max_buf_size(LONGEST_HEAD)
            .max_header_size(LONGEST_HEAD)
            .serve_connection(TokioIo::new(socket), service)
            .with_upgrades();
        connections.spawn(connection, http1::UpgradeableConnection::graceful_shutdown)
    });
}

/// Frees the connection's place after this reply, so that a burst of any size is served in turn.
fn closing(mut response: Response) -> Response {
    response.headers_mut().entry(CONNECTION).or_insert(HeaderValue::from_static("close"));
    response
}

/// A whole HTTP reply, for a connection that is not admitted.
pub fn unavailable(cause: &str) -> Vec<u8> {
    let body = error_json(Code::Unavailable, format!("unavailable: {cause}"));
    let head =
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-type: application/json";
    format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into()
}

pub async fn answer(
    sidecar: Sidecar,
    connections: Connections,
    in_use: InUse,
    request: Request<Body>,
) -> Response {
    let (head, body) = request.into_parts();
    let (route, variable) = match find_route(head.method.as_str(), head.uri.path()) {
        Ok(found) => found,
        Err(response) => return *response,
    };
    if route.rpc == Rpc::Health {
        let result = sidecar.health(health::read_pings(&sidecar, body)).await;
        return result.map_or_else(refused, |()| ok("{}"));
    }
    // Read even where it has no use (Unity sends one with each GET), to keep the connection.
    let body = match request::receive(body).await {
        Ok(body) => body,
        Err(refusal) => {
            sidecar.count(route.rpc, Some(&refusal));
            return refused(refusal);
        }
    };
    let response = match route.rpc {
        Rpc::WatchGameServer => {
            watch::start(&sidecar, connections, in_use, Request::from_parts(head, ())).await
        }
        rpc => {
            let decode = || request::message(route, variable, head.uri.query(), body);
            exchange(&sidecar, rpc, || decode().map(Payload::Json)).await.map(ok)
        }
    };
    response.unwrap_or_else(refused)
}

/// The route, and the value of its path variable.
fn find_route(verb: &str, raw_path: &str) -> Result<(&'static Route, String), Box<Response>> {
    let Ok(path) = percent_decode_str(raw_path).decode_utf8() else {
        return Err(refused(Refusal::InvalidArgument("the path is not UTF-8".into())).into());
    };
    // A name may hold a slash, but only an escaped one.
    let depth = |path: &str| path.matches('/').count();
    let routes = ROUTES.iter().filter_map(|route| Some((route, route.capture(&path)?)));
    let mut allowed = None;
    for (route, variable) in routes.filter(|(route, _)| depth(raw_path) <= depth(route.path)) {
        if route.verb == verb {
            return Ok((route, variable.into()));
        }
        allowed = Some(route.verb);
    }
    let path = Quoted(&path);
    Err(Box::new(match allowed {
        None => refused(Refusal::NotFound(format!("no route has the path {path}"))),
        Some(allowed) => {
            let message = format!("method not allowed: {path} takes {allowed}");
            error(StatusCode::NOT_IMPLEMENTED, Code::Unimplemented, message)
        }
    }))
}

pub fn ok(json: impl Into<Bytes>) -> Response {
    json_response(Body::from(json.into()))
}

fn json_response(body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub fn refused(refusal: Refusal) -> Response {
    let mapping = status::map(&refusal);
    error(mapping.http, mapping.grpc, refusal.to_string())
}

pub fn error(status: StatusCode, code: Code, message: String) -> Response {
    let mut response = ok(error_json(code, message));
    *response.status_mut() = status;
    response
}

fn error_json(code: Code, message: String) -> String {
    format!(r#"{{"code":{},"message":{},"details":[]}}"#, code as i32, json!(message))
}
