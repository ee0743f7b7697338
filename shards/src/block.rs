//! A stretch of the input, dealt out: for each engine, its own records back to back, and the calls that push them.
//!
//! A row's time tells which event it came with, unless events share a time. So each event that doesn't move the clock
//! starts a call, which carries its position.

use followby_kernel::{Records, word};

use crate::fields::{self, Form};
use crate::plan::{Lane, Plan};

/// Events with no key go to one shard after another in runs of so many.
const RUN_LEN: u32 = 256;
/// Of the first event at its time. Zero is for the timers before it.
pub(crate) const FIRST_AT_ITS_TIME: u32 = 1;

#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// With none, it only moves the clock.
    pub event_type: Option<u32>,
    /// Of its first record in the part's bytes. They end where the next call's start.
    pub start: usize,
    /// That record's, in the block.
    pub position: u32,
    /// Orders that record among the events at its time.
    pub rank: u32,
    /// The global clock, once that record has come.
    pub clock: i64,
    pub is_late: bool,
}

#[derive(Default)]
pub(crate) struct Part {
    pub bytes: Vec<u8>,
    pub text: Vec<u8>,
    pub calls: Vec<Call>,
    /// The type that the last call can take more of.
    open_type: Option<u32>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    /// The clock as its first event or move of the clock left it.
    pub first_clock: Option<i64>,
    pub clock: Option<i64>,
    /// Events, and moves of the clock.
    pub items: u32,
    pub events: u32,
    pub late_events: u32,
}

pub struct Block {
    pub(crate) parts: Vec<Part>,
    pub(crate) tally: Tally,
}

impl Block {
    /// So many items keep a block in the cache, and make the cost of passing it round small.
    pub const ITEMS: usize = 4096;
    /// Long text fills a block too.
    const TEXT_BYTES: usize = 1 << 20;

    pub fn new(plan: &Plan) -> Self {
        let parts = plan.lanes.last().map_or(0, |lane| lane.parts.end);
        Self { parts: (0..parts).map(|_| Part::default()).collect(), tally: Tally::default() }
    }

    /// Empties it. `clock` is where the blocks before it leave the clock, or none if that isn't known yet.
    pub fn restart(&mut self, clock: Option<i64>) {
        for part in &mut self.parts {
            part.bytes.clear();
            part.text.clear();
            part.calls.clear();
            part.open_type = None;
        }
        self.tally = Tally { clock, ..Tally::default() };
    }

    pub fn clock(&self) -> Option<i64> {
        self.tally.clock
    }

    /// Whether a block that was dealt with no clock is right after this one. If not, it must be dealt again.
    pub fn can_follow(&self, clock: Option<i64>) -> bool {
        self.tally.first_clock.is_none_or(|first| Some(first) >= clock)
    }

    pub fn late_events(&self) -> u64 {
        self.tally.late_events.into()
    }

    pub fn is_empty(&self) -> bool {
        self.tally.items == 0
    }

    /// How many more items it should take.
    pub fn room(&self) -> usize {
        let has_room = self.parts.iter().all(|part| part.text.len() < Self::TEXT_BYTES);
        if has_room { Self::ITEMS.saturating_sub(self.tally.items as usize) } else { 0 }
    }

    pub fn add_clock(&mut self, plan: &Plan, time: i64) {
        if Some(time) <= self.tally.clock {
            return;
        }
        self.tally.items += 1;
        self.tally.clock = Some(time);
        self.tally.first_clock.get_or_insert(time);
        // A shard catches up at its next event. An engine that runs whole may reach a limit here, and must say just where.
        if let Some(lane) = plan.lanes.last().filter(|lane| lane.parts.len() == 1) {
            let part = &mut self.parts[lane.parts.start];
            let (start, position) = (part.bytes.len(), self.tally.items);
            part.calls.push(Call {
                event_type: None,
                start,
                position,
                rank: FIRST_AT_ITS_TIME,
                clock: time,
                is_late: false,
            });
            part.open_type = None;
        }
    }

