//! Snapshots: all the state, written as what it means and not as it lies in the arena.
//!
//! | Bytes | What they hold |
//! |---|---|
//! | 8 | The magic number |
//! | 4 | The version, little-endian |
//! | 4 | The CRC-32 of all that follows |
//! | the rest | The clock and the counters; the variables; then each statement, with the length of its state; then the history of causes, if the program keeps one |
//!
//! Numbers are LEB128. Text and lists are written where a statement first holds them, and named by number after that.
//! Restoring builds the state with the machine's own routines, and checks all that they would assume.

mod bytes;
mod frames;
mod partitions;
mod runs;
mod values;

use std::collections::HashMap;

pub(crate) use bytes::{Reader, Writer};

use super::query::Qx;
use super::{Cx, Machine};
use crate::account::RuleStatus;
use crate::error::{SetupError, SnapshotError};
use crate::observer::Observer;
use crate::remote::Shared;
use crate::store::Full;
use crate::store::arena::Addr;
use crate::tables::Body;
use crate::update::{Changes, pair_off};
use crate::wiring::Wiring;

const MAGIC: &[u8; 8] = b"\x89FBYSNP\n";
/// Goes up with every change to the format, or to what a rule's slots, states or nodes mean. Every earlier version
/// must still be read: see docs/compatibility.md.
const VERSION: u32 = 1;

const LEFT_OVER: &str = "it has bytes that belong to nothing";

/// Why state could not be restored.
pub(crate) enum Fault {
    Damaged(&'static str),
    Full,
}

impl From<Full> for Fault {
    fn from(_: Full) -> Self {
        Self::Full
    }
}

pub(crate) type Restored<T = ()> = Result<T, Fault>;

pub(crate) fn require(holds: bool, cause: &'static str) -> Restored {
    if holds { Ok(()) } else { Err(Fault::Damaged(cause)) }
}

/// Writes the state of one statement.
pub(super) struct Saver<'a, O> {
    pub machine: &'a Machine<O>,
    pub out: Writer,
    /// The numbers of the texts and lists written so far.
    numbers: HashMap<Addr, u64>,
    /// The buckets of packed runs, by site.
    buckets: &'a HashMap<u32, Vec<Addr>>,
}

/// Reads the state of one statement.
pub(super) struct Loader<'a, O> {
    pub machine: &'a mut Machine<O>,
    wiring: &'a Wiring,
    pub input: Reader<'a>,
    /// The texts and lists read so far, each with a reference, and a list with the rule and the slot that it suits.
    held: Vec<(u64, Option<[u32; 2]>)>,
    /// The timers of constant periods, as their sites, deadlines and links. They are queued last, in order.
    timers: Vec<(u32, i64, Addr)>,
}

/// A statement as the snapshot has it.
struct Saved<'a> {
    name: &'a str,
    fingerprint: u64,
    shape: u64,
    status: RuleStatus,
    rows: u64,
    lost: u64,
    state: &'a [u8],
}

impl<'a> Saved<'a> {
    fn read_all(input: &mut Reader<'a>) -> Restored<Vec<Self>> {
        (0..input.count()?).map(|_| Self::read(input)).collect()
    }

    fn read(input: &mut Reader<'a>) -> Restored<Self> {
        let name = str::from_utf8(input.bytes()?).map_err(|_| Fault::Damaged("a rule's name is not UTF-8"))?;
        let (fingerprint, shape) = (input.word()?, input.word()?);
        let status = RuleStatus::ALL[input.below(RuleStatus::ALL.len())? as usize];
        Ok(Self { name, fingerprint, shape, status, rows: input.count()?, lost: input.count()?, state: input.bytes()? })
    }
}

fn open(snapshot: &[u8]) -> Result<Reader<'_>, SnapshotError> {
    let rest = snapshot.strip_prefix(MAGIC).ok_or(SnapshotError::NotASnapshot)?;
    let cut_short = SnapshotError::Damaged { cause: "it is cut short" };
    let (version, rest) = rest.split_first_chunk().ok_or(cut_short.clone())?;
    let (checksum, body) = rest.split_first_chunk().ok_or(cut_short)?;
    match u32::from_le_bytes(*version) {
        version if version > VERSION => Err(SnapshotError::Newer { version }),
        VERSION if u32::from_le_bytes(*checksum) == crc32fast::hash(body) => Ok(Reader(body)),
        _ => Err(SnapshotError::Damaged { cause: "its checksum is wrong" }),
    }
}

