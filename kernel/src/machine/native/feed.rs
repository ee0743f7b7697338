//! Hands events and timers to native code, and finishes what it leaves.

use std::any::Any;

use super::gate::{Visit, resume_panic};
use super::link::Block;
use super::{Native, Status};
use crate::batch::Records;
use crate::machine::Machine;
use crate::machine::feed::Sorted;
use crate::observer::Observer;
use crate::port::Port;
use crate::row::Sink;
use crate::store::arena::Addr;
use crate::wiring::Wiring;

impl Port {
    #[inline]
    pub fn has_native_code(&self) -> bool {
        self.entrances.for_record.is_some()
    }
}

impl<O: Observer> Machine<O> {
    /// Must follow each change of the vectors that a swap replaces.
    pub(crate) fn note_addresses(&mut self) {
        let desk = &mut self.desk;
        (desk.regs, desk.row) = (self.regs.as_mut_ptr().expose_provenance(), self.row.as_mut_ptr().expose_provenance());
        desk.rules = self.rules.as_mut_ptr().expose_provenance();
        desk.sites = self.sites.as_mut_ptr().expose_provenance();
        desk.located = self.located.as_mut_ptr().expose_provenance();
    }

    /// Native code tells no observer, and expects no state but that of running rules.
    #[inline(always)]
    fn for_native_code<'w>(&mut self, wiring: &'w Wiring) -> Option<(&mut Machine<()>, &'w Native)> {
        let machine = (self as &mut dyn Any).downcast_mut::<Machine<()>>()?;
        (machine.started & !machine.has_remains()).then_some((machine, wiring.native.as_ref()?))
    }

    #[inline(always)]
    fn run_once(&mut self, routine: Option<Block>, on: usize, mut visit: Visit<'_>) -> Status {
        let (Some(routine), Some((machine, native))) = (routine, self.for_native_code(visit.wiring)) else {
            return Status::Declined;
        };
        match native.executable.once(machine, &mut visit, routine, on) {
            Status::Panicked => resume_panic(machine),
            status => status,
        }
    }

    /// Takes one record's step, or leaves the rest to `finish_record`.
    #[inline(always)]
    pub(crate) fn try_record(&mut self, wiring: &Wiring, port: &Port, record: &[u8], sink: &mut dyn Sink) -> Status {
        let routine = port.entrances.for_record.filter(|_| record.len() == port.size);
        self.run_once(
            routine,
            record.as_ptr().expose_provenance(),
            Visit { wiring, records: Some((port, record)), sink },
        )
    }

    #[inline(never)]
    pub(crate) fn finish_record(
        &mut self,
        (wiring, port): (&Wiring, &Port),
        record: Records<'_>,
        mut status: Status,
        sink: &mut dyn Sink,
    ) {
        if status == Status::Due {
            self.advance(wiring, port.time(record.bytes, self.clock).unwrap_or(self.clock), sink);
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
        let visit = Visit { wiring, records: None, sink };
        self.run_once(port.entrances.for_registers, self.desk.regs, visit) != Status::Declined
    }

    pub(in crate::machine) fn has_timer_code(wiring: &Wiring, site: u32) -> bool {
        wiring.native.as_ref().is_some_and(|native| native.timers[site as usize].is_some())
    }

    /// Moves the frame or the pane whose timer has fallen due. Gives false if it has done nothing.
    #[inline(always)]
    pub(in crate::machine) fn try_timer(&mut self, wiring: &Wiring, site: u32, on: Addr, sink: &mut dyn Sink) -> bool {
        let routine = wiring.native.as_ref().and_then(|native| native.timers[site as usize]);
        self.run_once(routine, on as usize, Visit { wiring, records: None, sink }) != Status::Declined
    }

    /// Handles the records that have a bit, from `first` on. The others only move the clock, and are in time order. At
    /// a fault, gives the index of its record.
    #[inline(never)]
    pub(in crate::machine) fn feed_natively(
        &mut self,
        sorted: Sorted<'_>,
        first: usize,
        mut left: u64,
        sink: &mut dyn Sink,
    ) -> Result<(), usize> {
        let Sorted { wiring, port, records } = sorted;
        let bytes = &records.bytes[first * port.size..];
        while left != 0 {
            let mut status = Status::Declined;
            if let (Some(routine), Some((machine, native))) = (port.entrances.for_record, self.for_native_code(wiring))
            {
                let visit = &mut Visit { wiring, records: Some((port, bytes)), sink };
                (status, left) = native.executable.each(machine, visit, routine, (bytes, port.size), left);
                match status {
                    Status::Done => break,
                    Status::Panicked => resume_panic(machine),
                    _ => {}
                }
            }
            let index = first + left.trailing_zeros() as usize;
            let record = sorted.record(index);
            if status == Status::Due {
                self.move_clock_to(sorted, index, sink)?;
                if self.fault.is_none() && self.agenda.next_due() > self.clock {
                    continue;
                }
            }
            if status == Status::Unsettled {
                self.end_input(wiring, sink);
            } else {
                if port.time(record.bytes, self.clock).is_some_and(|time| time < self.clock) {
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
