//! The stand-in for `kubectl label` and `kubectl annotate`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::calls::{
    MAX_ANNOTATION_BYTES, MAX_NAME_LENGTH, annotation_bytes, check_label_value, is_name_tail,
};
use crate::object::set_entry;
use crate::{GameServer, Machine, Metadata, Now, Quoted, Refusal};

const MAX_PREFIX_LENGTH: usize = 253;

/// New values by their whole key. `None` removes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MetadataEdit {
    pub labels: BTreeMap<String, Option<String>>,
    pub annotations: BTreeMap<String, Option<String>>,
}

impl Machine {
    /// Changes labels and annotations from outside, all or nothing.
    pub fn edit_metadata(&mut self, edit: &MetadataEdit, now: Now) -> Result<(), Refusal> {
        edit.check()?;
        let mut object = GameServer::clone(&self.stored);
        edit.apply(&mut object.metadata);
        self.check_fits(&object)?;
        self.write_from_outside(object, now);
        Ok(())
    }

    /// An outside writer is held to the same sizes as the game.
    pub(super) fn check_fits(&self, object: &GameServer) -> Result<(), Refusal> {
        let total = annotation_bytes(&object.metadata.annotations);
        if total > MAX_ANNOTATION_BYTES.max(annotation_bytes(&self.stored.metadata.annotations)) {
            return Err(Refusal::InvalidArgument(format!(
                "the annotations would take {total} bytes, and Kubernetes allows 256 KiB"
            )));
        }
        self.check_room_for(object)
    }
}

impl MetadataEdit {
    pub(super) fn check(&self) -> Result<(), Refusal> {
        self.labels.keys().try_for_each(|key| check_key("label", key, key))?;
        self.labels.values().flatten().try_for_each(|value| check_label_value(value))?;
        // Kubernetes takes an annotation's prefix in any case.
        self.annotations
            .keys()
            .try_for_each(|key| check_key("annotation", key, &key.to_ascii_lowercase()))
    }

    pub(super) fn apply(&self, metadata: &mut Metadata) {
        let parts =
            [(&mut metadata.labels, &self.labels), (&mut metadata.annotations, &self.annotations)];
        for (entries, edits) in parts {
            for (key, value) in edits {
                set_entry(entries, key, value.clone());
            }
        }
    }
}

fn check_key(kind: &str, shown: &str, key: &str) -> Result<(), Refusal> {
    let is_valid = match key.split_once('/') {
        Some((prefix, name)) => is_domain(prefix) && is_name(name),
        None => is_name(key),
    };
    is_valid.then_some(()).ok_or_else(|| {
        Refusal::InvalidArgument(format!(
            "invalid {kind} key {}: after an optional prefix such as example.com/ it must be 1 to \
             {MAX_NAME_LENGTH} letters, digits, '-', '_' or '.', and start and end with a letter \
             or digit",
            Quoted(shown)
        ))
    })
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_LENGTH && has_plain_ends(text)
}

fn is_domain(text: &str) -> bool {
    text.len() <= MAX_PREFIX_LENGTH
        && !text.contains(|symbol: char| symbol == '_' || symbol.is_ascii_uppercase())
        && text.split('.').all(has_plain_ends)
}

fn has_plain_ends(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric()) && is_name_tail(text)
}
