//! The state of a running program, and the routines that move it.
//!
//! A *step* is one event, or one round of the timers of an instant. It has three phases: find every wait that the step
//! passes, move those partial matches in the order of the pattern's tree, then turn the matches into rows.
//!
//! Every allocation can fail, and leaves the state whole when it does. The rule that asked is then halted: it gives no
//! more rows, its state is freed when the step ends, and the other rules go on.

mod automaton;
mod calls;
mod caps;
mod causes;
mod classify;
mod conjunction;
mod dispatch;
mod distinct;
mod effort;
mod env;
mod eval;
mod feed;
mod fittings;
mod frames;
mod like;
mod lists;
mod load;
mod memory;
mod native;
mod operators;
mod output;
mod overlap;
mod pack;
mod packed;
mod packed_buckets;
mod partitions;
mod query;
mod queue;
mod recognize_dfa;
mod recognize_nfa;
mod remains;
mod repeat;
mod snapshot;
mod swap;
mod text;
mod timers;
mod tracing;
mod waits;

pub(crate) use causes::Lineage;
pub(crate) use env::read_slot;
pub(crate) use fittings::Fittings;
pub(crate) use frames::frame_charges;
pub(crate) use lists::list_item;
pub(crate) use load::Loaders;
pub use native::Notice;
pub(crate) use native::{Entrance, Entrances, Native, Status, Visit};
pub(crate) use packed::PackedSite;
pub(crate) use query::{Plan, Slider, Sliders};
pub(crate) use snapshot::{Reader, Restored, Writer, require};
pub(crate) use text::{held_bytes, text_bytes};

use std::sync::{Arc, Weak};

use crate::error::RunError;
use crate::observer::Observer;
use crate::store::Full;
use crate::store::agenda::Agenda;
use crate::store::arena::{Addr, Arena, NONE};
use crate::store::keys::KeyTable;
use crate::store::pages::Locked;
use crate::store::scratch::Scratch;
use crate::wiring::{Cx, Wiring};

/// A value or null. A null's word is zero, so a null is false, and is no reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Cell {
    pub word: u64,
    pub present: bool,
}

impl Cell {
    pub const NULL: Self = Self { word: 0, present: false };

    #[inline(always)]
    pub fn new(word: u64, present: bool) -> Self {
        Self { word: if present { word } else { 0 }, present }
    }

    #[inline(always)]
    pub fn of(word: u64) -> Self {
        Self { word, present: true }
    }

    #[inline(always)]
    pub fn long(self) -> Option<i64> {
        self.present.then_some(self.word as i64)
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RuleState {
    /// The frames with no parent, or the partitions, newest first.
    roots: Addr,
    oldest_partition: Addr,
    /// In a query, whose base is in `roots`, the instance at work.
    instance: Addr,
    /// In a slider that has seen an event, its one pane, and its group if it has just one.
    pane: Addr,
    group: Addr,
    /// In a slider, words for so many rows to come, which only native code takes. They are in no account.
    reserve: Addr,
    reserved: u32,
    /// It is off, retired, or has reached a limit.
    halted: bool,
    /// It is listed in `overdrawn`.
    is_overdrawn: bool,
    /// The events that a `match_recognize` has seen.
    rows_in: i64,
    /// Its share of whatever has run out, worked out only then.
    measure: u64,
}

#[derive(Clone, Copy, Default)]
struct SiteState {
    rule: u32,
    local: u32,
    /// The bucket last seen, and its key. A site with no key has just the one.
    bucket: Addr,
    key: u64,
    /// The queue of a constant period's timers.
    oldest: Addr,
    newest: Addr,
    offered_at: u64,
}

/// The key whose buckets the sites of a space remember, all of them, until a step ends.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Located {
    key: u64,
    step: u64,
}

/// A wait or timer that the step passed, with the rule and the site in the order in which they sort.
#[derive(Clone, Copy, Default)]
struct Hit {
    rule: u32,
    site: u32,
    frame: Addr,
}

/// A match that waits to become a row. It owns its environment, if it has one.
#[derive(Clone, Copy, Default)]
struct Match {
    rule: u32,
    birth: u64,
    arrival: u32,
    env: Addr,
}

pub(crate) struct Machine<O> {
    /// First, so that it is dropped before the memory.
    locks: Vec<Locked>,
    pub arena: Arena,
    pub regs: Vec<Cell>,
    keys: KeyTable,
    agenda: Agenda,
    pub rules: Vec<RuleState>,
    sites: Vec<SiteState>,
    /// For each key space.
    located: Vec<Located>,
    pub(crate) desk: native::Desk,

    pub clock: i64,
    pub started: bool,
    step: u64,
    serial: u64,
    /// How many long texts and lists there are. With none, no reference needs counting.
    held: u64,
    sweeper: packed_buckets::Sweeper,
    /// The bucket being stepped, which must not be reclaimed.
    pinned: Addr,
    /// The step that last swept all the state.
    swept_at: Option<u64>,
    /// The words split from larger blocks since then.
    split_words: u64,

