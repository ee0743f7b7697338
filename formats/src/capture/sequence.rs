//! Puts one session's messages in the order of their numbers, once each, whichever lines they came by.
//!
//! A duplicate has the number and the bytes of an earlier message, or is too far behind to compare. Messages after a
//! gap are held back for a moment, in case another line fills it. All that is kept is bounded.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::outcome::Outcome;
use super::packet::{Feed, Packet};

/// How many of the last messages are remembered.
const SEEN_LEN: u64 = 1 << 16;
const UNSEEN: u32 = 0;
/// How long a gap may stay open, by the capture's clock.
const HOLD_NANOS: u64 = 100_000_000;
const HELD_BYTES_MAX: usize = 4 << 20;
/// What holding a message takes, beyond its bytes.
const HELD_OVERHEAD: usize = 64;
const LINES_MAX: usize = 64;
const SESSIONS_MAX: usize = 64;

/// Where and when a packet was captured.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub line: u64,
    pub offset: u64,
    pub time: u64,
}

#[derive(Clone, Copy, Debug)]
struct Line {
    id: u64,
    /// The numbers of its last packet.
    start: u64,
    end: u64,
    /// How many of the session's restarts it has caught up with.
    restarts: u64,
}

pub(super) struct Session {
    pub feed: Feed,
    pub name: [u8; 10],
    /// The first number since the last restart, or 0 before any message.
    first: u64,
    next: u64,
    restarts: u64,
    /// The time in the last packet that came in sequence.
    time: u64,
    /// The highest number that a heartbeat has promised next, and its offset.
    promised: (u64, u64),
    /// A hash of each message and its number, by the number's low bits.
    seen: Vec<u32>,
    lines: Vec<Line>,
    held: BTreeMap<u64, (Arrival, Vec<u8>)>,
    held_bytes: usize,
}

fn fingerprint(number: u64, message: &[u8]) -> u32 {
    (FixedState::default().hash_one((number, message)) as u32).max(UNSEEN + 1)
}

impl Session {
    /// Adds the packet's session, perhaps in place of the oldest, and gives its position.
    pub fn open(sessions: &mut Vec<Self>, packet: &Packet<'_>, outcome: &mut Outcome) -> usize {
        if sessions.len() == SESSIONS_MAX {
            sessions.remove(0).finish(outcome);
        }
        sessions.push(Self::new(packet));
        sessions.len() - 1
    }

    fn new(packet: &Packet<'_>) -> Self {
        Self {
            feed: packet.feed,
            name: packet.session,
            first: 0,
            next: 0,
            restarts: 0,
            time: 0,
            promised: (0, 0),
            seen: vec![UNSEEN; SEEN_LEN as usize],
            lines: Vec::new(),
            held: BTreeMap::new(),
            held_bytes: 0,
        }
    }

    pub fn take(&mut self, packet: Packet<'_>, arrival: Arrival, outcome: &mut Outcome) {
        if packet.sequence == 0 {
            // Numbers count from 1, so these have been scrubbed.
            return packet.messages().for_each(|message| outcome.push(self.feed, arrival.offset, message));
        }
        if self.held.first_key_value().is_some_and(|(_, (held, _))| held.time.saturating_sub(arrival.time) > HOLD_NANOS)
        {
            // The clock has gone back, so this packet is from another capture, and keeps its place in the file.
            self.finish(outcome);
        }
        let line = self.line(arrival.line);
        let Some(lead) = packet.messages().next() else {
            if self.lines[line].restarts == self.restarts && self.first != 0 {
                self.promised = self.promised.max((packet.sequence, arrival.offset));
            }
            return;
        };
        let (start, end) = (packet.sequence, packet.sequence + u64::from(packet.count));
        let (before, time) = (self.lines[line], self.feed.time_of(lead));
        let is_copy = self.seen[(start % SEEN_LEN) as usize] == fingerprint(start, lead);
        self.lines[line] = Line { start, end, ..before };
        if before.restarts != self.restarts && start >= before.end && is_copy {
            // This line has yet to reach the restart.
            return outcome.copies.add(packet.count.into(), || format!("byte {}", arrival.offset));
        }
        if self.first == 0 {
            (self.first, self.next) = (start, start);
        } else if self.is_restart(before, start, time, is_copy) {
            self.finish(outcome);
            outcome.restarts.add(1, || format!("byte {}", arrival.offset));
            (self.first, self.next, self.restarts) = (start, start, self.restarts + 1);
        }
        self.lines[line].restarts = self.restarts;
        if start == self.next {
            self.time = time;
        }
        for (number, message) in (start..end).zip(packet.messages()) {
            self.place(number, message, arrival, outcome);
        }
        while self.held_bytes > HELD_BYTES_MAX {
            self.give_up_gap(outcome);
        }
    }

