//! The REST port. Its routes come from the protos' HTTP options.

mod health;
mod request;
mod watch;

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::FutureExt;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, StatusCode};
use hyper::server::conn::http1;
use outrigger_gameserver::{Quoted, Refusal};
use outrigger_proto::{ROUTES, Route, Rpc};
use percent_encoding::percent_decode_str;
use serde_json::json;
use tonic::Code;

use crate::calls::Payload;
use crate::console::{self, Console};
use crate::net::{self, Connections, Listener};
use crate::sidecar::Sidecar;
use crate::status;
pub use request::receive;

pub fn serve(
    listener: Listener,
    sidecar: &Sidecar,
    connections: &Connections,
    console: Option<Arc<Console>>,
) {
    let (sidecar, connections) = (sidecar.clone(), connections.clone());
    listener.accept_each(move |socket| {
        let (sidecar, for_upgrades) = (sidecar.clone(), connections.clone());
        let console = console.clone();
        let service = net::service(move |request| {
            match console.as_ref().filter(|_| console::serves(request.uri().path())) {
                Some(console) => Arc::clone(console).answer(request).boxed().left_future(),
                None => answer(sidecar.clone(), for_upgrades.clone(), request).right_future(),
            }
        });
        let connection = http1::Builder::new().serve_connection(socket, service).with_upgrades();
        connections.spawn(connection, http1::UpgradeableConnection::graceful_shutdown);
    });
}

async fn answer(sidecar: Sidecar, connections: Connections, request: Request<Body>) -> Response {
    let (mut head, body) = request.into_parts();
    let (route, variable) = match find_route(head.method.as_str(), head.uri.path()) {
        Ok(found) => found,
        Err(response) => return *response,
    };
    if route.rpc == Rpc::Health {
        return health::read_pings(&sidecar, body).await.map_or_else(refused, |()| ok("{}"));
    }
    let message = match request::read(route, variable, head.uri.query(), body).await {
        Ok(message) => message,
        Err(refusal) => {
            sidecar.count(route.rpc, Some(&refusal));
            return refused(refusal);
        }
    };
    let response = match route.rpc {
        Rpc::WatchGameServer => watch::start(&sidecar, connections, &mut head).await,
        rpc => sidecar.call(rpc, Payload::Json(message)).await.map(ok),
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
    let mut response =
        ok(format!(r#"{{"code":{},"message":{},"details":[]}}"#, code as i32, json!(message)));
    *response.status_mut() = status;
    response
}
