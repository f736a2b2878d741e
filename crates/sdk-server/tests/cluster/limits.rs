//! The limits that need a cluster: what etcd takes, and the probe port.

use anyhow::Result;
use futures_util::future::try_join_all;
use outrigger_testbed::raw::{read_to_close, send};
use outrigger_testbed::{Link, eventually};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Map, json};
use tokio::sync::Mutex;
use tonic::Code;

use crate::pod::{NO_TIMED_BATCHES, PLAYERS, Pod};

/// A patch of 1 MiB keeps the API server busy for a while, and other tests share it.
static LARGE_OBJECT: Mutex<()> = Mutex::const_new(());

cases!(the_most_text_that_is_accepted_fits_in_etcd { plain: "x", escaped: "<&>\"\u{1}\u{2028}" });

async fn the_most_text_that_is_accepted_fits_in_etcd(symbols: &str) -> Result<()> {
    let _turn = LARGE_OBJECT.lock().await;
    let pod = Pod::start_with(json!({}), &[NO_TIMED_BATCHES]).await?;
    // Halving the length fills the object to within a few bytes of the limit.
    let mut accepted = Vec::new();
    for power in (0..20).rev() {
        let value = symbols.repeat((1 << power) / symbols.len() + 1);
        if pod.add(&value).await.is_ok() {
            accepted.push(value);
        }
    }
    let more = json!({"value": "one more value that takes some room"});
    assert_eq!(
        pod.refusal("POST", "/v1beta1/lists/players:addValue", more).await?,
        Code::InvalidArgument
    );
    pod.flush().await?;
    assert!(pod.server.field(PLAYERS).await? == json!(accepted));

    // Others still have room.
    let theirs = json!({"metadata": {"annotations": {"theirs": "x".repeat(200 << 10)}}});
    pod.server.patch(theirs).await.map(drop)
}

#[tokio::test]
async fn the_most_keys_that_are_accepted_fit_in_etcd() -> Result<()> {
    let _turn = LARGE_OBJECT.lock().await;
    let pod = Pod::start(json!({})).await?;
    // The GameServer has four keys of its own, and each of these takes 52 bytes of the 1 MiB.
    let labels: Map<_, _> =
        (4..20_000).map(|key| (format!("{key:05}"), json!("x".repeat(26)))).collect();
    pod.sidecar.rest.patch("/outrigger/v1/metadata", json!({"set_labels": labels})).await?;
    pod.flush().await?;
    let stored = pod.server.field("/metadata/labels").await?;
    assert_eq!(stored.as_object().map(Map::len), Some(19_999));
    Ok(())
}

#[tokio::test]
async fn a_value_that_a_large_object_has_no_room_for_is_reported_and_blocks_nothing() -> Result<()>
{
    let _turn = LARGE_OBJECT.lock().await;
    let pod = Pod::start(json!({"spec": {"container": "x".repeat(900 << 10)}})).await?;
    pod.add(&"x".repeat(900 << 10)).await?;
    pod.lost_one("refused").await?;
    pod.add("ada").await?;
    pod.flush().await?;
    assert!(pod.server.field(PLAYERS).await? == json!(["ada"]));
    Ok(())
}

#[tokio::test]
async fn nobody_stays_on_the_probe_port_or_keeps_the_kubelet_out() -> Result<()> {
    let pod = Pod::start(json!({})).await?;
    let port = pod.sidecar.ports.health;
    for (length, status) in [(16 << 10, "HTTP/1.1 200"), ((16 << 10) + 1, "HTTP/1.1 431")] {
        let start = "GET /healthz HTTP/1.1\r\npad: ";
        let head = format!("{start}{}\r\n\r\n", "x".repeat(length - start.len() - 4));
        assert!(read_to_close(&mut send(port, &head).await?).await?.starts_with(status));
    }

    let mut half_sent = try_join_all((0..200).map(|_| send(port, "GET /healthz HT"))).await?;
    assert_eq!(pod.sidecar.probe.send("GET", "/healthz", "").await?.status, 200);
    pod.sidecar.process.printed(&format!("port {port} is at its limit of 64 connections")).await?;
    let open_files = std::fs::read_dir(format!("/proc/{}/fd", pod.sidecar.process.id()))?.count();
    assert!(open_files < 64 + 20, "{open_files} open files");
    try_join_all(half_sent.iter_mut().map(read_to_close)).await.map(drop)
}

#[tokio::test]
async fn with_no_descriptors_left_writes_and_probes_wait_and_nothing_is_lost() -> Result<()> {
    let pod = Pod::start(json!({})).await?;
    let (sidecar, port) = (&pod.sidecar, pod.sidecar.ports.health);
    let pid = Pid::from_raw(sidecar.process.id().try_into()?);
    let usual = rustix::process::getrlimit(Resource::Nofile);
    prlimit(pid, Resource::Nofile, Rlimit { current: Some(3), ..usual })?;
    let mut probe = send(port, "GET /healthz HTTP/1.1\r\n\r\n").await?;
    sidecar.process.printed(&format!("cannot accept a connection on port {port}")).await?;
    // The connections to the API server break, and no new one can be opened.
    pod.relay.set(Link::Cut);
    pod.add("ada").await?;
    pod.relay.set(Link::Healthy);
    eventually(async || {
        let mut logs = sidecar.logs().into_iter().map(|line| line.to_string());
        let failed = logs.any(|line| line.contains("(os error 24)") && !line.contains("accept"));
        anyhow::ensure!(failed, "no request has failed for want of a descriptor");
        Ok(())
    })
    .await?;

    prlimit(pid, Resource::Nofile, usual)?;
    assert!(read_to_close(&mut probe).await?.starts_with("HTTP/1.1 200"));
    pod.flush().await?;
    pod.server.stored(PLAYERS, json!(["ada"])).await.map(drop)
}
