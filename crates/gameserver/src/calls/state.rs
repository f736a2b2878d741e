//! Ready, Allocate, Reserve and Shutdown, and the reserve timer.

use std::time::Duration;

use jiff::Timestamp;

use crate::store::Field;
use crate::{LAST_ALLOCATED, LossReason, Machine, Now, Refusal, State};

impl Machine {
    pub fn ready(&mut self) -> Result<(), Refusal> {
        self.call_state(State::RequestReady, None).map(drop)
    }

    pub fn allocate(&mut self, now: Now) -> Result<(), Refusal> {
        if self.call_state(State::Allocated, None)? {
            self.desired.metadata.annotations.insert(LAST_ALLOCATED.into(), now.wall.to_string());
            self.weight_bound = None;
            self.changes.touch(Field::Annotation(LAST_ALLOCATED.into()));
        }
        Ok(())
    }

    /// Zero or less means forever, as does a time beyond the calendar.
    pub fn reserve(&mut self, seconds: i64, now: Now) -> Result<(), Refusal> {
        // Agones stores whole seconds. Rounding up keeps a restarted sidecar from ending it early.
        let start = now.wall.as_second() + i64::from(now.wall.subsec_nanosecond() > 0);
        let end = start.checked_add(seconds).filter(|_| seconds > 0);
        let until = end.and_then(|end| Timestamp::from_second(end).ok());
        if self.call_state(State::Reserved, until)? && until.is_some() {
            self.reserve_ends =
                now.instant.checked_add(Duration::from_secs(seconds.unsigned_abs()));
        }
        Ok(())
    }

    pub fn shutdown(&mut self) -> Result<(), Refusal> {
        self.call_state(State::Shutdown, None)?;
        self.shutdown_called = true;
        Ok(())
    }

    /// Whether the state will change. A call in a final state succeeds all the same, because games
    /// written for Agones treat an error here as fatal.
    fn call_state(&mut self, state: State, until: Option<Timestamp>) -> Result<bool, Refusal> {
        if state == self.desired.status.state && self.why_state_is_final().is_some() {
            return Ok(false);
        }
        self.check_serving()?;
        self.state_called = true;
        if let Some(cause) = self.why_state_is_final() {
            self.lose(&Field::State, LossReason::FinalState, format!("{state} came when {cause}"));
            return Ok(false);
        }
        self.change_state(state, until);
        Ok(true)
    }

    pub(crate) fn change_state(&mut self, state: State, reserved_until: Option<Timestamp>) {
        self.reserve_ends = None;
        self.desired.status.state = state;
        self.desired.status.reserved_until = reserved_until;
        self.changes.begin_call().touch(Field::State);
    }

    pub(crate) fn why_state_is_final(&self) -> Option<&'static str> {
        let removed = self.removed.then_some("the server is deleted");
        removed.or(self.policy.why_state_is_final(&self.desired))
    }

    pub(crate) fn end_reservation_if_due(&mut self, now: Now) {
        if self.reserve_ends.is_some_and(|end| now.instant >= end) {
            self.change_state(State::RequestReady, None);
        }
    }

    /// Sets the timer by the stored object, for a reservation that this process did not make.
    pub(crate) fn resume_stored_reservation(&mut self, now: Now) {
        let status = &self.stored.status;
        let reserved = status.state == State::Reserved && self.why_state_is_final().is_none();
        let until = status.reserved_until.filter(|_| reserved);
        self.reserve_ends = until.and_then(|until| now.instant_of(until));
    }
}