impl<O: Observer> Machine<O> {
    pub(crate) fn snapshot(&self, wiring: &Wiring, shared: &Shared) -> Vec<u8> {
        let buckets = self.packed_buckets(wiring);
        let saver = || Saver { machine: self, out: Writer::default(), numbers: HashMap::new(), buckets: &buckets };
        let mut whole = saver();
        whole.out.time(self.started.then_some(self.clock));
        let earlier = [shared.earlier_rows.get(), shared.earlier_lost.get()];
        let counts = [self.step, self.serial, self.events, self.late_events, self.violations];
        counts.into_iter().chain(earlier).for_each(|count| whole.out.word(count));
        whole.out.word(wiring.tables().variables.len() as u64);
        for variable in &wiring.tables().variables {
            whole.out.word(variable.fingerprint);
            whole.out.word(variable.ty.is_counted());
            whole.cell(self.regs[variable.reg as usize], variable.ty.is_counted());
        }
        let mut out = whole.out;
        out.word(wiring.program.rules().len() as u64);
        for (statement, (rule, &(fingerprint, shape))) in
            wiring.program.rules().iter().zip(wiring.program.identities()).enumerate()
        {
            let (main, mut state) = (wiring.main_rule(statement), saver());
            if main.account.status() == RuleStatus::Running {
                main.parts.clone().for_each(|id| state.rule(wiring, wiring.cx(id)));
            }
            out.bytes(rule.name.as_bytes());
            let counts = [main.account.status() as u64, main.account.rows.get(), main.account.lost.get()];
            [fingerprint, shape.meaning].iter().chain(&counts).for_each(|&word| out.word(word));
            out.bytes(&state.out.0);
        }
        if let Some(lineage) = &self.lineage {
            let mut history = Writer::default();
            lineage.history.save(&mut history);
            out.bytes(&history.0);
        }
        [&MAGIC[..], &VERSION.to_le_bytes(), &crc32fast::hash(&out.0).to_le_bytes(), &out.0].concat()
    }

    /// The machine is new, and after an error is good for nothing.
    pub(crate) fn restore(&mut self, wiring: &Wiring, shared: &Shared, snapshot: &[u8]) -> Result<Changes, SetupError> {
        let budget_bytes = self.budget_bytes;
        let error = |fault| match fault {
            Fault::Damaged(cause) => SetupError::Snapshot(SnapshotError::Damaged { cause }),
            Fault::Full => SetupError::Memory { budget_bytes },
        };
        let mut loader = Loader::new(self, wiring, open(snapshot).map_err(SetupError::Snapshot)?);
        loader.header(shared).map_err(error)?;
        let mut rest = Reader(&snapshot[snapshot.len() - std::mem::take(&mut loader.input.0).len()..]);
        let saved = loader.finish().and_then(|()| Saved::read_all(&mut rest)).map_err(error)?;
        self.restore_history(rest).map_err(error)?;

        let identities = wiring.program.identities();
        let sources = pair_off(
            saved.iter().map(|saved| saved.fingerprint),
            identities.iter().map(|&(fingerprint, _)| fingerprint),
        );
        let mut is_kept = vec![false; saved.len()];
        for (statement, &source) in sources.iter().enumerate() {
            let Some(source) = source else { continue };
            if saved[source].shape != identities[statement].1.meaning {
                return Err(SetupError::Snapshot(SnapshotError::OtherForm { rule: saved[source].name.to_owned() }));
            }
            self.restore_statement(wiring, wiring.main_rule(statement), &saved[source]).map_err(error)?;
            is_kept[source] = true;
        }
        for (ended, _) in saved.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
            shared.earlier_rows.add(ended.rows);
            shared.earlier_lost.add(ended.lost);
        }
        self.start_late(wiring, wiring.live_rules().filter(|cx| sources[cx.statement as usize].is_none()));
        Ok(Changes::new(&saved.iter().map(|saved| saved.name).collect::<Vec<_>>(), &wiring.program, &sources))
    }

    fn restore_history(&mut self, mut rest: Reader<'_>) -> Restored {
        let history = (!rest.0.is_empty()).then(|| rest.bytes()).transpose()?;
        if let (Some(mut input), Some(lineage)) = (history.map(Reader), &mut self.lineage) {
            lineage.history.restore(&mut input, self.events)?;
            require(input.0.is_empty(), LEFT_OVER)?;
        }
        require(rest.0.is_empty(), LEFT_OVER)
    }

    fn restore_statement(&mut self, wiring: &Wiring, main: &Cx, saved: &Saved<'_>) -> Restored {
        // Its table may have been restored as off, and taken it along, before it was switched on again.
        main.parts.clone().for_each(|id| self.rules[id as usize].halted = false);
        self.remains.retain(|rule| !main.parts.contains(rule));
        main.account.set_status(RuleStatus::Running);
        main.account.rows.set(saved.rows);
        main.account.lost.set(saved.lost);
        if saved.status != RuleStatus::Running {
            self.stop_statement(main, saved.status);
            return Ok(());
        }
        let mut loader = Loader::new(self, wiring, Reader(saved.state));
        main.parts.clone().try_for_each(|id| loader.rule(wiring.cx(id)))?;
        loader.finish()?;
        let is_table = matches!(&main.rule.body, Body::Query(query) if query.is_shared);
        require(self.started || is_table || main.account.words.get() == 0, "it has state from before the clock started")
    }
}

