//! Takes in the events of a program that tracks causes, and runs the ops that read its history.
//!
//! Such a program's records come one at a time, since each joins the history before any rule sees it.

use super::env::read_slot;
use super::lists::list_item;
use super::text::text_bytes;
use super::{Cell, Machine};
use crate::batch::Records;
use crate::engine::{Call, Links};
use crate::error::RunError;
use crate::history::{History, Name, Origin};
use crate::observer::{Arrival, Observer};
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{CausalKey, CausalOp, Kinship, Op};
use crate::wiring::Wiring;
use crate::word;

/// A machine has one exactly when its program tracks causes.
pub(crate) struct Lineage {
    pub history: History,
    /// The serial of the event being handled, or zero.
    pub(super) current: u64,
    /// The words of the `Members` aggregate that was last loaded, until they are freed.
    pub(super) loaded_group: std::cell::Cell<Addr>,
    pub(super) watches: Vec<super::tracing::Watch>,
}

impl Lineage {
    pub fn new(history: History) -> Box<Self> {
        Box::new(Self { history, current: 0, loaded_group: NONE.into(), watches: Vec::new() })
    }
}

/// Gathers serials into one. It makes no node for fewer than two.
#[derive(Default)]
pub(super) struct Bundler {
    first: u64,
    is_open: bool,
}

impl Bundler {
    pub fn add(&mut self, history: &mut History, serial: u64) {
        if self.first == 0 {
            self.first = serial;
        } else if serial != 0 && serial != self.first {
            if !std::mem::replace(&mut self.is_open, true) {
                history.graph.link(self.first);
            }
            history.graph.link(serial);
        }
    }
}

impl<O: Observer> Machine<O> {
    #[inline(never)]
    pub(crate) fn feed_caused(&mut self, wiring: &Wiring, call: &Call<'_>, sink: &mut dyn Sink) {
        let (event_type, records, links) = match *call {
            Call::Push(event_type, records, _) | Call::PushBatch(event_type, records) => (event_type, records, None),
            Call::PushCaused(event_type, records, links) => (event_type, records, Some(links)),
            Call::Advance(time) => return self.move_clock(wiring, time, sink),
        };
        let Some(index) = wiring.program.position(event_type) else {
            return self.fault = Some(RunError::UnknownType);
        };
        let (bytes, record_bytes) = (records.bytes.len(), wiring.ports[index].size);
        if bytes != record_bytes && !(matches!(call, Call::PushBatch(..)) && bytes.is_multiple_of(record_bytes)) {
            return self.fault = Some(RunError::Size { bytes, record_bytes });
        }
        for bytes in records.bytes.chunks_exact(record_bytes) {
            self.feed_linked(wiring, index, Records { bytes, ..records }, links, sink);
            if self.fault.is_some() {
                break;
            }
        }
    }

    fn feed_linked(
        &mut self,
        wiring: &Wiring,
        ty: usize,
        record: Records<'_>,
        links: Option<&Links<'_>>,
        sink: &mut dyn Sink,
    ) {
        let port = &wiring.ports[ty];
        let Some(time) = self.time_or_fault(port, record.bytes) else { return self.events += 1 };
        self.late_events += u64::from(time < self.clock);
        self.move_clock(wiring, time, sink);
        // What timers make comes before this event, and so it is counted only now.
        self.events += 1;
        let had_fault = self.fault.is_some();
        // A type with keys or an outline has a condition that every event passes, so its fields are loaded.
        let class = self.load(port, record);
        if class.is_some() || had_fault || self.fault.is_none() {
            self.admit_input(wiring, ty, links, class.is_some());
        }
        match class {
            Some(class) => self.handle_input(wiring, port, class, sink),
            None => self.settle(wiring, sink),
        }
        self.forget_current();
    }

    /// Timers and loaded rows are no events.
    #[inline(always)]
    pub(super) fn forget_current(&mut self) {
        self.lineage.iter_mut().for_each(|lineage| lineage.current = 0);
    }

    fn admit_input(&mut self, wiring: &Wiring, ty: usize, links: Option<&Links<'_>>, is_loaded: bool) {
        let Some(kinship) = wiring.tables().causes.as_ref().map(|causes| &causes.types[ty]) else { return };
        if is_loaded {
            self.link_by_keys(kinship);
        }
        let (Some(lineage), position) = (&mut self.lineage, self.events) else { return };
        let (history, id) = (&mut lineage.history, links.and_then(|links| links.id));
        if let Some(links) = links {
            (links.causes)(&mut |cause| match kinship.is_closed {
                true => history.overrule(),
                false => history.link_id(cause, position),
            });
        }
        lineage.current = history.graph.add(if id.is_some() { Origin::Named } else { Origin::Unnamed }, position);
        history.set_id(id, position, lineage.current);
        if is_loaded {
            self.become_source(kinship);
            self.note_event(wiring, ty, Arrival::Input { id, position });
        }
    }

