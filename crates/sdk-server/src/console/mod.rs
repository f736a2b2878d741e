//! Local mode's own routes, on the REST port: the console, and the actions from outside.

mod actions;
mod feed;
mod guard;

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use http::header::{
    ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Method, Request, StatusCode};
use outrigger_gameserver::{Quoted, Refusal};
use tonic::Code;

use crate::game::Restarts;
use crate::local::Stage;
use crate::rest::{error, ok, refused};
pub use guard::{Guard, host_name};

pub const PAGE: &str = "/console";
pub const API: &str = "/outrigger/v1/local/";

/// Only our own files may load, no text can become markup, and no other page can frame this one.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! assets {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../console/page/", $name)))),*]
    };
}

const ASSETS: &[(&str, &str)] = assets![
    "index.html",
    "console.css",
    "icon.svg",
    "main.js",
    "actions.js",
    "activity.js",
    "dom.js",
    "status.js",
    "values.js"
];

pub struct Console {
    pub stage: Stage,
    pub guard: Guard,
    /// Present if the sidecar runs the game.
    pub restarts: Option<Restarts>,
    pub grpc_port: u16,
    pub http_port: u16,
}

enum Route {
    Asset(&'static str, &'static str),
    Status,
    Events,
    Action(actions::Action),
}

pub fn serves(path: &str) -> bool {
    path.starts_with(API) || asset_name(path).is_some()
}

fn asset_name(path: &str) -> Option<&str> {
    match path.strip_prefix(PAGE)? {
        "" | "/" => Some("index.html"),
        rest => rest.strip_prefix('/'),
    }
}

impl Console {
    pub async fn answer(self: Arc<Self>, request: Request<Body>) -> Response {
        let (head, body) = request.into_parts();
        if let Err(cause) = self.guard.check(&head.headers) {
            tracing::warn!("refused a request: {cause}");
            return error(StatusCode::FORBIDDEN, Code::PermissionDenied, cause);
        }
        let path = Quoted(head.uri.path());
        let Some(route) = Route::find(path.0) else {
            return refused(Refusal::NotFound(format!("no route has the path {path}")));
        };
        let verb = if matches!(route, Route::Action(_)) { "POST" } else { "GET" };
        let mut response = match route {
            _ if head.method != verb && (&head.method, verb) != (&Method::HEAD, "GET") => {
                let message = format!("method not allowed: {path} takes {verb}");
                let mut response =
                    error(StatusCode::METHOD_NOT_ALLOWED, Code::Unimplemented, message);
                response.headers_mut().insert(ALLOW, HeaderValue::from_static(verb));
                response
            }
            Route::Asset(name, content) => typed(media_type(name), content.into()),
            Route::Status => ok(feed::status(&self).to_string()),
            Route::Events => typed("text/event-stream", Body::from_stream(feed::events(self))),
            Route::Action(action) => action.run(&self, body).await,
        };
        for (name, value) in [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-store"),
        ] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}

impl Route {
    fn find(path: &str) -> Option<Self> {
        match path.strip_prefix(API) {
            Some("status") => Some(Self::Status),
            Some("events") => Some(Self::Events),
            Some(name) => actions::Action::named(name).map(Self::Action),
            None => {
                let name = asset_name(path)?;
                let (name, content) = ASSETS.iter().find(|(known, _)| *known == name)?;
                Some(Self::Asset(name, content))
            }
        }
    }
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}

fn typed(media_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
