//! How large the GameServer may grow. The `cluster` tests show that it then fits in etcd.

use serde_json::{Map, Value, json};

use crate::{KIB, LIST, MIB, Outcome, assert_refused, assert_served_within, local};

const METADATA: &str = "/outrigger/v1/metadata";

#[tokio::test]
async fn text_may_take_1_mib_as_json() -> Outcome {
    let sidecar = local().start().await?;
    let set = async |value: String| {
        sidecar.rest.send("PATCH", LIST, &json!({"values": [value]}).to_string()).await
    };
    // The built-in object has one label and one annotation, and each string takes 3 bytes more.
    let room = MIB - "islocal true annotation true".replace(' ', "").len() - 5 * 3;
    for (symbol, size) in [("x", 1), ("é", 2), ("\"", 2), ("<", 6), ("\u{1}", 6), ("\u{2028}", 6)]
    {
        let longest = symbol.repeat(room / size) + &"x".repeat(room % size);
        assert_eq!(set(longest.clone()).await?.status, 200, "{symbol:?}");
        let cause = "would take 1048577 bytes as JSON, and the limit is 1048576";
        assert_refused(&set(longest + "x").await?, 400, cause);
    }
    assert_served_within(&sidecar, 32).await
}

#[tokio::test]
async fn annotations_may_take_256_kib() -> Outcome {
    let sidecar = local().start().await?;
    let set = async |length: usize| {
        let body = json!({"key": "k", "value": "x".repeat(length)}).to_string();
        sidecar.rest.send("PUT", "/metadata/annotation", &body).await
    };
    assert_eq!(set(256 * KIB - 200).await?.status, 200);
    assert_refused(&set(256 * KIB - 100).await?, 400, "Kubernetes allows 256 KiB");
    assert_served_within(&sidecar, 8).await
}

#[tokio::test]
async fn there_may_be_20_000_labels_and_annotations() -> Outcome {
    let sidecar = local().start().await?;
    let update = async |body: Value| sidecar.rest.send("PATCH", METADATA, &body.to_string()).await;
    let labels: Map<_, _> = (2..20_000).map(|key| (key.to_string(), json!(""))).collect();
    assert_eq!(update(json!({"set_labels": labels})).await?.status, 200);
    let cause = "there would be 20001 labels and annotations, and the limit is 20000";
    assert_refused(&update(json!({"set_annotations": {"new": ""}})).await?, 400, cause);
    let swap = json!({"set_annotations": {"new": ""}, "delete_labels": ["2"]});
    assert_eq!(update(swap).await?.status, 200);
    assert_served_within(&sidecar, 32).await
}

#[tokio::test]
async fn there_may_be_20_000_keys_waiting_to_be_stored() -> Outcome {
    let sidecar = local().start().await?;
    let delete = async |count: usize| {
        let keys: Vec<_> = (0..count).map(|key| key.to_string()).collect();
        sidecar.rest.send("PATCH", METADATA, &json!({"delete_labels": keys}).to_string()).await
    };
    assert_eq!(delete(20_000).await?.status, 200);
    assert_refused(&delete(20_001).await?, 503, "too many keys are waiting to be stored");
    assert_served_within(&sidecar, 32).await
}
