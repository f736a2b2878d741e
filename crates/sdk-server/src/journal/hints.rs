//! The mistakes that would otherwise first show in a cluster.

use std::time::{Duration, Instant};

use outrigger_gameserver::{GameServer, Quoted, Refusal, State};
use outrigger_proto::Rpc;

use super::Summary;

/// How long a game may take over its first Ready and its first ping, before a hint.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_UNDECLARED: usize = 5;
const MAX_NAME: usize = 253;

/// What the game has done since the start or the last reset.
#[derive(Default)]
pub struct Habits {
    /// Its launch, or its first call.
    pub started: Option<Instant>,
    pub last_ping: Option<Instant>,
    pub pings: u64,
    has_called: bool,
    has_set_state: bool,
    undeclared: Vec<Undeclared>,
}

#[derive(serde::Serialize)]
pub struct Hint {
    id: &'static str,
    title: String,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Counter,
    List,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Undeclared {
    kind: Kind,
    name: String,
}

impl Habits {
    pub(super) fn call(
        &mut self,
        rpc: Rpc,
        summary: &Summary,
        refusal: Option<&Refusal>,
        now: Instant,
    ) {
        self.started.get_or_insert(now);
        self.has_called = true;
        self.has_set_state |=
            refusal.is_none() && matches!(rpc, Rpc::Ready | Rpc::Allocate | Rpc::Reserve);
        if let (Some(Refusal::NotFound(_)), Some(key)) = (refusal, &summary.undeclared) {
            self.undeclared.retain(|known| known != key);
            self.undeclared.insert(0, key.clone());
            self.undeclared.truncate(MAX_UNDECLARED);
        }
    }

    pub(super) fn ping(&mut self, now: Instant) {
        self.started.get_or_insert(now);
        self.has_called = true;
        self.last_ping = Some(now);
        self.pings += 1;
    }

    pub fn has_called(&self) -> bool {
        self.has_called
    }

    pub fn hints(&self, object: &GameServer, now: Instant) -> Vec<Hint> {
        let has_had_time = self.started.is_some_and(|started| now >= started + PATIENCE);
        let never_ready = (has_had_time && !self.has_set_state).then(|| Hint {
            id: "never-ready",
            title: "The game has not called Ready".into(),
            text: "In a cluster it stays Scheduled until it does, and no match can be allocated \
                   to it. Call Ready once it can take players."
                .into(),
        });
        let pings = self.missing_pings(object, has_had_time, now);
        let undeclared = self.undeclared.iter().filter_map(|key| key.hint(object));
        never_ready.into_iter().chain(pings).chain(undeclared).collect()
    }

    fn missing_pings(&self, object: &GameServer, has_had_time: bool, now: Instant) -> Option<Hint> {
        let health = object.spec.health.with_defaults();
        if health.disabled || object.status.state == State::Shutdown {
            return None;
        }
        let (period, threshold) = (health.period_seconds, health.failure_threshold);
        let is_unhealthy = object.status.state == State::Unhealthy;
        let is_late = |ping| now.duration_since(ping).as_secs() >= period.unsigned_abs();
        let (id, title) = match self.last_ping {
            None if has_had_time || is_unhealthy => ("no-pings", "The game sends no health pings"),
            Some(ping) if is_late(ping) => ("pings-stopped", "The health pings have stopped"),
            _ => return None,
        };
        let text = format!(
            "In a cluster, {} s without one makes the server Unhealthy for good. Call Health at \
             least every {period} s, from the game's main loop.",
            period.saturating_mul(threshold)
        );
        Some(Hint { id, title: title.into(), text })
    }
}

impl Undeclared {
    pub fn find(kind: Kind, name: &str, object: &GameServer) -> Option<Self> {
        let is_declared = kind.names(object).contains(&name);
        (!is_declared)
            .then(|| Self { kind, name: name[..name.floor_char_boundary(MAX_NAME)].into() })
    }

    /// `None` once the manifest declares it.
    fn hint(&self, object: &GameServer) -> Option<Hint> {
        let (kind, name) = (self.kind.as_str(), self.name.as_str());
        let declared = self.kind.names(object);
        let distance =
            |known: &str| strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase());
        let guess = match declared.iter().min_by_key(|known| distance(known)) {
            _ if declared.contains(&name) => return None,
            Some(known) if distance(known) <= 2 => format!("Did you mean {}? ", Quoted(known)),
            _ => String::new(),
        };
        Some(Hint {
            id: "undeclared",
            title: format!("The {kind} {} is not declared", Quoted(name)),
            text: format!(
                "{guess}Declare each {kind} under spec.{kind}s in the manifest, and serve it with -f."
            ),
        })
    }
}

impl Kind {
    fn as_str(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::List => "list",
        }
    }

    fn names(self, object: &GameServer) -> Vec<&str> {
        match self {
            Self::Counter => object.status.counters.keys().map(String::as_str).collect(),
            Self::List => object.status.lists.keys().map(String::as_str).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(habits: &Habits, object: &GameServer, now: Instant) -> Vec<&'static str> {
        habits.hints(object, now).iter().map(|hint| hint.id).collect()
    }

    #[test]
    fn a_hint_comes_when_the_game_has_had_time_and_goes_when_it_is_heeded() {
        let (mut habits, mut object) = (Habits::default(), GameServer::default());
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(ids(&habits, &object, at(60)), [""; 0], "there is no game yet");

        habits.call(Rpc::GetGameServer, &Summary::default(), None, at(60));
        assert_eq!(ids(&habits, &object, at(64)), [""; 0]);
        assert_eq!(ids(&habits, &object, at(65)), ["never-ready", "no-pings"]);
        habits.call(Rpc::Ready, &Summary::default(), None, at(65));
        habits.ping(at(65));
        assert_eq!(ids(&habits, &object, at(69)), [""; 0]);
        assert_eq!(ids(&habits, &object, at(70)), ["pings-stopped"]);
        object.spec.health.disabled = true;
        assert_eq!(ids(&habits, &object, at(70)), [""; 0]);
    }
}
