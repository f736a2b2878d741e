//! The fields of a Kubernetes GameServer that the sidecar uses, read from its JSON.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

/// Starts the key of every label and annotation that a game writes.
pub const SDK_PREFIX: &str = "agones.dev/sdk-";
/// The annotation that every allocation rewrites.
pub const LAST_ALLOCATED: &str = "agones.dev/last-allocated";
/// The annotation that names the sidecar's latest stored patch.
pub const WRITE_ID: &str = "outrigger.dev/write-id";

const DEFAULT_CAPACITY: i64 = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct GameServer {
    pub metadata: Metadata,
    #[serde(deserialize_with = "nullable")]
    pub spec: Spec,
    #[serde(deserialize_with = "nullable")]
    pub status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "nullable")]
    pub labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "nullable")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Spec {
    #[serde(deserialize_with = "nullable")]
    pub health: Health,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Health {
    pub disabled: bool,
    pub period_seconds: i64,
    pub failure_threshold: i64,
    pub initial_delay_seconds: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub state: State,
    pub reserved_until: Option<Timestamp>,
    pub address: String,
    #[serde(deserialize_with = "nullable")]
    pub addresses: Vec<Address>,
    #[serde(deserialize_with = "nullable")]
    pub ports: Vec<Port>,
    pub players: Option<Players>,
    #[serde(deserialize_with = "nullable")]
    pub counters: BTreeMap<String, Counter>,
    #[serde(deserialize_with = "nullable")]
    pub lists: BTreeMap<String, List>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Address {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Port {
    pub name: String,
    pub port: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Players {
    pub count: i64,
    pub capacity: i64,
    #[serde(deserialize_with = "nullable")]
    pub ids: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Counter {
    pub count: i64,
    pub capacity: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct List {
    pub capacity: i64,
    #[serde(deserialize_with = "nullable")]
    pub values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum State {
    RequestReady,
    Ready,
    Reserved,
    Allocated,
    Unhealthy,
    Shutdown,
    /// One that no rule here depends on, such as `Scheduled`.
    Other(String),
}

fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Sets a label or an annotation. `None` removes it.
pub(crate) fn set_entry(entries: &mut BTreeMap<String, String>, key: &str, value: Option<String>) {
    match value {
        Some(value) => entries.insert(key.into(), value),
        None => entries.remove(key),
    };
}

pub(crate) fn without_repeats<'v>(values: impl IntoIterator<Item = &'v String>) -> Vec<String> {
    let mut seen = HashSet::new();
    values.into_iter().filter(|value| seen.insert(*value)).cloned().collect()
}

impl Health {
    /// Fills in what the Agones controller would.
    pub fn with_defaults(self) -> Self {
        let or = |value: i64, default| if value > 0 || self.disabled { value } else { default };
        Self {
            disabled: self.disabled,
            period_seconds: or(self.period_seconds, 5),
            failure_threshold: or(self.failure_threshold, 3),
            initial_delay_seconds: or(self.initial_delay_seconds, 5),
        }
    }
}

impl Players {
    pub(crate) fn set_ids(&mut self, ids: Vec<String>) {
        self.count = ids.len() as i64;
        self.ids = ids;
    }
}

impl Default for Counter {
    fn default() -> Self {
        Self { count: 0, capacity: DEFAULT_CAPACITY }
    }
}

impl Default for List {
    fn default() -> Self {
        Self { capacity: DEFAULT_CAPACITY, values: Vec::new() }
    }
}

impl List {
    /// Takes out and returns the values beyond the capacity.
    pub(crate) fn truncate(&mut self) -> Vec<String> {
        let room = usize::try_from(self.capacity).unwrap_or_default();
        self.values.split_off(room.min(self.values.len()))
    }
}

impl State {
    pub fn as_str(&self) -> &str {
        match self {
            Self::RequestReady => "RequestReady",
            Self::Ready => "Ready",
            Self::Reserved => "Reserved",
            Self::Allocated => "Allocated",
            Self::Unhealthy => "Unhealthy",
            Self::Shutdown => "Shutdown",
            Self::Other(name) => name,
        }
    }
}

impl Default for State {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

impl From<String> for State {
    fn from(name: String) -> Self {
        use State::*;
        let known = [RequestReady, Ready, Reserved, Allocated, Unhealthy, Shutdown];
        known.into_iter().find(|state| state.as_str() == name).unwrap_or(Other(name))
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
