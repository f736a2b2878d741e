//! Labels and annotations.

use std::collections::BTreeMap;

use super::room::weight;
use crate::object::set_entry;
use crate::refusal::Quoted;
use crate::store::Field;
use crate::{LAST_ALLOCATED, Machine, Metadata, Refusal, SDK_PREFIX, WRITE_ID};

/// Kubernetes's limit on the keys and values of all annotations together.
pub(crate) const MAX_ANNOTATION_BYTES: usize = 256 << 10;
/// The sidecar's own annotations, and the longest value that it gives one.
const OWN_ANNOTATIONS: [&str; 2] = [WRITE_ID, LAST_ALLOCATED];
const OWN_VALUE_BYTES: usize = 40;
pub(crate) const MAX_NAME_LENGTH: usize = 63;
const MAX_KEY_LENGTH: usize = MAX_NAME_LENGTH - "sdk-".len();
/// Labels and annotations together. Each costs memory far beyond its few bytes.
const MAX_KEYS: usize = 20_000;
/// Deletions take no room in the object, so they need a bound of their own.
const MAX_PENDING_FIELDS: usize = 20_000;

/// New values by key, without the prefix. `None` deletes.
#[derive(Clone, Debug, Default)]
pub struct MetadataUpdate {
    pub labels: BTreeMap<String, Option<String>>,
    pub annotations: BTreeMap<String, Option<String>>,
}

type Edits = Vec<(String, Option<String>)>;

impl Machine {
    pub fn set_label(&mut self, key: String, value: String) -> Result<(), Refusal> {
        let labels = [(key, Some(value))].into();
        self.update_metadata(MetadataUpdate { labels, ..MetadataUpdate::default() })
    }

    pub fn set_annotation(&mut self, key: String, value: String) -> Result<(), Refusal> {
        let annotations = [(key, Some(value))].into();
        self.update_metadata(MetadataUpdate { annotations, ..MetadataUpdate::default() })
    }

    pub fn update_metadata(&mut self, update: MetadataUpdate) -> Result<(), Refusal> {
        self.check_writable()?;
        update.labels.values().flatten().try_for_each(|value| check_label_value(value))?;
        let labels = with_prefix("label", update.labels)?;
        let annotations = with_prefix("annotation", update.annotations)?;
        if self.changes.len() + labels.len() + annotations.len() > MAX_PENDING_FIELDS {
            return Err(Refusal::Unavailable("too many keys are waiting to be stored"));
        }
        let metadata = &self.desired.metadata;
        check_key_count(metadata, &labels, &annotations)?;
        check_annotation_limit(&metadata.annotations, &annotations, self.weight_bound)?;
        let (old_labels, new_labels) = measure(&metadata.labels, &labels, weight);
        let (old, new) = measure(&metadata.annotations, &annotations, weight);
        self.take_room(old_labels + old, new_labels + new)?;

        self.changes.begin_call();
        let metadata = &mut self.desired.metadata;
        for (entries, edits, field) in [
            (&mut metadata.labels, labels, Field::Label as fn(String) -> Field),
            (&mut metadata.annotations, annotations, Field::Annotation),
        ] {
            for (key, value) in edits {
                set_entry(entries, &key, value);
                self.changes.touch(field(key));
            }
        }
        Ok(())
    }
}

pub(crate) fn annotation_bytes(annotations: &BTreeMap<String, String>) -> usize {
    annotations.iter().map(|(key, value)| key.len() + value.len()).sum()
}

fn check_key_count(
    metadata: &Metadata,
    labels: &Edits,
    annotations: &Edits,
) -> Result<(), Refusal> {
    let before = metadata.labels.len() + metadata.annotations.len();
    let mut after = before;
    for (current, edits) in [(&metadata.labels, labels), (&metadata.annotations, annotations)] {
        for (key, value) in edits {
            after = after + usize::from(value.is_some()) - usize::from(current.contains_key(key));
        }
    }
    if after > before.max(MAX_KEYS) {
        return Err(Refusal::InvalidArgument(format!(
            "there would be {after} labels and annotations, and the limit is {MAX_KEYS}"
        )));
    }
    Ok(())
}

/// `bound` is no less than the size of `current`, and saves adding it up while it is far from full.
fn check_annotation_limit(
    current: &BTreeMap<String, String>,
    edits: &Edits,
    bound: Option<usize>,
) -> Result<(), Refusal> {
    let (old, new) = measure(current, edits, str::len);
    if new <= old {
        return Ok(());
    }
    let room_for = |key: &str| match current.get(key) {
        Some(value) => OWN_VALUE_BYTES.saturating_sub(value.len()),
        None => key.len() + OWN_VALUE_BYTES,
    };
    let kept_free: usize = OWN_ANNOTATIONS.into_iter().map(room_for).sum();
    let growth = kept_free + new - old;
    let bound = bound.filter(|bound| bound + growth <= MAX_ANNOTATION_BYTES);
    let total = bound.unwrap_or_else(|| annotation_bytes(current)) + growth;
    if total > MAX_ANNOTATION_BYTES {
        return Err(Refusal::InvalidArgument(format!(
            "the annotations would take {total} bytes, and Kubernetes allows 256 KiB \
             ({MAX_ANNOTATION_BYTES})"
        )));
    }
    Ok(())
}

/// The size of the edited entries, before and after.
fn measure(
    current: &BTreeMap<String, String>,
    edits: &Edits,
    size: fn(&str) -> usize,
) -> (usize, usize) {
    edits.iter().fold((0, 0), |(old, new), (key, value)| {
        let entry = |value: Option<&String>| value.map_or(0, |value| size(key) + size(value));
        (old + entry(current.get(key)), new + entry(value.as_ref()))
    })
}

fn with_prefix(kind: &str, edits: BTreeMap<String, Option<String>>) -> Result<Edits, Refusal> {
    let prefixed = |(key, value): (String, _)| {
        if key.len() > MAX_KEY_LENGTH || !is_name_tail(&key) {
            return Err(Refusal::InvalidArgument(format!(
                "invalid {kind} key {}: after the prefix {SDK_PREFIX} it must be 1 to \
                 {MAX_KEY_LENGTH} letters, digits, '-', '_' or '.', and end in a letter or digit",
                Quoted(&key)
            )));
        }
        Ok((format!("{SDK_PREFIX}{key}"), value))
    };
    edits.into_iter().map(prefixed).collect()
}

pub(crate) fn check_label_value(value: &str) -> Result<(), Refusal> {
    let starts_well = value.starts_with(|first: char| first.is_ascii_alphanumeric());
    if value.is_empty() || (value.len() <= MAX_NAME_LENGTH && starts_well && is_name_tail(value)) {
        return Ok(());
    }
    Err(Refusal::InvalidArgument(format!(
        "invalid label value {}: it must be at most {MAX_NAME_LENGTH} letters, digits, '-', '_' or \
         '.', and start and end with a letter or digit",
        Quoted(value)
    )))
}

pub(crate) fn is_name_tail(text: &str) -> bool {
    text.ends_with(|last: char| last.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}
