//! What local mode adds must not reach a cluster.

use anyhow::Result;
use serde_json::json;

use crate::pod::Pod;

#[tokio::test]
async fn they_do_not_exist_in_a_cluster() -> Result<()> {
    let pod = Pod::start(json!({})).await?;
    let port = &pod.sidecar.rest;
    for path in ["/console", "/outrigger/v1/local/status", "/outrigger/v1/local/events"] {
        assert_eq!(port.send("GET", path, "").await?.status, 404, "{path}");
    }
    for action in ["allocate", "metadata", "delete", "reset"] {
        let path = format!("/outrigger/v1/local/{action}");
        assert_eq!(port.send("POST", &path, "{}").await?.status, 404, "{path}");
    }
    Ok(())
}