    fn line(&mut self, id: u64) -> usize {
        self.lines.iter().position(|line| line.id == id).unwrap_or_else(|| {
            if self.lines.len() == LINES_MAX {
                self.lines.remove(0);
            }
            self.lines.push(Line { id, start: 0, end: 0, restarts: self.restarts });
            self.lines.len() - 1
        })
    }

    fn is_restart(&self, line: Line, start: u64, time: u64, is_copy: bool) -> bool {
        let goes_back = start < line.end && line.restarts == self.restarts;
        if start >= self.next {
            false
        } else if goes_back && start == 1 {
            // A mirrored port repeats each packet at once. After one restart, that is taken for another.
            !(is_copy && line.start == 1 && self.restarts == 0)
        } else if self.next - start > SEEN_LEN {
            // A line that only lags is behind in time too.
            goes_back || time >= self.time
        } else if start < self.first {
            goes_back || time > self.time
        } else {
            !is_copy && self.seen[(start % SEEN_LEN) as usize] != UNSEEN
        }
    }

    #[inline]
    fn place(&mut self, number: u64, message: &[u8], arrival: Arrival, outcome: &mut Outcome) {
        let place = || format!("byte {}", arrival.offset);
        let (seen, print) = (&mut self.seen[(number % SEEN_LEN) as usize], fingerprint(number, message));
        // A line so far behind that its messages are forgotten is taken on trust.
        let is_forgotten = self.next.saturating_sub(number) > SEEN_LEN;
        let is_copy = if is_forgotten { number >= self.first } else { *seen == print };
        if number == self.next {
            *seen = print;
            self.next += 1;
            outcome.push(self.feed, arrival.offset, message);
            self.release(outcome);
        } else if number > self.next {
            match self.held.get(&number) {
                Some((_, held)) if held == message => outcome.copies.add(1, place),
                Some(_) => outcome.push(self.feed, arrival.offset, message),
                None => {
                    self.held_bytes += HELD_OVERHEAD + message.len();
                    self.held.insert(number, (arrival, message.to_vec()));
                }
            }
        } else if is_copy {
            outcome.copies.add(1, place);
        } else {
            if !is_forgotten {
                *seen = print;
            }
            outcome.stragglers.add(1, place);
            outcome.push(self.feed, arrival.offset, message);
        }
    }

    /// Lets go the held messages that now come next.
    #[inline]
    fn release(&mut self, outcome: &mut Outcome) {
        while let Some(entry) = self.held.first_entry().filter(|entry| *entry.key() == self.next) {
            let (arrival, message) = entry.remove();
            self.held_bytes -= HELD_OVERHEAD + message.len();
            self.seen[(self.next % SEEN_LEN) as usize] = fingerprint(self.next, &message);
            self.next += 1;
            outcome.push(self.feed, arrival.offset, &message);
        }
    }

    fn give_up_gap(&mut self, outcome: &mut Outcome) {
        let Some((&end, (arrival, _))) = self.held.first_key_value() else { return };
        outcome.gap(self.next, end, arrival.offset);
        (self.next..end).take(SEEN_LEN as usize).for_each(|number| self.seen[(number % SEEN_LEN) as usize] = UNSEEN);
        self.next = end;
        self.release(outcome);
    }

    /// Stops waiting for the gaps that have been open too long.
    #[inline]
    pub fn expire(&mut self, now: u64, outcome: &mut Outcome) {
        while self.held.first_key_value().is_some_and(|(_, (arrival, _))| now.saturating_sub(arrival.time) > HOLD_NANOS)
        {
            self.give_up_gap(outcome);
        }
    }

    /// Stops waiting for any gap.
    pub fn finish(&mut self, outcome: &mut Outcome) {
        while !self.held.is_empty() {
            self.give_up_gap(outcome);
        }
        let (promised, offset) = std::mem::take(&mut self.promised);
        if promised > self.next {
            outcome.gap(self.next, promised, offset);
        }
    }
}
