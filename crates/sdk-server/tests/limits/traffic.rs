//! Many requests and replies at once.

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::{select_all, try_join_all};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use outrigger_proto::{Rpc, beta};
use outrigger_testbed::raw::{read_until, send};
use outrigger_testbed::{Sidecar, eventually};
use prost::Message;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tonic::Code;

use crate::raw_grpc::{RawGrpc, framed, unfinished};
use crate::{LIST, MIB, Outcome};
use crate::{assert_refused, assert_served_within, assert_status, local, with_full_object};

const FULL: &str = "16 MiB of requests are being received";

async fn send_all_but_a_byte(sidecar: &Sidecar, length: usize) -> anyhow::Result<TcpStream> {
    let head = format!("POST /ready HTTP/1.1\r\ncontent-length: {length}\r\n\r\n");
    send(sidecar.ports.http, head + &" ".repeat(length - 1)).await
}

#[tokio::test]
async fn requests_being_received_may_take_16_mib() -> Outcome {
    let sidecar = local().start().await?;
    let begin = |count| try_join_all((0..count).map(|_| send_all_but_a_byte(&sidecar, 4 * MIB)));
    for mut socket in begin(4).await? {
        socket.write_all(b" ").await?;
        read_until(&mut socket, "200 OK").await?;
    }

    let mut sockets = begin(24).await?;
    let refusals = sockets.iter_mut().map(|socket| read_until(socket, FULL));
    let refusals = refusals.collect::<FuturesUnordered<_>>().take(20);
    refusals.try_collect::<Vec<_>>().await?;
    // A small call needs no room.
    sidecar.rest.post("/allocate", json!({})).await?;
    drop(sockets);

    let mut grpc = RawGrpc::connect(&sidecar).await?;
    let start = Bytes::from(framed(&vec![0; 4 * MIB])).slice(..4 * MIB);
    let calls = (0..5).map(|_| grpc.call(Rpc::Ready, unfinished(start.clone())).boxed());
    assert_status(select_all(calls).await.0, Code::Unavailable, FULL);
    assert_served_within(&sidecar, 64).await
}

#[tokio::test]
async fn a_burst_of_long_replies_takes_turns() -> Outcome {
    let sidecar = with_full_object().await?;
    let grpc = sidecar.grpc().await?;
    let get = async |_| {
        grpc.beta.clone().get_list(beta::GetListRequest { name: "players".into() }).await.map(drop)
    };
    try_join_all((0..100).map(get)).await?;
    assert_served_within(&sidecar, 40).await
}

/// Both limits take 10 s to reach, so they share a test.
#[tokio::test]
async fn unread_replies_and_unfinished_requests_get_10_s_and_quiet_streams_forever() -> Outcome {
    const TOO_SLOW: &str = "the request did not arrive within 10 s";
    let sidecar = with_full_object().await?;
    let mut grpc = RawGrpc::connect(&sidecar).await?;
    let mut quiet = sidecar.grpc().await?;
    let mut watch = quiet.sdk.watch_game_server(outrigger_proto::sdk::Empty {}).await?.into_inner();
    watch.message().await?;
    let mut grpc_pings = grpc.call(Rpc::Health, unfinished(framed(&[]))).boxed();
    let pings = "POST /health HTTP/1.1\r\ncontent-length: 4\r\n\r\n{}";
    let mut rest_pings = send(sidecar.ports.http, pings).await?;

    let mut half_sent = send_all_but_a_byte(&sidecar, 2).await?;
    let half_sent_grpc = grpc.call(Rpc::Ready, unfinished(vec![0; 4]));
    let name = framed(&beta::GetListRequest { name: "players".into() }.encode_to_vec());
    let mut unread = Vec::new();
    for _ in 0..15 {
        unread.push(grpc.call(Rpc::GetList, name.clone().into()).await?);
    }
    let waiting: Vec<_> = (0..200).map(|_| grpc.call(Rpc::GetList, name.clone().into())).collect();
    sidecar.rest.post("/allocate", json!({})).await?;
    let add =
        sidecar.rest.send("POST", "/v1beta1/lists/players:addValue", r#"{"value":"a"}"#).await?;
    assert_refused(&add, 503, "16 MiB of replies are waiting to be read");
    for reply in waiting {
        assert_status(reply.await, Code::Unavailable, "16 MiB of replies");
    }
    read_until(&mut half_sent, TOO_SLOW).await?;
    assert_status(half_sent_grpc.await, Code::Unavailable, TOO_SLOW);

    drop(unread);
    assert_eq!(sidecar.rest.get(LIST).await?["values"].as_array().unwrap().len(), 1);
    assert_eq!(watch.message().await?.unwrap().status.unwrap().state, "Allocated");
    assert!((&mut grpc_pings).now_or_never().is_none(), "the Health call has ended");
    rest_pings.write_all(b"{}").await?;
    read_until(&mut rest_pings, "200 OK").await?;
    assert_served_within(&sidecar, 40).await
}

#[tokio::test]
async fn there_may_be_10_000_grpc_calls_in_progress() -> Outcome {
    let sidecar = local().start().await?;
    let (mut first, mut second) =
        (RawGrpc::connect(&sidecar).await?, RawGrpc::connect(&sidecar).await?);
    let mut open: Vec<_> = (1..10_000).map(|_| first.call(Rpc::Health, unfinished(""))).collect();
    // A connection's calls begin in order.
    first.call(Rpc::Ready, framed(&[]).into()).await?;
    open.push(first.call(Rpc::Health, unfinished("")));
    let refused = eventually(async || {
        let reply = second.call(Rpc::Ready, framed(&[]).into()).await;
        anyhow::ensure!(reply.is_err(), "there is still room");
        Ok(reply)
    });
    assert_status(refused.await?, Code::Unavailable, "10000 gRPC calls are in progress");
    assert_served_within(&sidecar, 32).await
}

#[tokio::test]
async fn there_may_be_16_reflection_calls() -> Outcome {
    let sidecar = local().start().await?;
    let mut grpc = RawGrpc::connect(&sidecar).await?;
    let path = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    let mut open = Vec::new();
    for _ in 0..16 {
        open.push(grpc.post(path, "identity", unfinished("")).await?);
    }
    let reply = grpc.post(path, "identity", Body::empty()).await;
    assert_status(reply, Code::Unavailable, "16 reflection calls are in progress");
    assert_served_within(&sidecar, 16).await
}
