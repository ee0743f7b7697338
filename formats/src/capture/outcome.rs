//! What comes of putting messages in sequence.

use super::packet::Feed;
use crate::feed::Tally;

const GAPS_SHOWN_MAX: u64 = 20;

/// The messages that are ready to decode, and what is to be said of the others.
#[derive(Default)]
pub(super) struct Outcome {
    bytes: Vec<u8>,
    /// Each message's feed, its packet's offset, and where it ends in `bytes`.
    ready: Vec<(Feed, u64, usize)>,
    taken: usize,
    pub warnings: Vec<String>,
    gaps: u64,
    pub missing: u64,
    pub copies: Tally,
    pub restarts: Tally,
    pub stragglers: Tally,
}

impl Outcome {
    pub fn push(&mut self, feed: Feed, offset: u64, message: &[u8]) {
        self.bytes.extend_from_slice(message);
        self.ready.push((feed, offset, self.bytes.len()));
    }

    pub fn pop(&mut self) -> Option<(Feed, u64, &[u8])> {
        let Some(&(feed, offset, end)) = self.ready.get(self.taken) else {
            self.bytes.clear();
            self.ready.clear();
            self.taken = 0;
            return None;
        };
        let start = self.taken.checked_sub(1).map_or(0, |before| self.ready[before].2);
        self.taken += 1;
        Some((feed, offset, &self.bytes[start..end]))
    }

    pub fn gap(&mut self, first: u64, end: u64, offset: u64) {
        self.gaps += 1;
        self.missing = self.missing.saturating_add(end - first);
        if self.gaps <= GAPS_SHOWN_MAX {
            let missing = match end - first {
                1 => format!("message {first} is"),
                count => format!("{count} messages, {first} to {}, are", end - 1),
            };
            self.warnings.push(format!("a sequence gap before the packet at byte {offset}: {missing} missing"));
        }
    }

    pub fn report(&mut self) {
        if self.gaps > GAPS_SHOWN_MAX {
            self.warnings.push(format!("in all, {} sequence gaps leave out {} messages", self.gaps, self.missing));
        }
        self.restarts.report("restart", "of the sequence numbers", &mut self.warnings);
        self.stragglers.report("message", "came too late to be put in sequence", &mut self.warnings);
        self.copies.report("duplicate message", "dropped", &mut self.warnings);
    }
}
