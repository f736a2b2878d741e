//! Connections that are idle, half sent or too many, and running out of file descriptors.

use futures_util::future::try_join_all;
use outrigger_proto::sdk::Empty;
use outrigger_testbed::raw::{WATCH, open, read_to_close, read_until, send};
use outrigger_testbed::{Rest, Sidecar, eventually};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::{KIB, Outcome, assert_served_within, local};

const READY: &str = "POST /ready HTTP/1.1\r\n\r\n";
/// A call that stays in progress. The interim reply shows that it has begun.
const PINGS: &str = "POST /health HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n";

/// An HTTP/2 client's preface and settings, up to the sidecar's acknowledgement.
async fn open_channel(sidecar: &Sidecar) -> anyhow::Result<TcpStream> {
    let preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
    let mut socket = send(sidecar.ports.grpc, preface).await?;
    read_until(&mut socket, "\0\0\0\x04\x01\0\0\0\0").await?;
    Ok(socket)
}

#[tokio::test]
async fn a_rest_port_with_512_connections_in_use_refuses_the_next() -> Outcome {
    let sidecar = local().start().await?;
    let port = sidecar.ports.http;
    let mut busy = try_join_all((0..512).map(|_| open(port, PINGS, 100))).await?;
    let cause = format!("port {port} is at its limit of 512 connections");
    read_until(&mut open(port, READY, 503).await?, &cause).await?;
    sidecar.process.printed(&cause).await?;
    for socket in &mut busy {
        socket.write_all(b"{}").await?;
        read_until(socket, "200 OK").await?;
    }
    assert_served_within(&sidecar, 24).await
}

#[tokio::test]
async fn on_a_full_rest_port_the_longest_idle_connection_makes_room() -> Outcome {
    let sidecar = local().start().await?;
    let port = sidecar.ports.http;
    let (mut watch, mut pings) = (open(port, WATCH, 200).await?, open(port, PINGS, 100).await?);
    let mut idle = open(port, READY, 200).await?;
    let half_a_head = format!("GET /gameserver HTTP/1.1\r\npad: {}", "x".repeat(60 * KIB));
    let mut half_sent = Vec::new();
    for _ in 0..800 {
        half_sent.push(send(port, &half_a_head).await?);
    }
    sidecar.rest.post("/allocate", json!({})).await?;

    assert_eq!(read_to_close(&mut idle).await?, "{}");
    assert_eq!(read_to_close(&mut half_sent[0]).await?, "");
    half_sent[799].write_all(b"\r\n\r\n").await?;
    read_until(&mut half_sent[799], "200 OK").await?;
    read_until(&mut watch, "Allocated").await?;
    pings.write_all(b"{}").await?;
    read_until(&mut pings, "200 OK").await?;
    assert_eq!(sidecar.process.output().matches("at its limit").count(), 1);
    assert_served_within(&sidecar, 64).await
}

#[tokio::test]
async fn a_burst_on_more_connections_than_the_limit_loses_no_call() -> Outcome {
    let sidecar = local().start().await?;
    let mut sockets = try_join_all((0..1000).map(|_| send(sidecar.ports.http, ""))).await?;
    sidecar.process.printed("at its limit of 512 connections").await?;
    for socket in &mut sockets {
        socket.write_all(READY.as_bytes()).await?;
    }
    for socket in &mut sockets {
        read_until(socket, "200 OK").await?;
    }
    assert_served_within(&sidecar, 24).await
}

#[tokio::test]
async fn a_full_grpc_port_closes_half_opened_connections_and_never_a_quiet_channel() -> Outcome {
    let sidecar = local().start().await?;
    let port = sidecar.ports.grpc;
    let mut quiet = Vec::new();
    for _ in 0..255 {
        quiet.push(open_channel(&sidecar).await?);
    }
    let mut half_opened = send(port, "PRI * HTTP/2.0").await?;
    let mut last = sidecar.grpc().await?;
    last.sdk.ready(Empty {}).await?;
    read_to_close(&mut half_opened).await?;

    let cause = format!("port {port} is at its limit of 256 connections");
    assert!(read_to_close(&mut send(port, "").await?).await?.ends_with(&cause));
    let refused = async { anyhow::Ok(sidecar.grpc().await?.sdk.ready(Empty {}).await?) };
    assert!(refused.await.is_err());
    for channel in &mut quiet {
        channel.write_all(b"\0\0\x08\x06\0\0\0\0\0any ping").await?;
        read_until(channel, "any ping").await?;
    }
    assert_served_within(&sidecar, 24).await
}

#[tokio::test]
async fn running_out_of_descriptors_ends_nothing() -> Outcome {
    let folder = tempfile::tempdir()?;
    let manifest = folder.path().join("gameserver.yaml");
    std::fs::write(&manifest, "kind: GameServer")?;
    let sidecar = local().arg("--file").arg(&manifest).start().await?;
    let ports = [sidecar.ports.grpc, sidecar.ports.http];
    let mut game = sidecar.grpc().await?;
    game.sdk.ready(Empty {}).await?;
    let pid = Pid::from_raw(sidecar.process.id().try_into()?);
    prlimit(pid, Resource::Nofile, Rlimit { current: Some(32), maximum: Some(32) })?;

    let mut busy = try_join_all((0..40).map(|_| send(sidecar.ports.http, PINGS))).await?;
    sidecar.process.printed("cannot read").await?;
    busy.push(send(sidecar.ports.grpc, "").await?);
    for port in ports {
        sidecar.process.printed(&format!("cannot accept a connection on port {port}")).await?;
    }
    game.sdk.allocate(Empty {}).await?;

    drop(busy);
    sidecar.grpc().await?.sdk.get_game_server(Empty {}).await?;
    std::fs::write(&manifest, "kind: GameServer\nmetadata: {name: edited}")?;
    eventually(async || {
        let object = sidecar.rest.get("/gameserver").await?;
        anyhow::ensure!(object["object_meta"]["name"] == "edited");
        Ok(())
    })
    .await?;
    // Idle connections give up their descriptors to a new one.
    let _idle = try_join_all((0..24).map(|_| send(sidecar.ports.http, ""))).await?;
    Rest::new(sidecar.ports.http).post("/ready", json!({})).await?;
    assert_eq!(sidecar.process.output().matches("cannot accept").count(), 2);
    Ok(())
}