    /// Deals whole records of the program's type at this position.
    pub fn add_records(&mut self, plan: &Plan, event_type: usize, records: Records<'_>) {
        let (form, (bytes, text)) = (&plan.forms[event_type], records.parts());
        let Some(first) = bytes.get(..form.layout.size) else { return };
        let mut before = self.tally;
        if before.first_clock.is_none() {
            before.first_clock = Some(form.time(first).max(before.clock).unwrap_or(0));
        }
        for lane in &plan.lanes {
            let deal = Deal { form, lane, event_type: event_type as u32, bytes, text };
            let parts = &mut self.parts[lane.parts.clone()];
            let is_plain = form.plain_time.is_some()
                && (text.is_empty() || form.text_words.is_empty())
                && lane.keys[event_type].as_ref().is_none_or(fields::is_plain);
            // A copy of a known size is a few instructions.
            self.tally = match form.layout.size {
                _ if !is_plain => deal.run::<false, 0>(parts, before),
                24 => deal.run::<true, 24>(parts, before),
                32 => deal.run::<true, 32>(parts, before),
                40 => deal.run::<true, 40>(parts, before),
                48 => deal.run::<true, 48>(parts, before),
                56 => deal.run::<true, 56>(parts, before),
                64 => deal.run::<true, 64>(parts, before),
                _ => deal.run::<true, 0>(parts, before),
            };
        }
    }
}

struct Deal<'a> {
    form: &'a Form,
    lane: &'a Lane,
    event_type: u32,
    bytes: &'a [u8],
    text: &'a [u8],
}

impl Deal<'_> {
    /// A `SIZE` of zero stands for any.
    #[inline(never)]
    fn run<const PLAIN: bool, const SIZE: usize>(&self, parts: &mut [Part], mut tally: Tally) -> Tally {
        let size = if SIZE == 0 { self.form.layout.size } else { SIZE };
        let (key, event_type) = (self.lane.keys[self.event_type as usize], Some(self.event_type));
        let (time_offset, numbers_each) = (self.form.plain_time.unwrap_or(0), self.lane.numbers_each_event);
        let (mut clock, mut position) = (tally.clock, tally.items);
        for record in self.bytes.chunks_exact(size) {
            let time = match PLAIN {
                true => fields::word_at(record, time_offset) as i64,
                false => self.form.time(record).or(clock).unwrap_or(0),
            };
            position += 1;
            let shard = match &key {
                Some(key) if PLAIN => fields::shard_of(fields::plain_key(key, record), parts.len()),
                Some(key) => fields::shard_of(fields::key(key, record, self.text), parts.len()),
                None => (position / RUN_LEN % self.lane.spread) as usize,
            };
            let (part, moves_clock) = (&mut parts[shard], Some(time) > clock);
            if !moves_clock || numbers_each || part.open_type != event_type {
                let is_late = Some(time) < clock;
                let rank = if moves_clock { FIRST_AT_ITS_TIME } else { FIRST_AT_ITS_TIME + position };
                let clock = clock.map_or(time, |clock| clock.max(time));
                part.calls.push(Call { event_type, start: part.bytes.len(), position, rank, clock, is_late });
                part.open_type = event_type;
                tally.late_events += u32::from(is_late);
            }
            if moves_clock {
                clock = Some(time);
            }
            part.bytes.extend_from_slice(record);
            if !PLAIN {
                self.copy_text(part);
            }
        }
        Tally { clock, items: position, events: tally.events + (position - tally.items), ..tally }
    }

    /// Gives the part the long text of its last record.
    fn copy_text(&self, part: &mut Part) {
        let start = part.bytes.len() - self.form.layout.size;
        let record = &mut part.bytes[start..];
        for place in &self.form.text_words {
            let raw = fields::word_at(record, place.offset);
            let is_null = !fields::has_bit(place, record) || place.nulls == followby_kernel::Nulls::Sentinel(raw);
            let Some(span) = word::span_range(raw).filter(|_| !is_null) else { continue };
            // What pointed outside its text must still do so.
            let text = self.text.get(span.clone()).zip(u32::try_from(part.text.len()).ok());
            part.text.extend_from_slice(text.map_or(&[], |(text, _)| text));
            let moved = word::span(text.map_or(u32::MAX, |(_, offset)| offset), span.len());
            record[place.offset..][..8].copy_from_slice(&moved.to_le_bytes());
        }
    }
}
