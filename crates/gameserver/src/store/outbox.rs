//! When to send what, and what to make of the outcome.

use std::time::{Duration, Instant};

use super::batch::Batch;
use super::search::Search;
use crate::{Backoff, Machine, Notice, Now, Outcome, Request, Ticket};

/// After this long without a reply the next attempt starts. A later reply still counts.
const REPLY_DEADLINE: Duration = Duration::from_secs(5);
/// With this many batches in doubt, the last is sent again instead of a new one.
const MAX_IN_DOUBT: usize = 4;

#[derive(Debug)]
pub(crate) struct Outbox {
    /// The batches built on the stored version that may have committed, or may yet.
    in_doubt: Vec<Sent>,
    awaited: Option<Attempt>,
    /// Whether the stored object is known to be out of date.
    stale: bool,
    /// Whether to skip the batch interval.
    pub hurry: bool,
    pub search: Option<Search>,
    last_batch_at: Option<Instant>,
    retry_at: Option<Instant>,
    backoff: Backoff,
    attempts: u64,
    batches: u64,
    writer: u64,
}

#[derive(Debug)]
struct Sent {
    batch: Batch,
    /// Its attempts that are not known to have failed.
    open_attempts: u64,
    refused: bool,
}

#[derive(Debug)]
struct Attempt {
    ticket: Ticket,
    started: Instant,
    /// A batch that changes nothing, and is settled if this read finds the same version.
    confirms: Option<Batch>,
}

impl Outbox {
    pub fn new(first_retry: Duration, seed: u64) -> Self {
        Self {
            in_doubt: Vec::new(),
            awaited: None,
            stale: false,
            hurry: false,
            search: None,
            last_batch_at: None,
            retry_at: None,
            backoff: Backoff::new(first_retry, seed),
            attempts: 0,
            batches: 0,
            writer: seed,
        }
    }

    pub fn next_write_id(&mut self) -> (u64, String) {
        self.batches += 1;
        (self.batches, format!("{:016x}-{}", self.writer, self.batches))
    }

    /// Starts the batch interval.
    pub fn note_batch(&mut self, now: Instant) {
        self.last_batch_at = Some(now);
        self.hurry = false;
    }

    pub fn retry_at_once(&mut self) {
        self.hurry = true;
        self.retry_at = None;
        self.backoff.reset();
    }

    /// Ends all doubt, since the version has moved on. Gives the batches that were in doubt.
    pub(super) fn close_version(&mut self) -> Vec<Batch> {
        self.stale = false;
        self.hurry |= self.awaited.take().is_some_and(|attempt| attempt.ticket.batch.is_none());
        self.in_doubt.drain(..).map(|sent| sent.batch).collect()
    }

    pub(super) fn note_success(&mut self) {
        self.retry_at = None;
        self.backoff.reset();
    }

    /// Notes that one attempt at a batch changed nothing. Gives the batch's place, if it is still
    /// built on the stored version.
    fn close_attempt(&mut self, ticket: Ticket) -> Option<&mut Sent> {
        let sent = self.in_doubt.iter_mut().find(|sent| Some(sent.batch.number) == ticket.batch)?;
        sent.open_attempts = sent.open_attempts.saturating_sub(1);
        Some(sent)
    }
}

impl Machine {
    /// The request to run now, if any. Its outcome goes to [`finish`](Self::finish).
    pub fn next_request(&mut self, now: Now) -> Option<Request> {
        if !self.has_request_due(now) {
            return None;
        }
        let mut confirms = None;
        if !self.outbox.stale && !self.must_resend() {
            let batch = self.new_batch();
            let outbox = &mut self.outbox;
            outbox.note_batch(now.instant);
            // A value that looks stored needs no write, but our copy may be behind: read first.
            let all_is_calm = outbox.in_doubt.is_empty() && !outbox.backoff.is_active();
            if all_is_calm && batch.changes_nothing(&self.stored) {
                confirms = Some(batch);
            } else {
                outbox.in_doubt.push(Sent { batch, open_attempts: 0, refused: false });
            }
        }

        let outbox = &mut self.outbox;
        outbox.attempts += 1;
        let mut ticket = Ticket { attempt: outbox.attempts, batch: None, revision: self.revision };
        let patch = outbox.in_doubt.last_mut().filter(|_| !outbox.stale).map(|sent| {
            sent.open_attempts += 1;
            ticket.batch = Some(sent.batch.number);
            sent.batch.to_patch(&self.stored)
        });
        outbox.awaited = Some(Attempt { ticket, started: now.instant, confirms });
        Some(Request { ticket, patch })
    }

