//! Native code: the usual steps of a program, written as x86-64 instructions when it is bound to its layouts.
//!
//! The tables stay the source of truth. Each routine here is the twin of a general one, and works on the same state.
//! Wherever a step needs more (a null, a full bucket, an op that is rare), it calls the general routine or leaves the
//! event to it. So both give the same rows, and either may take any step.
//!
//! There is none on other systems, for [`Isa::Scalar`], or where the system refuses to run generated code.

mod ahead;
mod door;
pub(crate) mod emit;
mod feed;
mod fields;
mod frames;
mod gate;
mod index;
mod link;
mod offers;
mod packed;
mod recognize;
mod rows;
mod steps;
pub(crate) mod stores;
pub(crate) mod values;
pub(crate) mod x86;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use self::emit::{Event, RECORD};
use self::gate::Executable;
pub use self::gate::Notice;
pub(crate) use self::gate::{Entrance, Visit};
use self::link::{Block, Linker};
use self::rows::{FOUND_MAX, Found};
use self::x86::{R8, RDI};
use super::query::COLUMNS_MAX;
use super::{Cell, Cx, Machine};
use crate::simd::Isa;
use crate::store::Full;
use crate::store::arena::Addr;
use crate::tables::{Due, FIRST_GLOBAL, Global, Operand, PANES_SITE, Reg, Site, Timer};
use crate::wiring::Wiring;

/// The most ops in code that is written out.
const TEMPORARIES: usize = 32;
/// In place of a rule, for work that all rules share.
const NO_RULE: u32 = u32::MAX;
/// A program with more gets no code for its rarer steps, so that it starts quickly.
const RULES_WITH_ALL_ROUTINES_MAX: usize = 256;

/// How a routine ended.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Status {
    Done,
    /// Done, and a `@never` rule has given a row. Only a door says so.
    Violated,
    /// The step is over, but for its rows, its tidying or the timers that it has set.
    Unsettled,
    /// A timer is due first. Nothing has changed.
    Due,
    /// A timer's step is over but for the same things, and the record is yet to be handled.
    Interrupted,
    /// The general routine must take the step.
    Declined,
    Panicked,
}

/// The step's hits, as one word that is zero if there is none.
#[derive(Default)]
#[repr(C, align(8))]
pub(crate) struct Hits {
    pub lone_frame: Addr,
    /// The machine's list has some.
    pub are_listed: u32,
}

/// What native code keeps in the machine.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Desk {
    /// The addresses of the machine's vectors.
    pub regs: usize,
    pub rules: usize,
    pub sites: usize,
    pub located: usize,
    pub row: usize,
    /// Those of the key table, which are quicker to load than to spell.
    pub multiplier: u64,
    pub mixed_in: u64,
    /// For reading a wire field of text.
    pub past_text: [u64; 9],
    pub padded_text: u64,
    pub visit: usize,
    pub stack: usize,
    /// Of the entry at work, if that reads records.
    pub port: u32,
    /// Doors may take events: the clock has started, no fault waits, and there is no state but that of running rules.
    pub is_open: bool,
    /// The address of the engine's published counters.
    pub shared: usize,
    /// A block of records, and a bit for each that is yet to be handled.
    pub first: usize,
    pub left: u64,
    /// The bits that follow the lowest, and the address and the class of the next record.
    pub next: [u64; 3],
    /// For helpers.
    pub record: usize,
    pub class: u64,
    /// The step whose record is in the registers.
    pub loaded_at: u64,
    pub hits: Hits,
    pub lone_site: u32,
    pub is_sifted: bool,
    pub has_panicked: bool,
    pub lone_routine: usize,
    pub found_bytes: usize,
    /// Of the row that enters a slider, and of the row that leaves.
    pub columns: [[u64; COLUMNS_MAX]; 2],
    pub temporaries: [u64; TEMPORARIES],
    pub found: [Found; FOUND_MAX],
    /// For each record of a block, how far its state has been fetched.
    pub trails: [[usize; 32]; 2],
}

/// A cell, as it comes back in two registers.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Reply([u64; 2]);

