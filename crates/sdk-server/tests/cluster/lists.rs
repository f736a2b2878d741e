//! Lists: what is acknowledged is what is stored, in order.

use std::collections::BTreeSet;

use anyhow::Result;
use futures_util::future::join_all;
use outrigger_proto::beta::AddListValueRequest;
use outrigger_testbed::Link;
use serde_json::{Value, json};
use tonic::Code;

use crate::pod::{PLAYERS, Pod};

const LIST: &str = "/status/lists/players";
const ROUTE: &str = "/v1beta1/lists/players";

fn players(capacity: i64, values: &[&str]) -> Value {
    json!({"status": {"lists": {"players": {"capacity": capacity, "values": values}}}})
}

async fn an_add_and_a_new_capacity_are_both_stored(link: Link) -> Result<()> {
    let pod = Pod::start(players(2, &["ada"])).await?;
    pod.relay.set(link);
    pod.add("bo").await?;
    pod.update_players(json!({"capacity": 3})).await?;
    pod.add("cy").await?;
    pod.remove("ada").await?;
    pod.add("ada").await?;
    pod.relay.set(Link::Healthy);
    pod.flush().await?;
    assert_eq!(
        pod.server.field(LIST).await?,
        json!({"capacity": 3, "values": ["bo", "cy", "ada"]})
    );
    assert!(pod.server.namespace.audit()?.iter().all(|request| request.status != 403));
    Ok(())
}

cases!(an_add_and_a_new_capacity_are_both_stored {
    as_they_come: Link::Healthy,
    in_one_patch: Link::Cut,
});

#[tokio::test]
async fn of_30_parallel_adds_during_a_patch_the_5_acknowledged_are_the_5_stored() -> Result<()> {
    let pod = Pod::start(players(5, &[])).await?;
    let grpc = pod.sidecar.grpc().await?;
    let add = async |number: u32| {
        let value = format!("player-{number}");
        let request = AddListValueRequest { name: "players".into(), value: value.clone() };
        grpc.beta.clone().add_list_value(request).await.map(|_| value).map_err(|e| e.code())
    };
    let trap = pod.relay.trap_patch();
    let mut outcomes = vec![add(0).await];
    let patch = trap.caught().await?;
    // The patch, which holds the first of them, is stored while the rest arrive.
    let (rest, status) = tokio::join!(join_all((1..30).map(add)), patch.release());
    assert_eq!(status?, 200);
    outcomes.extend(rest);

    let acknowledged: BTreeSet<_> = outcomes.iter().flatten().cloned().collect();
    assert_eq!(acknowledged.len(), 5);
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Err(Code::OutOfRange)).count(), 25);
    pod.flush().await?;
    let stored: BTreeSet<String> = serde_json::from_value(pod.server.field(PLAYERS).await?)?;
    assert_eq!(stored, acknowledged);
    Ok(())
}

#[tokio::test]
async fn changes_to_values_that_are_in_flight_are_judged_and_stored_in_order() -> Result<()> {
    let pod = Pod::start(players(2, &["ada"])).await?;
    let trap = pod.relay.trap_patch();
    pod.add("bo").await?;
    let patch = trap.caught().await?;
    let add = format!("{ROUTE}:addValue");
    assert_eq!(pod.refusal("POST", &add, json!({"value": "cy"})).await?, Code::OutOfRange);
    pod.remove("ada").await?;
    assert_eq!(pod.refusal("POST", &add, json!({"value": "bo"})).await?, Code::AlreadyExists);
    pod.remove("bo").await?;
    assert_eq!(pod.add("cy").await?["values"], json!(["cy"]));
    patch.release().await?;
    pod.flush().await?;
    assert_eq!(pod.server.field(PLAYERS).await?, json!(["cy"]));
    Ok(())
}

async fn merged_with_an_allocators_values(
    (theirs, values, clamped): (Value, Value, bool),
) -> Result<()> {
    let pod = Pod::start(players(4, &["old", "kept"])).await?;
    pod.relay.set(Link::Cut);
    pod.remove("old").await?;
    pod.add("ada").await?;
    pod.add("bo").await?;
    pod.server.allocate(theirs).await?;
    pod.relay.set(Link::Healthy);
    if clamped {
        pod.lost_one("clamped").await?;
    }
    pod.flush().await?;
    assert_eq!(pod.server.field(PLAYERS).await?, values);
    assert_eq!(pod.sidecar.rest.get(ROUTE).await?["values"], values);
    Ok(())
}

cases!(merged_with_an_allocators_values {
    appended: (players(4, &["old", "kept", "x"]), json!(["kept", "x", "ada", "bo"]), false),
    the_same_changes: (players(4, &["kept", "bo"]), json!(["kept", "bo", "ada"]), false),
    filled_up: (players(4, &["old", "kept", "x", "y"]), json!(["kept", "x", "y", "ada"]), true),
});

#[tokio::test]
async fn lowering_the_capacity_truncates_and_zero_is_stored_as_zero() -> Result<()> {
    let pod = Pod::start(players(3, &["ada", "bo", "cy"])).await?;
    pod.update_players(json!({"capacity": 2})).await?;
    pod.server.stored(LIST, json!({"capacity": 2, "values": ["ada", "bo"]})).await?;
    pod.update_players(json!({"capacity": 0})).await?;
    pod.server.stored(LIST, json!({"capacity": 0, "values": []})).await?;
    let add = pod.refusal("POST", &format!("{ROUTE}:addValue"), json!({"value": "ada"})).await?;
    assert_eq!(add, Code::OutOfRange);
    pod.flush().await
}

#[tokio::test]
async fn a_list_may_grow_to_1000_whatever_other_lists_hold() -> Result<()> {
    let mut object = players(2, &[]);
    object["status"]["lists"]["bans"] = json!({"capacity": 1});
    let pod = Pod::start(object).await?;
    assert_eq!(pod.refusal("PATCH", ROUTE, json!({"capacity": 1001})).await?, Code::OutOfRange);
    let values: Vec<_> = (0..1000).map(|number| format!("player-{number}")).collect();
    let full = json!({"capacity": 1000, "values": values});
    pod.update_players(full.clone()).await?;
    pod.server.stored(LIST, full).await.map(drop)
}

#[tokio::test]
async fn a_capacity_past_the_clusters_real_limit_is_dropped_and_blocks_nothing() -> Result<()> {
    let pod = Pod::start_with(players(2, &[]), &["--max-list-items=2000"]).await?;
    pod.update_players(json!({"capacity": 2000})).await?;
    pod.lost_one("refused").await?;
    pod.add("ada").await?;
    pod.server.stored(LIST, json!({"capacity": 2, "values": ["ada"]})).await.map(drop)
}
