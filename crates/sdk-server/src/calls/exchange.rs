//! One request for one reply, on either port.

use bytes::Bytes;
use outrigger_gameserver::Refusal;
use outrigger_proto::Rpc;

use super::Payload;
use crate::net::Room;
use crate::sidecar::Sidecar;

/// Does all its waiting before `decode`, while the request is still compact and within its budget.
pub async fn exchange(
    sidecar: &Sidecar,
    rpc: Rpc,
    decode: impl FnOnce() -> Result<Payload, Refusal>,
) -> Result<Bytes, Refusal> {
    let admit = async {
        sidecar.started().await?;
        let room = if has_long_reply(rpc) { Room::for_reply().await? } else { Room::default() };
        Ok((room, decode()?))
    };
    let (room, payload) = admit.await.inspect_err(|refusal| sidecar.count(rpc, Some(refusal)))?;
    Ok(room.fill(sidecar.call(rpc, payload).await?))
}

fn has_long_reply(rpc: Rpc) -> bool {
    use Rpc::*;
    matches!(
        rpc,
        GetGameServer | GetList | UpdateList | AddListValue | RemoveListValue | GetConnectedPlayers
    )
}