impl Reply {
    pub fn of(cell: Cell) -> Self {
        Self([cell.word, cell.present.into()])
    }
}

/// General code that native code calls, with up to three words. It captures nothing.
pub(crate) trait Helper: Fn(Aid<'_, '_>, u64, u64, u64) -> Reply + Copy + 'static {}

impl<F: Fn(Aid<'_, '_>, u64, u64, u64) -> Reply + Copy + 'static> Helper for F {}

pub(crate) struct Aid<'a, 'v> {
    pub machine: &'v mut Machine<()>,
    pub visit: &'v mut Visit<'a>,
}

impl<'a> Aid<'a, '_> {
    #[inline(always)]
    pub fn cx(&self, rule: u64) -> &'a Cx {
        self.visit.wiring.cx(rule as u32)
    }

    /// Has the event's fields in the registers.
    #[inline(always)]
    pub fn with_event(self) -> Self {
        if let Some((port, record)) = self.machine.desk.record_at_work(self.visit.wiring)
            && std::mem::replace(&mut self.machine.desk.loaded_at, self.machine.step) != self.machine.step
        {
            self.machine.load_plain(&port.loaders, record);
        }
        self
    }

    fn operand(&self, index: u64) -> &'a Operand {
        &self.visit.wiring.native.as_ref().expect("its code is running").operands[index as usize]
    }

    fn or_halt_any<T: Default>(self, rule: u64, result: Result<T, Full>) -> T {
        result.unwrap_or_else(|Full| {
            self.machine.out_of_memory(Some(rule as u32).filter(|&rule| rule != NO_RULE));
            T::default()
        })
    }
}

/// The routines of one event type.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entrances {
    /// Takes one record, from the push to its end.
    door: Option<Entrance>,
    for_records: Option<Entrance>,
    for_registers: Option<Entrance>,
    /// Fetches the state that a block of records will need.
    ahead: Option<Entrance>,
    /// With less state than this, that takes longer than it saves.
    fetched_bytes_min: u64,
}

/// A wiring's native code. It has the addresses of that wiring's accounts.
pub(crate) struct Native {
    executable: Executable,
    /// For each site, what its timer's falling due does.
    timers: Vec<Option<Block>>,
    /// Runs one of those.
    for_timer: Entrance,
    /// Those that helpers work out.
    operands: Vec<Operand>,
}

/// What the routines of one wiring share while they are written.
pub(crate) struct Workshop<'a> {
    wiring: &'a Wiring,
    linker: RefCell<Linker>,
    ways_out: RefCell<HashMap<usize, usize>>,
    /// The offset of [`gate::early_exit`].
    early_exit: usize,
    operands: RefCell<Vec<Operand>>,
    /// For each rule, the routine that gives its rows.
    row_routines: RefCell<HashMap<u32, Block>>,
    /// The hash table that was written last.
    last_table: std::cell::Cell<Option<index::Table>>,
    variables: HashSet<Reg>,
    /// Some rule is `@never`.
    can_violate: bool,
    /// For each key space, in order.
    keyed_sites: BTreeMap<u32, Vec<u32>>,
}

impl<'a> Workshop<'a> {
    fn new(wiring: &'a Wiring) -> Self {
        let mut keyed_sites = BTreeMap::<u32, Vec<u32>>::new();
        for (site, table) in wiring.live_rules().flat_map(|cx| cx.sites().zip(&cx.rule.sites)) {
            table.space().into_iter().for_each(|space| keyed_sites.entry(space).or_default().push(site));
        }
        keyed_sites.values_mut().for_each(|sites| sites.sort_unstable());
        let variables = wiring.tables().variables.iter().map(|variable| variable.reg).collect();
        let can_violate = wiring.live_rules().any(|cx| cx.rule.never);
        let (ways_out, operands, row_routines, last_table) = Default::default();
        let linker = RefCell::<Linker>::default();
        let early_exit = linker.borrow_mut().add_code(gate::early_exit());
        Self {
            wiring,
            linker,
            ways_out,
            early_exit,
            operands,
            row_routines,
            last_table,
            variables,
            can_violate,
            keyed_sites,
        }
    }