    pub fn has_request_due(&self, now: Now) -> bool {
        !self.changes.is_empty()
            && self.outbox.awaited.is_none()
            && self.next_send().is_none_or(|at| now.instant >= at)
    }

    fn must_resend(&self) -> bool {
        let in_doubt = &self.outbox.in_doubt;
        in_doubt.last().is_some_and(|last| {
            let is_current = last.batch.through == self.changes.last_call();
            !last.refused && (is_current || in_doubt.len() >= MAX_IN_DOUBT)
        })
    }

    /// Takes the outcome of a request, however late.
    pub fn finish(&mut self, ticket: Ticket, outcome: Outcome, now: Now) {
        let failure = match outcome {
            Outcome::Object(object) if ticket.batch.is_some() => {
                self.observe_reply(*object, ticket, now);
                Some("the API server's reply to a patch was not a newer object".into())
            }
            Outcome::Object(object) => {
                self.observe_read(ticket.revision, Some(*object), now);
                self.finish_unchanged_read(ticket)
            }
            Outcome::Missing if ticket.batch.is_none() => {
                self.observe_read(ticket.revision, None, now);
                None
            }
            Outcome::Missing | Outcome::Conflict => {
                self.outbox.stale |= ticket.revision == self.revision;
                None
            }
            Outcome::Refused(cause) => match self.outbox.close_attempt(ticket) {
                Some(sent) => {
                    sent.refused = true;
                    let batch = sent.batch.clone();
                    self.narrow_down(batch, &cause, now);
                    None
                }
                None => Some(cause),
            },
            Outcome::Failed(cause) => {
                self.outbox.close_attempt(ticket);
                Some(cause)
            }
            Outcome::Unknown(cause) => Some(cause),
        };
        self.outbox.in_doubt.retain(|sent| sent.open_attempts > 0);
        if let Some(attempt) = self.outbox.awaited.take_if(|attempt| attempt.ticket == ticket)
            && let Some(cause) = failure
        {
            self.back_off(attempt.started, cause, now);
        }
    }

    /// If the read is still awaited, it found the stored version. Gives a cause if that is wrong.
    fn finish_unchanged_read(&mut self, ticket: Ticket) -> Option<String> {
        let attempt = self.outbox.awaited.as_mut().filter(|attempt| attempt.ticket == ticket)?;
        let Some(batch) = attempt.confirms.take() else {
            self.outbox.stale = false;
            return Some("the API server reported a conflict, but has no newer object".into());
        };
        self.changes.settle(&batch);
        None
    }

    pub(crate) fn advance_outbox(&mut self, now: Now) {
        self.outbox.hurry &= !self.changes.is_empty();
        self.outbox.search.take_if(|search| !self.changes.holds_call_through(search.through));
        let is_late = |attempt: &mut Attempt| now.instant >= attempt.started + REPLY_DEADLINE;
        if let Some(attempt) = self.outbox.awaited.take_if(is_late) {
            self.back_off(attempt.started, format!("no reply within {REPLY_DEADLINE:?}"), now);
        }
    }

    /// Counts from the attempt's start, so that one which hung does not add to the pause.
    fn back_off(&mut self, started: Instant, cause: String, now: Now) {
        if self.phase.deadline().is_some() {
            // The last flush is short, so its pauses do not grow.
            self.outbox.backoff.reset();
        }
        let retry_at = started + self.outbox.backoff.next_pause();
        self.outbox.retry_at = Some(retry_at);
        self.outbox.hurry = true;
        self.stats.failures += 1;
        let retry_in = retry_at.saturating_duration_since(now.instant);
        self.notices.push_back(Notice::RequestFailed { cause, retry_in });
    }

    /// The earliest time for the next request; `None` for at once.
    fn next_send(&self) -> Option<Instant> {
        let outbox = &self.outbox;
        let is_urgent = outbox.hurry
            || outbox.stale
            || outbox.search.is_some()
            || self.changes.has_state()
            || !self.phase.takes_writes();
        let last_batch_at = outbox.last_batch_at.filter(|_| !is_urgent);
        last_batch_at.and_then(|at| at.checked_add(self.policy.batch_interval)).max(outbox.retry_at)
    }

    pub(crate) fn outbox_deadline(&self) -> Option<Instant> {
        match &self.outbox.awaited {
            Some(attempt) => Some(attempt.started + REPLY_DEADLINE),
            None => self.next_send().filter(|_| !self.changes.is_empty()),
        }
    }
}
