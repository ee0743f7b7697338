//! A port's door: the whole of a push of one record, up to the counters that it publishes. It is the twin of
//! `Engine::finish_push`, which takes over where it leaves off.

use std::sync::Arc;

use super::emit::{Emitter, Event, field, of_machine};
use super::link::Block;
use super::x86::{EQUAL, Mem, RAX, RCX, RDX};
use super::{Entrance, Status, Visit, Workshop};
use crate::machine::Machine;
use crate::observer::{Lent, Observer};
use crate::port::Port;
use crate::remote::Shared;
use crate::row::Sink;
use crate::schema::EventType;
use crate::wiring::Wiring;

impl<'a> Workshop<'a> {
    /// It takes the address of the record.
    pub(super) fn door(&'a self, port: &'a Port, has_timers: bool) -> Block {
        self.entry_with_status(Event::InRecord(port), |code| {
            code.cmp(of_machine!(desk.is_open), 0);
            code.jump_if(EQUAL, code.exit(Status::Declined));
            code.classify(port);
            code.take_time(port, has_timers);
            let (idle, count) = (code.label(), code.label());
            code.take_record(port, if has_timers { idle } else { count });
            code.step(port);
            code.place(idle);
            code.publish_memory();
            code.place(count);
            code.publish_event();
        })
    }
}

impl Emitter<'_> {
    fn shared_counters(&self) -> Mem {
        self.mov(RCX, of_machine!(desk.shared));
        Mem::at(RCX, 0)
    }

    fn publish_memory(&self) {
        let shared = self.shared_counters();
        let counts = [
            (field!(Shared, state_bytes), of_machine!(arena.live_words)),
            (field!(Shared, peak_state_bytes), of_machine!(arena.top)),
        ];
        for (bytes, words) in counts {
            self.mov(RAX, words);
            self.shl(RAX, 3);
            self.mov(shared.field(bytes), RAX);
        }
    }

    /// Leaves the status in `RAX`.
    fn publish_event(&self) {
        let shared = self.shared_counters();
        self.mov(RAX, of_machine!(events));
        self.add(RAX, 1);
        self.mov(of_machine!(events), RAX);
        self.mov(shared.field(field!(Shared, events)), RAX);
        if !self.shop.can_violate {
            return self.mov(RAX, Status::Done as u32);
        }
        const { assert!(Status::Done as u8 == 0 && Status::Violated as u8 == 1) };
        let published = shared.field(field!(Shared, violations));
        self.mov(RDX, of_machine!(violations));
        self.cmp(RDX, published);
        self.mov(published, RDX);
        self.set_if(!EQUAL, RAX);
    }
}

impl Wiring {
    /// The door for a record of this type, and of so many bytes.
    #[inline(always)]
    pub fn door(&self, event_type: EventType, bytes: usize) -> Option<Entrance> {
        match self.unmoved_port(event_type) {
            Some(port) => port.door(bytes),
            None => self.moved_door(event_type, bytes),
        }
    }

    /// In line, it would slow each push.
    #[cold]
    #[inline(never)]
    fn moved_door(&self, event_type: EventType, bytes: usize) -> Option<Entrance> {
        self.port(event_type)?.door(bytes)
    }
}

impl Port {
    /// The door for a record of so many bytes.
    #[inline(always)]
    pub fn door(&self, bytes: usize) -> Option<Entrance> {
        self.entrances.door.filter(|_| self.size == bytes)
    }
}

impl<O: Observer> Machine<O> {
    /// The counters must last as long as the machine.
    pub(crate) fn publish_to(&mut self, shared: &Arc<Shared>) {
        self.desk.shared = Arc::as_ptr(shared).expose_provenance();
    }

    /// Must follow each call that went through no door.
    #[inline(always)]
    pub(crate) fn review_doors(&mut self) {
        self.desk.is_open = self.suits_native_code() & self.fault.is_none();
    }

    /// Unless it gives `Done` or `Violated`, it leaves the rest to `finish_record`.
    #[inline(always)]
    pub(crate) fn try_door(
        &mut self,
        wiring: &Wiring,
        door: Option<Entrance>,
        record: &[u8],
        sink: &mut dyn Sink,
    ) -> Status {
        match (door, O::unobserved(Lent(self))) {
            (Some(door), Some(Lent(machine))) => {
                door.run(Visit::new(wiring, sink), machine, (record.as_ptr().expose_provenance(), None))
            }
            _ => Status::Declined,
        }
    }
}
