use futures_util::{SinkExt, StreamExt};
use outrigger_testbed::raw::read_until;
use outrigger_testbed::{Sidecar, in_time};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role};

use crate::{Outcome, local};

type WebSocket = tokio_tungstenite::WebSocketStream<TcpStream>;

async fn open(sidecar: &Sidecar, headers: &str) -> anyhow::Result<(TcpStream, String)> {
    let mut socket = TcpStream::connect(("127.0.0.1", sidecar.ports.http)).await?;
    socket
        .write_all(format!("GET /watch/gameserver HTTP/1.1\r\nHost: x\r\n{headers}\r\n").as_bytes())
        .await?;
    let head = read_until(&mut socket, "\r\n\r\n").await?;
    Ok((socket, head))
}

/// With the foreign origin of a web page and the empty subprotocol of Unreal.
async fn open_websocket(sidecar: &Sidecar) -> anyhow::Result<WebSocket> {
    let headers = "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n\
        Sec-WebSocket-Version: 13\r\n\
        Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nOrigin: http://example.test\r\n\
        Sec-WebSocket-Protocol: \r\n";
    let (socket, head) = open(sidecar, headers).await?;
    assert!(head.starts_with("HTTP/1.1 101"), "{head}");
    Ok(WebSocket::from_raw_socket(socket, Role::Client, None).await)
}

async fn next_message(socket: &mut WebSocket) -> anyhow::Result<Message> {
    Ok(in_time("a frame", socket.next()).await?.unwrap()?)
}

async fn next_event(socket: &mut WebSocket) -> anyhow::Result<Value> {
    let message = next_message(socket).await?;
    assert!(message.is_text(), "{message:?}");
    Ok(serde_json::from_str::<Value>(message.to_text()?)?["result"].take())
}

async fn next_chunk(socket: &mut TcpStream) -> anyhow::Result<Value> {
    let size = usize::from_str_radix(read_until(socket, "\r\n").await?.trim(), 16)?;
    let chunk = read_until(socket, "}\n\r\n").await?;
    assert_eq!(chunk.len(), size + 2, "a chunk must hold exactly one event");
    Ok(serde_json::from_str::<Value>(&chunk)?["result"].take())
}

#[tokio::test]
async fn the_http_watch_sends_each_change_as_one_chunk() -> Outcome {
    let sidecar = local().start().await?;
    let (mut socket, head) = open(&sidecar, "").await?;
    assert!(head.starts_with("HTTP/1.1 200") && head.contains("chunked"), "{head}");
    assert_eq!(next_chunk(&mut socket).await?, sidecar.rest.get("/gameserver").await?);

    let long = "é".repeat(20_000);
    sidecar.rest.put("/metadata/annotation", json!({"key": "long", "value": long})).await?;
    sidecar.rest.patch("/v1beta1/counters/rooms", json!({"countDiff": 1})).await?;
    sidecar.rest.post("/v1beta1/lists/players:addValue", json!({"value": "new"})).await?;
    assert_eq!(
        next_chunk(&mut socket).await?["object_meta"]["annotations"]["agones.dev/sdk-long"],
        long
    );
    assert_eq!(next_chunk(&mut socket).await?["status"]["counters"]["rooms"]["count"], "2");
    assert_eq!(next_chunk(&mut socket).await?["status"]["lists"]["players"]["values"][3], "new");
    Ok(())
}

#[tokio::test]
async fn the_websocket_sends_changes_answers_pings_and_echoes_close() -> Outcome {
    let sidecar = local().start().await?;
    let mut socket = open_websocket(&sidecar).await?;
    assert_eq!(next_event(&mut socket).await?["status"]["state"], "Ready");
    sidecar.rest.post("/reserve", json!({"seconds": 1})).await?;
    assert_eq!(next_event(&mut socket).await?["status"]["state"], "Reserved");
    assert_eq!(next_event(&mut socket).await?["status"]["state"], "Ready");

    socket.send(Message::text("ignored")).await?;
    socket.send(Message::Ping("there?".into())).await?;
    assert_eq!(next_message(&mut socket).await?, Message::Pong("there?".into()));
    let close = Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "bye".into() }));
    socket.send(close.clone()).await?;
    assert_eq!(next_message(&mut socket).await?, close);
    Ok(())
}

#[tokio::test]
async fn a_large_event_is_one_unfragmented_frame() -> Outcome {
    use tokio::io::AsyncReadExt;

    let sidecar = local().start().await?;
    sidecar
        .rest
        .put("/metadata/annotation", json!({"key": "k", "value": "x".repeat(200_000)}))
        .await?;
    let mut socket = open_websocket(&sidecar).await?;
    let socket = socket.get_mut();
    let (final_text, long_length) = (0x81, 127);
    assert_eq!(
        in_time("a frame", socket.read_u16()).await??.to_be_bytes(),
        [final_text, long_length]
    );
    assert!(socket.read_u64().await? > 200_000);
    Ok(())
}

#[cfg(unix)]
#[tokio::test]
async fn every_kind_of_stream_ends_cleanly_at_the_exit() -> Outcome {
    let mut sidecar = local().start().await?;
    let (mut chunked, _) = open(&sidecar, "").await?;
    let mut websocket = open_websocket(&sidecar).await?;
    let mut grpc =
        sidecar.grpc().await?.sdk.watch_game_server(outrigger_proto::sdk::Empty {}).await?;
    next_chunk(&mut chunked).await?;
    next_event(&mut websocket).await?;
    grpc.get_mut().message().await?;

    assert_eq!(sidecar.terminate().await?, Some(0));
    assert_eq!(read_until(&mut chunked, "\r\n\r\n").await?, "0\r\n\r\n");
    assert!(next_message(&mut websocket).await?.is_close());
    assert_eq!(grpc.get_mut().message().await?, None);
    Ok(())
}
