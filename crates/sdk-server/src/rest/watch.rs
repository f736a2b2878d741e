//! `GET /watch/gameserver`, chunked or as a WebSocket.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use futures_util::{SinkExt, Stream, StreamExt};
use http::header::UPGRADE;
use http::request::Parts;
use outrigger_gameserver::Refusal;

use super::json_response;
use crate::net::{Connections, InUse, holding};
use crate::sidecar::Sidecar;
use crate::view::View;

/// A watcher has nothing to say beyond pings and close.
const READ_BUFFER: usize = 256;
const MAX_INCOMING: usize = 64 << 10;
/// What fits in a close frame.
const MAX_REASON: usize = 123;

pub async fn start(
    sidecar: &Sidecar,
    connections: Connections,
    in_use: InUse,
    head: &mut Parts,
) -> Result<Response, Refusal> {
    let upgrade = head.headers.get(UPGRADE);
    if !upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        // hyper writes each item as one chunk, so no character is ever split.
        let lines = sidecar.watch().await?.map(|view| Ok::<_, Infallible>(view.event_line()));
        return Ok(json_response(holding(in_use, Body::from_stream(lines))));
    }
    let upgrade = WebSocketUpgrade::from_request_parts(head, &())
        .await
        .map_err(|rejection| Refusal::InvalidArgument(rejection.body_text()))?;
    let views = sidecar.watch().await?;
    Ok(upgrade
        .read_buffer_size(READ_BUFFER)
        .write_buffer_size(0)
        .max_frame_size(MAX_INCOMING)
        .max_message_size(MAX_INCOMING)
        .on_upgrade(async move |socket| {
            connections.spawn(send_frames(socket, views, in_use), |_| {});
        }))
}

async fn send_frames(
    mut socket: WebSocket,
    views: impl Stream<Item = Arc<View>>,
    _in_use: InUse,
) -> Result<(), axum::Error> {
    let mut views = pin!(views);
    let (code, reason) = loop {
        tokio::select! {
            view = views.next() => match view {
                Some(view) => socket.send(text_frame(view)?).await?,
                None => break (close_code::AWAY, "the sidecar is exiting".into()),
            },
            // Reading is also what answers a ping and echoes a close.
            incoming = socket.recv() => match incoming {
                // Otherwise the answers to a client that only writes would pile up.
                Some(Ok(_)) => socket.flush().await?,
                Some(Err(cause)) => break (close_code::POLICY, cause.to_string()),
                None => return Ok(()),
            },
        }
    };
    let reason = reason[..reason.floor_char_boundary(MAX_REASON)].into();
    socket.send(Message::Close(Some(CloseFrame { code, reason }))).await
}

fn text_frame(view: Arc<View>) -> Result<Message, axum::Error> {
    let mut line = view.event_line();
    line.truncate(line.trim_ascii_end().len());
    Ok(Message::Text(line.try_into().map_err(axum::Error::new)?))
}
