//! Keeping the object small enough to store.

use crate::{GameServer, Machine, Refusal};

/// Leaves a third of etcd's 1.5 MiB to the rest of the object, and bounds memory in an outage.
const MAX_WEIGHT: usize = 1 << 20;

/// How many bytes Go's JSON encoder writes for each byte. A table, since every write is weighed.
const ENCODED_SIZE: [u8; 256] = {
    let mut sizes = [1; 256];
    let mut byte = 0_u8;
    while byte.is_ascii() {
        sizes[byte as usize] = match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
            ..b' ' | b'<' | b'>' | b'&' => 6,
            _ => 1,
        };
        byte += 1;
    }
    sizes
};

/// What a string adds to the JSON that the API server stores, with its quotes and a separator.
pub(super) fn weight(text: &str) -> usize {
    let sizes = text.bytes().map(|byte| usize::from(ENCODED_SIZE[usize::from(byte)]));
    // These two grow from three bytes to six.
    let separators =
        if text.is_ascii() { 0 } else { text.matches(['\u{2028}', '\u{2029}']).count() };
    sizes.sum::<usize>() + 3 * separators + 3
}

pub(super) fn total_weight<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| weight(text)).sum()
}

fn object_weight(GameServer { metadata, status, .. }: &GameServer) -> usize {
    let entries = metadata.labels.iter().chain(&metadata.annotations);
    total_weight(entries.flat_map(|(key, value)| [key, value]))
        + total_weight(status.lists.values().flat_map(|list| &list.values))
        + total_weight(status.players.iter().flat_map(|players| &players.ids))
}

impl Machine {
    /// Checks that text weighing `old` may be replaced by text weighing `new`, and counts on it.
    pub(super) fn take_room(&mut self, old: usize, new: usize) -> Result<(), Refusal> {
        if new > old {
            self.weight_bound = Some(self.weight_after(new - old)?);
        }
        Ok(())
    }

    /// Checks that `object` may replace the stored one.
    pub(crate) fn check_room_for(&self, object: &GameServer) -> Result<(), Refusal> {
        match object_weight(object).saturating_sub(object_weight(&self.stored)) {
            0 => Ok(()),
            growth => self.weight_after(growth).map(drop),
        }
    }

    /// Only the first call on a stored version, or one near the limit, weighs the whole object.
    fn weight_after(&self, growth: usize) -> Result<usize, Refusal> {
        let bound = self.weight_bound.filter(|bound| bound + growth <= MAX_WEIGHT);
        let total = bound.unwrap_or_else(|| object_weight(&self.desired)) + growth;
        if total > MAX_WEIGHT {
            return Err(Refusal::InvalidArgument(format!(
                "labels, annotations, list values and player ids would take {total} bytes as \
                 JSON, and the limit is {MAX_WEIGHT}"
            )));
        }
        Ok(total)
    }
}
