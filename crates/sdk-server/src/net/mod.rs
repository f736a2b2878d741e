//! Sockets and connections, under all three ports.

mod accept;
mod connections;
mod listener;
mod memory;
mod occupancy;

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Request;
use http_body_util::BodyExt;
use hyper::body::Incoming;

pub use connections::Connections;
pub use listener::{ListenError, Listener, authority, dialled};
pub use memory::{MAX_MESSAGE, PATIENCE, Room, SMALL, receive};
pub use occupancy::{Admission, InUse, Place};

/// One type for every handler, so that the binary holds one copy of each hyper server.
pub struct Service(Box<dyn Fn(Request<Body>) -> Answer + Send + Sync>);

type Answer = BoxFuture<'static, Result<Response, Infallible>>;

pub fn service<F>(handler: impl Fn(Request<Body>) -> F + Send + Sync + 'static) -> Service
where
    F: Future<Output = Response> + Send + 'static,
{
    Service(Box::new(move |request| Box::pin(handler(request).map(Ok))))
}

impl hyper::service::Service<Request<Incoming>> for Service {
    type Response = Response;
    type Error = Infallible;
    type Future = Answer;

    fn call(&self, request: Request<Incoming>) -> Answer {
        self.0(request.map(Body::new))
    }
}

/// The same body, which now keeps `guard` until it is dropped.
pub fn holding(guard: impl Send + 'static, body: Body) -> Body {
    Body::new(body.map_err(move |error| {
        let _kept = &guard;
        error
    }))
}