    /// Adds an inserted event, whose fields are in the registers, to the history.
    #[inline(never)]
    pub(super) fn admit_inserted(&mut self, wiring: &Wiring, ty: usize, members: u64, statement: usize) {
        let Some(kinship) = wiring.tables().causes.as_ref().map(|causes| &causes.types[ty]) else { return };
        self.link_by_keys(kinship);
        let Some(lineage) = &mut self.lineage else { return };
        if members != 0 {
            lineage.history.link(members);
        }
        lineage.current = lineage.history.graph.add(Origin::Made, self.events);
        self.become_source(kinship);
        self.note_event(wiring, ty, Arrival::Inserted { statement, members });
    }

    fn link_by_keys(&mut self, kinship: &Kinship) {
        for key in &kinship.caused_by {
            if let (Some(name), Some(lineage)) = (self.causal_key(key), &mut self.lineage) {
                lineage.history.link_key(name);
            }
        }
    }

    fn become_source(&mut self, kinship: &Kinship) {
        for key in &kinship.sources {
            if let (Some(name), Some(lineage)) = (self.causal_key(key), &mut self.lineage) {
                lineage.history.set_key(name, lineage.current);
            }
        }
    }

    /// The current event's key, unless it fails the test or a part is null.
    fn causal_key(&mut self, key: &CausalKey) -> Option<Name> {
        let name = self.try_causal_key(key);
        name.inspect_err(|Full| self.out_of_memory(None)).ok().flatten()
    }

    fn try_causal_key(&mut self, key: &CausalKey) -> Result<Option<Name>, Full> {
        let mut name = self.holds(key.test.as_ref(), NONE)?.then_some(Name::of_word(key.space, 0));
        for part in &key.parts {
            let cell = self.value(&part.value, NONE)?;
            let is_long = part.counted && word::is_held(cell.word);
            name = name.filter(|_| cell.present).map(|name| match is_long {
                true => name.and(text_bytes(&self.arena, &cell.word)).and(&[]),
                false if key.parts.len() == 1 => Name::of_word(key.space, cell.word),
                false => name.and(&cell.word.to_le_bytes()),
            });
        }
        Ok(name)
    }

    /// Gives the code that runs next.
    #[inline(never)]
    pub(super) fn run_causal<'c>(&mut self, kind: CausalOp, op: &Op, code: &'c [Op]) -> &'c [Op] {
        let has_arguments = matches!(kind, CausalOp::Bundle | CausalOp::BundleList);
        let (arguments, after) = code.split_at(if has_arguments { op.b as usize } else { 0 });
        self.regs[op.to as usize] = self.causal_value(kind, op, arguments).unwrap_or(Cell::NULL);
        after
    }

    fn causal_value(&mut self, kind: CausalOp, op: &Op, arguments: &[Op]) -> Option<Cell> {
        let Lineage { history, current, .. } = &mut **self.lineage.as_mut()?;
        let mut bundler = Bundler::default();
        let serial = match kind {
            CausalOp::Serial => *current,
            CausalOp::AnyRoot => history.graph.roots(*current).first,
            CausalOp::Root { is_second } => {
                let roots = Some(history.graph.roots(*current)).filter(|roots| !roots.are_many())?;
                if is_second { roots.second } else { roots.first }
            }
            CausalOp::Leads => {
                let (cause, effect) = (self.regs[op.a as usize].long()?, self.regs[op.b as usize].long()?);
                return Some(Cell::of(history.graph.leads(cause as u64, effect as u64).into()));
            }
            CausalOp::Bundle => {
                arguments.iter().for_each(|argument| bundler.add(history, self.regs[argument.a as usize].word));
                self.close_bundle(bundler)
            }
            CausalOp::BundleList => {
                let list = self.regs[op.a as usize].word;
                for index in 0..word::list_len(list) {
                    let item = list_item(&self.arena, list, index);
                    bundler.add(history, read_slot(&self.arena, item, arguments[0].a).word);
                }
                self.close_bundle(bundler)
            }
            CausalOp::BundleGroup => self.bundle_group(),
        };
        Some(Cell::new(serial, serial != 0))
    }

    /// Gives zero for no event.
    pub(super) fn close_bundle(&mut self, bundler: Bundler) -> u64 {
        let (true, Some(lineage)) = (bundler.is_open, &mut self.lineage) else { return bundler.first };
        let serial = lineage.history.graph.add(Origin::Made, self.events);
        if O::WATCHES {
            self.observer.bundled(serial, &mut lineage.history.graph.causes_of(serial));
        }
        serial
    }
}
