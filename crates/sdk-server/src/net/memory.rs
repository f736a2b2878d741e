//! The memory that all requests and replies on their way may take together.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http_body_util::BodyExt;
use outrigger_gameserver::Refusal;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

/// The limit of a REST body and of a gRPC message, which is gRPC's own default.
pub const MAX_MESSAGE: usize = 4 << 20;
/// How long a request may take to arrive, or wait for room for its reply.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// A message this small takes no room, so large ones never crowd out Ready or Shutdown.
pub const SMALL: usize = 1 << 10;
/// More than the whole object can take in etcd.
const LARGEST_REPLY: u32 = 2 << 20;

/// One permit is one byte.
static REQUESTS: Semaphore = Semaphore::const_new(16 << 20);
static REPLIES: Semaphore = Semaphore::const_new(16 << 20);

const TOO_SLOW: Refusal = Refusal::Unavailable("the request did not arrive within 10 s");
const TOO_MANY_REQUESTS: Refusal = Refusal::Unavailable("16 MiB of requests are being received");
const TOO_MANY_REPLIES: Refusal = Refusal::Unavailable("16 MiB of replies are waiting to be read");

/// A share of one of the budgets, given back when dropped.
#[derive(Default)]
pub struct Room(Option<SemaphorePermit<'static>>);

impl Room {
    /// Taken before the call is made, since a write cannot be refused once it has a reply.
    pub async fn for_reply() -> Result<Self, Refusal> {
        let permit = timeout(PATIENCE, REPLIES.acquire_many(LARGEST_REPLY)).await;
        permit.ok().and_then(Result::ok).map(|permit| Self(Some(permit))).ok_or(TOO_MANY_REPLIES)
    }

    fn grow_to(&mut self, size: usize) -> Option<()> {
        if size > SMALL {
            let held = self.0.as_ref().map_or(0, SemaphorePermit::num_permits);
            let mut permit = REQUESTS.try_acquire_many((size - held).try_into().ok()?).ok()?;
            self.0.take().into_iter().for_each(|held| permit.merge(held));
            self.0 = Some(permit);
        }
        Some(())
    }

    /// The same bytes, which now keep as much room as they fill until their last copy is dropped.
    pub fn fill(self, bytes: Bytes) -> Bytes {
        match self.0.filter(|_| bytes.len() > SMALL) {
            Some(mut permit) => {
                let _permit = permit.split(bytes.len()).unwrap_or(permit);
                Bytes::from_owner(Filled { bytes, _permit })
            }
            None => bytes,
        }
    }
}

struct Filled {
    bytes: Bytes,
    _permit: SemaphorePermit<'static>,
}

impl AsRef<[u8]> for Filled {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Reads a whole body. `check` sees each chunk first, and must refuse a body that is too long.
pub async fn receive(
    body: &mut Body,
    mut check: impl FnMut(&[u8]) -> Result<(), Refusal>,
) -> Result<Bytes, Refusal> {
    let (mut bytes, mut room) = (Vec::new(), Room::default());
    let read = async {
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|cause| {
                Refusal::InvalidArgument(format!("cannot read the request: {cause}"))
            })?;
            let chunk = frame.into_data().unwrap_or_default();
            check(&chunk)?;
            room.grow_to(bytes.len() + chunk.len()).ok_or(TOO_MANY_REQUESTS)?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(())
    };
    timeout(PATIENCE, read).await.unwrap_or(Err(TOO_SLOW))?;
    Ok(room.fill(bytes.into()))
}
