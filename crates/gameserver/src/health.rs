//! Counting the periods without a ping.

use std::time::{Duration, Instant};

use crate::{Health, Machine, Mode, Notice, Now, State};

/// Noticing the last failure later than this means that the sidecar itself stood still. It then
/// takes as long again to read the pings that may be waiting.
const STALL: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct HealthCheck {
    /// The last ping, or the start of checking if that is later.
    silent_since: Option<Instant>,
    failures: i64,
    excused_until: Option<Instant>,
}

impl HealthCheck {
    /// In a cluster the kubelet applies the initial delay, and its first probe starts the check.
    pub fn new(mode: Mode, health: Health, now: Instant) -> Self {
        let delay = health.with_defaults().initial_delay_seconds;
        let silent_since = after_seconds(now, delay).filter(|_| mode == Mode::Local);
        Self { silent_since, ..Self::default() }
    }
}

fn after_seconds(start: Instant, seconds: i64) -> Option<Instant> {
    start.checked_add(Duration::from_secs(seconds.try_into().ok()?))
}

impl Machine {
    pub fn ping(&mut self, now: Instant) {
        let silent_since = self.health.silent_since.map(|since| since.max(now));
        self.health = HealthCheck { silent_since, ..HealthCheck::default() };
    }

    /// Where missed periods count from. It lies ahead during the initial delay.
    pub fn silent_since(&self) -> Option<Instant> {
        self.health.silent_since
    }

    /// The kubelet's probe: whether the game is healthy.
    pub fn probe(&mut self, now: Now) -> bool {
        self.health.silent_since.get_or_insert(now.instant);
        self.check_health(now);
        self.health_spec().is_none_or(|spec| self.health.failures < spec.failure_threshold)
    }

    pub(crate) fn check_health(&mut self, now: Now) {
        let (Some(spec), Some(since)) = (self.health_spec(), self.health.silent_since) else {
            return;
        };
        let silence = now.instant.saturating_duration_since(since).as_secs() as i64;
        let threshold = spec.failure_threshold;
        let failures = (silence / spec.period_seconds).min(threshold);
        if failures <= self.health.failures {
            return;
        }
        if failures == threshold && self.policy.has_cluster_rules() {
            if self.health_deadline().is_some_and(|due| now.instant > due + STALL) {
                self.health.excused_until.get_or_insert(now.instant + STALL);
            }
            if self.health.excused_until.is_some_and(|until| now.instant < until) {
                return;
            }
            if self.why_state_is_final().is_none() {
                self.change_state(State::Unhealthy, None);
            }
        }
        self.health.failures = failures;
        if self.desired.status.state != State::Shutdown {
            self.notices.push_back(Notice::PingsMissed { failures, threshold });
        }
    }

    /// In a cluster only the last failure needs a wake-up: the probes notice the earlier ones.
    pub(crate) fn health_deadline(&self) -> Option<Instant> {
        let spec =
            self.health_spec().filter(|spec| self.health.failures < spec.failure_threshold)?;
        let is_probed = self.policy.mode == Mode::Cluster;
        let periods = if is_probed { spec.failure_threshold } else { self.health.failures + 1 };
        let due =
            after_seconds(self.health.silent_since?, spec.period_seconds.checked_mul(periods)?);
        due.map(|due| due.max(self.health.excused_until.unwrap_or(due)))
    }

    fn health_spec(&self) -> Option<Health> {
        Some(self.stored.spec.health.with_defaults()).filter(|spec| !spec.disabled)
    }
}
