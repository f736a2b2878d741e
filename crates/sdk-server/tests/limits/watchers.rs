//! How many may watch, and what one that misbehaves can cost.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use outrigger_proto::Rpc;
use outrigger_testbed::raw::{WATCH, WEB_SOCKET, open, read_until};
use outrigger_testbed::{eventually, in_time};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;
use tonic::Code;

use crate::raw_grpc::{RawGrpc, framed};
use crate::{KIB, MIB, Outcome, assert_served_within, assert_status, local, with_full_object};

#[tokio::test]
async fn there_may_be_256_watchers_of_all_kinds_together() -> Outcome {
    const TOO_MANY: &str = "256 watches are open";
    let sidecar = local().start().await?;
    let (port, mut grpc) = (sidecar.ports.http, RawGrpc::connect(&sidecar).await?);
    let (mut calls, mut sockets) = (Vec::new(), Vec::new());
    for _ in 0..64 {
        sockets.extend([open(port, WATCH, 200).await?, open(port, WEB_SOCKET, 101).await?]);
        for _ in 0..2 {
            calls.push(grpc.call(Rpc::WatchGameServer, framed(&[]).into()).await?);
        }
    }
    let reply = grpc.call(Rpc::WatchGameServer, framed(&[]).into()).await;
    assert_status(reply, Code::Unavailable, TOO_MANY);
    for request in [WATCH, WEB_SOCKET] {
        read_until(&mut open(port, request, 503).await?, TOO_MANY).await?;
    }
    sockets.pop();
    eventually(async || open(port, WATCH, 200).await).await?;
    assert_served_within(&sidecar, 16).await
}

#[tokio::test]
async fn watchers_that_never_read_share_what_they_hold_of_a_full_object() -> Outcome {
    let sidecar = with_full_object().await?;
    let mut grpc = RawGrpc::connect(&sidecar).await?;
    let mut stuck = Vec::new();
    for _ in 0..85 {
        let call = grpc.call(Rpc::WatchGameServer, framed(&[]).into()).await?;
        let port = sidecar.ports.http;
        stuck.push((call, open(port, WATCH, 200).await?, open(port, WEB_SOCKET, 101).await?));
    }
    for count in 0..60 {
        sidecar.rest.patch("/v1beta1/counters/rooms", json!({"count": count % 2})).await?;
    }
    assert_served_within(&sidecar, 48).await
}

#[tokio::test]
async fn a_websocket_message_may_take_64_kib() -> Outcome {
    let sidecar = local().start().await?;
    let socket = open(sidecar.ports.http, WEB_SOCKET, 101).await?;
    let mut socket = WebSocketStream::from_raw_socket(socket, Role::Client, None).await;
    in_time("the object", socket.next()).await?;
    socket.send(Message::text("x".repeat(64 * KIB))).await?;
    socket.send(Message::Ping("".into())).await?;
    assert!(in_time("a pong", socket.next()).await?.unwrap()?.is_pong());

    // Only the head of a masked text frame of 65,537 bytes.
    socket.get_mut().write_all(&[0x81, 0xFF, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0]).await?;
    let close = in_time("the close", socket.next()).await?.unwrap()?;
    assert!(close.is_close() && close.to_text()?.contains("too long: 65537 > 65536"), "{close:?}");
    assert_served_within(&sidecar, 8).await
}

#[tokio::test]
async fn a_websocket_that_pings_and_never_reads_is_no_longer_read() -> Outcome {
    let sidecar = local().start().await?;
    let mut socket = open(sidecar.ports.http, WEB_SOCKET, 101).await?;
    let pings = [&[0x89, 0x80 | 125, 0, 0, 0, 0][..], &[0; 125]].concat().repeat(MIB / 131);
    // Far more than the sockets hold, unless a write makes no progress.
    for _ in 0..64 {
        match tokio::time::timeout(Duration::from_secs(1), socket.write_all(&pings)).await {
            Ok(written) => written?,
            Err(_) => break,
        }
    }
    assert_served_within(&sidecar, 8).await
}
