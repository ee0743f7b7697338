//! Hands events and timers to native code, and finishes what it leaves.

use super::fields::past_text;
use super::gate::{Entrance, Visit, resume_panic};
use super::{Aid, Reply, Status};
use crate::batch::Records;
use crate::machine::Machine;
use crate::machine::feed::{Picked, Sorted};
use crate::observer::{Lent, Observer};
use crate::port::Port;
use crate::row::Sink;
use crate::store::agenda::NEVER;
use crate::store::arena::Addr;
use crate::store::keys::{MIXED_IN, MULTIPLIER};
use crate::wiring::Wiring;

impl Port {
    #[inline]
    pub fn has_native_code(&self) -> bool {
        self.entrances.for_records.is_some()
    }
}

impl Aid<'_, '_> {
    /// Gives the routine and the argument of the step that it has begun, or zero.
    #[inline(always)]
    pub(super) fn take_lone_timer(self, time: i64) -> Reply {
        let (wiring, is_due) = (self.visit.wiring, self.machine.agenda.next_due() <= time.min(NEVER - 1));
        let taken = wiring.native.as_ref().filter(|_| is_due).and_then(|native| {
            let routine = native.timers[self.machine.agenda.first()? as usize]?;
            Some([native.executable.address_of(routine) as u64, self.machine.take_lone_timer(wiring)?.1.into()])
        });
        Reply(taken.unwrap_or_default())
    }
}

impl<O: Observer> Machine<O> {
    /// Must follow each change of the vectors that a swap replaces.
    pub(crate) fn note_addresses(&mut self) {
        let desk = &mut self.desk;
        (desk.regs, desk.row) = (self.regs.as_mut_ptr().expose_provenance(), self.row.as_mut_ptr().expose_provenance());
        (desk.multiplier, desk.mixed_in, desk.past_text) = (MULTIPLIER, MIXED_IN, past_text());
        desk.rules = self.rules.as_mut_ptr().expose_provenance();
        desk.sites = self.sites.as_mut_ptr().expose_provenance();
        desk.located = self.located.as_mut_ptr().expose_provenance();
    }

    /// Native code expects a clock, and no state but that of running rules.
    #[inline(always)]
    pub(super) fn suits_native_code(&self) -> bool {
        self.started & !self.has_remains()
    }

    /// Native code tells no observer.
    #[inline(always)]
    fn run_entry(&mut self, entry: Option<Entrance>, on: (usize, u64), visit: Visit<'_>) -> Status {
        let entry = entry.filter(|_| self.suits_native_code());
        let (Some(entry), Some(Lent(machine))) = (entry, O::unobserved(Lent(self))) else { return Status::Declined };
        match entry.run(visit, machine, (on.0, Some(on.1))) {
            Status::Panicked => resume_panic(&mut machine.desk),
            status => status,
        }
    }

    /// As a door, but it counts and publishes nothing. The record has the port's size.
    #[inline(always)]
    fn try_record(&mut self, wiring: &Wiring, port: &Port, record: &[u8], sink: &mut dyn Sink) -> Status {
        self.run_entry(port.entrances.for_records, (record.as_ptr().expose_provenance(), 1), Visit::new(wiring, sink))
    }

    /// Does what a door has left of a record's push, but for publishing.
    #[inline(never)]
    pub(crate) fn finish_record(
        &mut self,
        (wiring, port): (&Wiring, &Port),
        record: Records<'_>,
        mut status: Status,
        sink: &mut dyn Sink,
    ) {
        if status == Status::Panicked {
            resume_panic(&mut self.desk);
        }
        if let Status::Due | Status::Interrupted = status {
            let time = port.time(record.bytes, self.clock).unwrap_or(self.clock);
            if status == Status::Due {
                self.advance(wiring, time, sink)
            } else {
                self.resume_timers(wiring, time, sink)
            }
            status = self.try_record(wiring, port, record.bytes, sink);
        }
        match status {
            Status::Done => self.events += 1,
            Status::Unsettled => {
                self.events += 1;
                self.end_input(wiring, sink);
            }
            _ => self.feed_one(wiring, port, record, sink),
        }
    }

