//! Every rule of the sidecar, as a state machine with no I/O.
//!
//! A [`Machine`] takes a call, a stored object, the outcome of a request or the time. It gives back
//! a reply, the next [`Request`] for the store, [`Notice`]s, and its next deadline.
//!
//! It promises that an acknowledged call is stored exactly once, or reported as a [`Loss`]. It
//! assumes that the store honours a patch's `resourceVersion`, and that nobody else writes the
//! [`WRITE_ID`] annotation.

mod backoff;
mod calls;
mod health;
mod local;
mod loss;
mod machine;
mod notice;
mod object;
mod policy;
mod refusal;
mod store;
mod termination;
mod time;

pub use backoff::Backoff;
pub use calls::{CounterUpdate, ListUpdate, MetadataUpdate};
pub use local::{Allocation, AllocationError, MetadataEdit};
pub use loss::{FlushPoint, FlushReport, Loss, LossReason};
pub use machine::Machine;
pub use notice::{Notice, Stats};
pub use object::{
    Address, Counter, GameServer, Health, LAST_ALLOCATED, List, Metadata, Players, Port,
    SDK_PREFIX, Spec, State, Status, WRITE_ID,
};
pub use policy::{Mode, Policy, ZeroCapacity};
pub use refusal::{Quoted, Refusal};
pub use store::{Outcome, Request, Revision, Ticket, is_later_version};
pub use time::Now;