    hits: Scratch<Hit>,
    matches: Scratch<Match>,
    /// The conditions without a class bit that the event passed.
    passed: Vec<u32>,
    /// References to give back when the step ends.
    loans: Scratch<u64>,
    /// Inserted events, those for named windows first: a cell for the type and the generation, then one for each
    /// field that some rule reads.
    queues: [Scratch<Cell>; 2],
    has_queued: bool,
    generation: u32,
    /// The events in this step's rows of one rule, sorted.
    taken: Scratch<u64>,
    /// The events in the matches that were suppressed.
    spoiled: Scratch<u64>,
    row: Vec<Cell>,
    changes: Scratch<query::Change>,
    /// The changes of tables and named windows, for their readers.
    notices: Scratch<query::Change>,
    tuples: Scratch<Addr>,
    focus: query::Focus,
    /// The join whose changes are listed.
    joining: Option<u32>,
    /// There is such a join, or a notice.
    has_query_work: bool,
    /// A slider's frames, for the row that enters and the row that leaves.
    slid: [[Cell; query::FRAME_CELLS]; 2],
    searched: effort::Searched,
    /// How many rows queries have offered.
    offered: u64,
    /// For each position of a row pattern, the step and the birth of the last run to take it.
    reached: Vec<(u64, u64)>,
    /// Stopped frames, which stay readable until the step ends.
    graveyard: Addr,
    /// The halted rules whose state is yet to be freed.
    remains: Vec<u32>,
    /// The sweep for their buckets goes round the key table and never starts again, or frequent swaps would starve it.
    remains_slot: usize,
    /// How often it has reached the end for the last of them. After twice, it has seen every slot.
    remains_laps: u8,
    any_halted: bool,
    /// The rules that have passed their caps in this step.
    overdrawn: Vec<u32>,
    /// A rule has halted or passed its cap in this step.
    is_at_limit: bool,
    /// The step has left something to deliver or to tidy.
    unsettled: bool,

    pub lineage: Option<Box<Lineage>>,
    pub fault: Option<RunError>,
    pub violations: u64,
    pub events: u64,
    pub late_events: u64,
    pub budget_bytes: usize,
    pub observer: O,
    /// For the functions that code calls.
    program: crate::Program,
    /// For the rare paths that start with no rule in hand.
    wiring: Weak<Wiring>,
}

impl<O: Observer> Machine<O> {
    /// Shares `budget_bytes` out, in 256ths, between the arena, the key table and the lists of one step.
    pub fn new(wiring: &Arc<Wiring>, budget_bytes: usize, fixed: bool, observer: O) -> Result<Self, Full> {
        let share = |parts: usize| budget_bytes / 256 * parts + budget_bytes % 256 * parts / 256;
        let Fittings { regs, agenda, rules, sites, located, passed, row, reached, remains, overdrawn } =
            Fittings::new(wiring);
        let mut machine = Self {
            locks: Vec::new(),
            arena: Arena::new(share(192), fixed)?,
            regs: Vec::new(),
            keys: KeyTable::new(share(12), fixed)?,
            agenda,
            rules,
            sites,
            located,
            desk: native::Desk::default(),
            clock: i64::MIN,
            started: false,
            step: 0,
            serial: 0,
            held: 0,
            sweeper: packed_buckets::Sweeper::default(),
            pinned: NONE,
            swept_at: None,
            hits: Scratch::new(share(12), fixed)?,
            matches: Scratch::new(share(16), fixed)?,
            passed,
            loans: Scratch::new(share(4), fixed)?,
            queues: [Scratch::new(share(2), fixed)?, Scratch::new(share(4), fixed)?],
            has_queued: false,
            changes: Scratch::new(share(7), fixed)?,
            notices: Scratch::new(share(2), fixed)?,
            tuples: Scratch::new(share(3), fixed)?,
            focus: query::Focus::default(),
            joining: None,
            has_query_work: false,
            slid: Default::default(),
            searched: effort::Searched::default(),
            offered: 0,
            split_words: 0,
            generation: 0,
            taken: Scratch::new(share(1), fixed)?,
            spoiled: Scratch::new(share(1), fixed)?,
            row,
            reached,
            graveyard: NONE,
            remains,
            remains_slot: 0,
            remains_laps: 0,
            overdrawn,
            is_at_limit: false,
            any_halted: false,
            unsettled: false,
            lineage: None,
            fault: None,
            violations: 0,
            events: 0,
            late_events: 0,
            budget_bytes,
            observer,
            program: wiring.program.clone(),
            wiring: Arc::downgrade(wiring),
        };
        machine.regs = regs;
        machine.note_addresses();
        machine.hold_constants(wiring.tables())?;
        Ok(machine)
    }

    pub fn lock_pages(&mut self) -> std::io::Result<()> {
        let of_patterns = [self.hits.pages(), self.matches.pages(), self.taken.pages(), self.spoiled.pages()];
        let of_queries = [self.changes.pages(), self.notices.pages(), self.tuples.pages()];
        let others =
            [self.arena.pages(), self.keys.pages(), self.loans.pages(), self.queues[0].pages(), self.queues[1].pages()];
        let of_causes: Vec<_> = self.lineage.iter().flat_map(|lineage| lineage.history.pages()).collect();
        for pages in others.iter().chain(&of_patterns).chain(&of_queries).chain(&of_causes) {
            self.locks.push(pages.lock()?);
        }
        Ok(())
    }
}

/// The positions of the set bits, from the lowest.
#[inline(always)]
pub(crate) fn bits(mask: impl Into<u64>) -> impl Iterator<Item = u32> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        bit
    })
}