    /// Takes the step of the event in the registers, up to its end. Gives false if it has done nothing.
    #[inline(always)]
    pub(in crate::machine) fn try_registers(&mut self, wiring: &Wiring, port: &Port, sink: &mut dyn Sink) -> bool {
        self.run_entry(port.entrances.for_registers, (self.desk.regs, 0), Visit::new(wiring, sink)) != Status::Declined
    }

    pub(in crate::machine) fn has_timer_code(wiring: &Wiring, site: u32) -> bool {
        wiring.native.as_ref().is_some_and(|native| native.timers[site as usize].is_some())
    }

    /// Moves the frame or the pane whose timer has fallen due. Gives false if it has done nothing.
    #[inline(always)]
    pub(in crate::machine) fn try_timer(&mut self, wiring: &Wiring, site: u32, on: Addr, sink: &mut dyn Sink) -> bool {
        let Some((native, Some(routine))) = wiring.native.as_ref().map(|it| (it, it.timers[site as usize])) else {
            return false;
        };
        let on = (on as usize, native.executable.address_of(routine) as u64);
        self.run_entry(Some(native.for_timer), on, Visit::new(wiring, sink)) != Status::Declined
    }

    /// Handles the picked records, from `first` on. The others only move the clock, and are in time order. At
    /// a fault, gives the index of its record.
    #[inline(never)]
    pub(in crate::machine) fn feed_natively(
        &mut self,
        sorted: Sorted<'_>,
        first: usize,
        picked: Picked,
        sink: &mut dyn Sink,
    ) -> Result<(), usize> {
        let Sorted { wiring, port, records } = sorted;
        let bytes = &records.bytes[first * port.size..];
        let (mut left, is_sifted) = match picked {
            Picked::Woken(woken) => (woken, true),
            Picked::First(count) => (u64::MAX >> (u64::BITS as usize - count), false),
        };
        assert!((u64::BITS - left.leading_zeros()) as usize * port.size <= bytes.len());
        let start = bytes.as_ptr().expose_provenance();
        self.desk.is_sifted = is_sifted;
        if left != 0 && self.arena.live_bytes() >= port.entrances.fetched_bytes_min {
            self.run_entry(port.entrances.ahead, (start, left), Visit::new(wiring, sink));
        }
        while left != 0 {
            self.desk.left = left;
            let status = self.run_entry(port.entrances.for_records, (start, left), Visit::new(wiring, sink));
            left = self.desk.left;
            if status == Status::Done {
                break;
            }
            let index = first + left.trailing_zeros() as usize;
            let record = sorted.record(index);
            if status == Status::Interrupted {
                // The timer fell due with the first record that wasn't before it.
                let time_of = |index| port.time(sorted.record(index).bytes, self.clock).unwrap_or(self.clock);
                let reached = (0..index).rev().take_while(|&it| time_of(it) >= self.clock).last().unwrap_or(index);
                self.resume_timers(wiring, time_of(reached), sink);
                if self.fault.is_some() && reached < index {
                    return Err(reached);
                }
            }
            if let Status::Due | Status::Interrupted = status {
                self.move_clock_to(sorted, index, sink)?;
                if self.fault.is_none() && self.agenda.next_due() > self.clock {
                    continue;
                }
            }
            if status == Status::Unsettled {
                self.end_input(wiring, sink);
            } else {
                if self.time_or_fault(port, record.bytes).ok_or(index)? < self.clock {
                    self.late_events += 1;
                    self.advance(wiring, self.clock, sink);
                } else {
                    self.move_clock_to(sorted, index, sink)?;
                }
                self.handle_record(wiring, port, record, sink);
            }
            if self.fault.is_some() {
                return Err(index);
            }
            left &= left - 1;
        }
        Ok(())
    }
}