    fn constant(&self, reg: Reg) -> Option<u64> {
        let &Global::Word(word) = self.wiring.tables().globals.get(reg.checked_sub(FIRST_GLOBAL)? as usize)? else {
            return None;
        };
        (!self.variables.contains(&reg)).then_some(word)
    }

    /// Gives the number by which a helper finds it.
    fn keep(&self, operand: &Operand) -> u64 {
        self.operands.borrow_mut().push(operand.clone());
        self.operands.borrow().len() as u64 - 1
    }

    fn sites_keyed_in(&self, space: u32) -> &[u32] {
        self.keyed_sites.get(&space).map_or(&[], |sites| sites)
    }

    fn timer_routines(&'a self) -> Vec<Option<Block>> {
        let mut timers = vec![None; self.wiring.listeners.len()];
        for cx in self.wiring.live_rules() {
            if let Some(slider) = self.wiring.slider(cx.first_site + PANES_SITE).filter(|_| cx.plan.is_some()) {
                let routine = slider.is_timed().then(|| self.routine(Event::None, |code| code.slide_out(slider)));
                timers[(cx.first_site + PANES_SITE) as usize] = routine;
            }
            if !self.has_frame_code(cx) {
                continue;
            }
            for (site, table) in (0..).zip(&cx.rule.sites) {
                if let Site::Timer(Timer { due: Due::After(_), .. }) = table {
                    let routine = self.routine(Event::None, |code| code.advance_frame(cx, site));
                    timers[(cx.first_site + site) as usize] = Some(routine);
                }
            }
        }
        timers
    }

    /// Where runs are packed, frames are rare.
    fn has_frame_code(&self, cx: &Cx) -> bool {
        cx.native_tail().is_some() && !(self.is_large() && self.wiring.packed_start(cx.id).is_some())
    }

    fn is_large(&self) -> bool {
        self.wiring.rules.len() > RULES_WITH_ALL_ROUTINES_MAX
    }
}

impl Native {
    /// Also gives the entrances of each port.
    pub fn new(wiring: &Wiring) -> Option<(Self, Vec<Entrances>)> {
        if wiring.isa == Isa::Scalar || !cfg!(all(target_arch = "x86_64", target_os = "linux")) {
            return None;
        }
        let shop = Workshop::new(wiring);
        let timers = shop.timer_routines();
        let for_timer = shop.entry(Event::None, |code| {
            code.mov(RDI, RECORD);
            code.call_routine(R8);
            code.deliver_found();
        });
        let has_timers = timers.iter().any(Option::is_some);
        let entries = wiring.ports.iter().map(|port| {
            // An event with causes enters the history before any rule sees it.
            let is_read_in_place = port.lies_open() && !wiring.program.tracks_causes();
            shop.last_table.set(None);
            let for_records = is_read_in_place.then(|| shop.entry_for_records(port, has_timers)).flatten();
            let (ahead, fetched_bytes_min) = for_records.and_then(|_| shop.entry_for_fetching(port)).unzip();
            let door = for_records.map(|_| shop.door(port, has_timers));
            let wants_both = !is_read_in_place || !shop.is_large();
            let for_registers = wants_both.then(|| shop.entry_for_registers(port)).flatten();
            ([door, for_records, for_registers, ahead], fetched_bytes_min.unwrap_or(u64::MAX))
        });
        let (entries, executable) = (entries.collect::<Vec<_>>(), Executable::new(&shop.linker.borrow())?);
        let entrances = entries.into_iter().map(|(entries, fetched_bytes_min)| {
            let [door, for_records, for_registers, ahead] = entries.map(|entry| Some(executable.entrance(entry?)));
            Entrances { door, for_records, for_registers, ahead, fetched_bytes_min }
        });
        let (entrances, for_timer) = (entrances.collect(), executable.entrance(for_timer));
        Some((Self { executable, timers, for_timer, operands: shop.operands.take() }, entrances))
    }
}