impl<O: Observer> Saver<'_, O> {
    fn rule(&mut self, wiring: &Wiring, cx: &Cx) {
        match &cx.rule.body {
            Body::Query(_) => self.query(Qx::at(wiring, cx.id)),
            Body::Stream => {}
            Body::Pattern(_) => self.pattern(cx),
            Body::Recognize(recognizer) => self.partitions(cx, recognizer),
        }
    }
}

impl<'a, O: Observer> Loader<'a, O> {
    fn new(machine: &'a mut Machine<O>, wiring: &'a Wiring, input: Reader<'a>) -> Self {
        Self { machine, wiring, input, held: Vec::new(), timers: Vec::new() }
    }

    fn rule(&mut self, cx: &Cx) -> Restored {
        match &cx.rule.body {
            Body::Stream => Ok(()),
            Body::Query(_) => self.query(Qx::at(self.wiring, cx.id)),
            Body::Pattern(pattern) => self.pattern(cx, pattern),
            Body::Recognize(recognizer) => self.partitions(cx, recognizer),
        }
    }

    fn finish(mut self) -> Restored {
        self.timers.sort_by_key(|&(site, due, _)| (site, due));
        self.timers.iter().for_each(|&(site, due, link)| self.machine.enqueue_timer(site, link, due));
        self.held.iter().for_each(|&(word, _)| self.machine.release(word));
        require(self.input.0.is_empty(), LEFT_OVER)
    }

    /// Restores all but the statements.
    fn header(&mut self, shared: &Shared) -> Restored {
        let (machine, input) = (&mut *self.machine, &mut self.input);
        let clock = input.time()?;
        (machine.started, machine.clock) = (clock.is_some(), clock.unwrap_or(i64::MIN));
        for count in [
            &mut machine.step,
            &mut machine.serial,
            &mut machine.events,
            &mut machine.late_events,
            &mut machine.violations,
        ] {
            *count = input.count()?;
        }
        shared.earlier_rows.set(input.count()?);
        shared.earlier_lost.set(input.count()?);
        let variables = self.wiring.tables().variables.iter();
        let by_identity: HashMap<_, _> = variables.map(|it| ((it.fingerprint, it.ty.is_counted()), it.reg)).collect();
        for _ in 0..self.input.count()? {
            let (fingerprint, counted) = (self.input.word()?, self.input.flag()?);
            let cell = self.cell(counted)?;
            if let Some(&reg) = by_identity.get(&(fingerprint, counted)) {
                let old = std::mem::replace(&mut self.machine.regs[reg as usize], cell);
                if counted {
                    self.machine.retain(cell.word);
                    self.machine.release(old.word);
                }
            }
        }
        Ok(())
    }
}
