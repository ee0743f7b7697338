//! A port's routine: one event, from its time and its class to the rules that it moves. It is the twin of `feed_one`
//! and `dispatch`, and declines before it has changed anything but the clock.

use super::emit::{CLASS, Emitter, Event, RECORD, field, of_machine};
use super::fields::loaded;
use super::link::Block;
use super::values::Scope;
use super::x86::{ABOVE, EQUAL, Gpr, LESS, Label, Mem, R8, R9, R10, RAX, RCX, RDI, RDX, ZERO};
use super::{Reply, Status, Workshop};
use crate::machine::{Cell, Cx, RuleState, bits};
use crate::port::Port;
use crate::tables::{ALWAYS, Body, Condition, Effect};
use crate::turn::Turn;
use crate::wiring::Wiring;

/// How far ahead of the record at work a batch is fetched. The far distance is past what the sieve itself fetches.
const NEAR_BYTES: i32 = 4 << 10;
const FAR_BYTES: i32 = 16 << 10;
/// A function of so many bits is looked up.
pub(super) const TABLE_BITS_MAX: u32 = 4;
/// More starts than this are called, so that rules of one shape share their code.
const STARTS_IN_LINE_MAX: usize = 4;

impl Port {
    /// Whether native code can take its events: rules may move in any order, and all waits are found by class or key.
    fn suits_native_code(&self, wiring: &Wiring) -> bool {
        let unclassed = &self.network.conditions[self.network.classed as usize..];
        !wiring.sets_variables
            && self.parent.is_none()
            && self.openers.is_empty()
            && unclassed.iter().all(|condition| condition.waits.is_empty())
            && i32::try_from(self.size).is_ok()
    }
}

impl Condition {
    pub(super) fn always_holds(&self) -> bool {
        self.atoms.is_empty() && self.test.is_none()
    }
}

/// Whether a rule's start gives its row, so that it must come in the order of the rules.
fn gives_row_at_once(wiring: &Wiring, cx: &Cx) -> bool {
    let is_plain_stream = cx.rule.body == Body::Stream && cx.rule.output.effect == Effect::None && cx.parts.len() == 1;
    is_plain_stream || wiring.slider(cx.first_site).is_some()
}

impl<'a> Workshop<'a> {
    /// It takes a block of records, and a bit for each that is to be handled. Unless it gives [`Status::Done`], the
    /// lowest bit that is left on the desk is that of the record that it stopped at.
    pub(super) fn entry_for_records(&'a self, port: &'a Port, has_timers: bool) -> Option<Block> {
        port.suits_native_code(self.wiring).then_some(())?;
        Some(self.entry(Event::InRecord(port), |code| {
            let [rest, record, class] = [0, 1, 2].map(|word| of_machine!(desk.next).word(word));
            code.mov(of_machine!(desk.first), RECORD);
            code.find_record(port, R8);
            code.classify(port);
            let next = code.place(code.label());
            code.mov(of_machine!(desk.left), R8);
            code.prefetch(Mem::at(RECORD, NEAR_BYTES));
            code.lea(RCX, Mem::at(R8, -1));
            code.and(R8, RCX);
            code.mov(rest, R8);
            // The next record is classified first, so that a wrong guess at a branch in this one doesn't hold it up.
            code.when(!ZERO, || {
                [(R9, RECORD), (R10, CLASS)].into_iter().for_each(|(to, from)| code.mov(to, from));
                code.find_record(port, R8);
                code.classify(port);
                [(record, RECORD), (class, CLASS)].into_iter().for_each(|(to, from)| code.mov(to, from));
                if !port.wakes_always {
                    // The sieve would wait for all its records at once, so they are fetched while there is other work.
                    code.cmp(of_machine!(desk.is_sifted), 0);
                    code.when(!EQUAL, || (0..3).for_each(|line| code.prefetch_far(Mem::at(R9, FAR_BYTES + line * 64))));
                }
                [(RECORD, R9), (CLASS, R10)].into_iter().for_each(|(to, from)| code.mov(to, from));
            });
            let take_next = || [(RECORD, record), (CLASS, class)].into_iter().for_each(|(to, from)| code.mov(to, from));
            code.block(|end| {
                let idle = code.aside(code.label(), || {
                    take_next();
                    code.pass_idle_records(port, next, end);
                });
                code.take_time(port, has_timers);
                code.take_record(port, idle);
                code.step(port);
                code.mov(R8, rest);
                take_next();
                code.test(R8, R8);
                code.jump_if(!ZERO, next);
            });
        }))
    }

    /// It takes the address of the registers.
    pub(super) fn entry_for_registers(&'a self, port: &'a Port) -> Option<Block> {
        port.suits_native_code(self.wiring).then_some(())?;
        Some(self.entry(Event::Loaded(port), |code| {
            code.take_registers(port, code.exit(Status::Declined));
            code.step(port);
        }))
    }
}

impl Emitter<'_> {
    /// Points `RECORD` at the record of the lowest bit.
    pub fn find_record(&self, port: &Port, bits: Gpr) {
        self.trailing_zeros(RECORD, bits);
        self.multiply(RECORD, port.size as u32);
        self.add(RECORD, of_machine!(desk.first));
    }

    /// Moves the clock through the records that do nothing else, and goes to `busy` with the first that does.
    fn pass_idle_records(&self, port: &Port, busy: Label, end: Label) {
        self.jump_if_none(R8, end);
        self.test(CLASS, CLASS);
        self.jump_if(!ZERO, busy);
        let idle = self.place(self.label());
        self.require_usual(port, busy);
        self.load_time(port, Some(busy));
        self.cmp(RAX, of_machine!(clock));
        self.jump_if(LESS, busy);
        self.cmp(RAX, of_machine!(agenda.next_due));
        self.jump_if(!LESS, busy);
        self.mov(of_machine!(clock), RAX);
        self.prefetch(Mem::at(RECORD, NEAR_BYTES));
        self.lea(RCX, Mem::at(R8, -1));
        self.and(R8, RCX);
        self.jump_if(ZERO, end);
        self.find_record(port, R8);
        self.classify(port);
        self.jump_if_none(CLASS, idle);
        self.jump(busy);
    }

    pub fn step(&self, port: &Port) {
        self.add(of_machine!(step), 1);
        self.finish_classifying(port);
        self.offer_to_waits(port);
        self.start_all(port);
        self.deliver_found();
        self.require_settled(self.exit(Status::Unsettled));
    }

    fn require_settled(&self, unsettled: Label) {
        self.cmp(of_machine!(unsettled), 0);
        self.jump_if(!EQUAL, unsettled);
    }

    /// Brings the clock to the record's time, through the timers that fall due one at a time. It keeps `R8`.
    pub fn take_time(&self, port: &Port, has_timers: bool) {
        let (declined, due) = (self.exit(Status::Declined), self.exit(Status::Due));
        self.load_time(port, Some(declined));
        self.cmp(RAX, of_machine!(clock));
        self.jump_if(LESS, declined);
        let look = self.place(self.label());
        self.cmp(RAX, of_machine!(agenda.next_due));
        let fire = || {
            self.help_in_line(&[R8], &[RAX.into()], |aid, time, _, _| aid.take_lone_timer(time as i64));
            self.block(|none| {
                self.jump_if_none(RAX, none);
                self.mov(RDI, RDX);
                self.call_routine(RAX);
                self.deliver_found();
                self.require_settled(self.exit(Status::Interrupted));
                self.copy(of_machine!(arena.turn.stage), Turn::EVENT as i64);
                self.mov(R8, of_machine!(desk.next).word(0));
                self.load_time(port, None);
                self.jump(look);
            });
            self.load_time(port, None);
            self.cmp(RAX, of_machine!(agenda.next_due));
            self.jump_if(!LESS, due);
        };
        if has_timers {
            self.when_rarely(!LESS, fire)
        } else {
            self.jump_if(!LESS, due)
        }
        self.mov(of_machine!(clock), RAX);
    }

    pub fn take_record(&self, port: &Port, idle: Label) {
        let declined = self.exit(Status::Declined);
        // A malformed field is a fault even in a record that wakes no rule.
        self.require_usual(port, declined);
        if !port.wakes_always {
            self.jump_if_none(CLASS, idle);
        }
        for oddity in &port.loaders.oddities {
            self.mov(RAX, Mem::at(RECORD, oddity.offset as i32));
            if oddity.keep != u64::MAX {
                self.and(RAX, self.constant(oddity.keep));
            }
            if oddity.low != 0 {
                self.sub(RAX, self.constant(oddity.low));
            }
            self.cmp(RAX, self.constant(oddity.span));
            self.jump_if(!ABOVE, declined);
        }
    }

    fn take_registers(&self, port: &Port, declined: Label) {
        for &field in &port.network.fields {
            self.cmp(loaded(field).field(field!(Cell, present)), 0);
            self.jump_if(EQUAL, declined);
        }
        self.classify(port);
    }

    pub fn classify(&self, port: &Port) {
        self.mov(CLASS, 0);
        if (2..=TABLE_BITS_MAX as usize).contains(&port.atoms.len()) {
            for atom in port.atoms.iter().rev() {
                self.test_atom(&atom.atom);
                self.adc(CLASS, CLASS);
            }
            let class = |failed: u32| {
                bits(failed).fold(port.all_classes, |class, atom| class & !port.atoms[atom as usize].needed_by)
            };
            return self.mov(CLASS, self.table((0..1 << port.atoms.len()).map(class), CLASS));
        }
        for atom in &port.atoms {
            self.test_atom(&atom.atom);
            self.sbb(RAX, RAX);
            if atom.needed_by != port.all_classes {
                self.and(RAX, atom.needed_by);
            }
            self.or(CLASS, RAX);
        }
        self.not(CLASS);
        self.and(CLASS, port.all_classes);
    }

    fn finish_classifying(&self, port: &Port) {
        for condition in bits(port.with_tests) {
            self.block(|done| {
                self.test(CLASS, 1 << condition);
                self.jump_if(ZERO, done);
                let fails = self.detour(done, || self.xor(CLASS, 1 << condition));
                self.require(port.network.conditions[condition as usize].test.as_ref(), Scope::default(), fails);
            });
        }
    }

    /// Goes to `label` unless the class has one of these bits.
    pub fn require_class(&self, port: &Port, class: u32, label: Label) {
        let is_sure = |condition: u32| port.network.conditions[condition as usize].always_holds();
        let is_any = class == port.all_classes && port.with_tests == 0 && !port.wakes_always;
        let is_woken = is_any && matches!(self.event, Event::InRecord(_));
        if class & ALWAYS == 0 && !is_woken && !bits(class & port.all_classes).any(is_sure) {
            self.test(CLASS, class);
            self.jump_if(ZERO, label);
        }
    }

    fn start_all(&self, port: &Port) {
        let wiring = self.shop.wiring;
        let mut in_order = Vec::new();
        for condition in bits(port.with_starts) {
            let starts = port.network.conditions[condition as usize].starts.iter().copied();
            let (now, others): (Vec<_>, Vec<_>) = starts.partition(|&rule| gives_row_at_once(wiring, wiring.cx(rule)));
            in_order.extend(now.into_iter().map(|rule| (rule, condition)));
            if !others.is_empty() {
                self.block(|done| {
                    self.require_class(port, 1 << condition, done);
                    self.start_rules(&others, false);
                });
            }
        }
        port.network.indexes.iter().for_each(|index| self.start_indexed(port, index));
        port.network.unindexed.iter().for_each(|&id| self.call_block(self.condition_routine(port, id, None)));
        in_order.sort_unstable();
        for &(rule, condition) in &in_order {
            self.block(|done| {
                self.require_class(port, 1 << condition, done);
                self.deliver_before(rule);
                self.start_rule(wiring.cx(rule), true, in_order.len());
            });
        }
    }

    /// With `is_its_turn`, no rule before one of these has a row to give.
    pub fn start_rules(&self, rules: &[u32], is_its_turn: bool) {
        rules.iter().for_each(|&rule| self.start_rule(self.shop.wiring.cx(rule), is_its_turn, rules.len()));
    }

    fn start_rule(&self, cx: &Cx, is_its_turn: bool, among: usize) {
        if among > STARTS_IN_LINE_MAX {
            return self.call_block(self.shop.routine(self.event, |code| code.start_rule(cx, is_its_turn, 1)));
        }
        let wiring = self.shop.wiring;
        self.block(|done| {
            self.cmp(of_machine!(any_halted), 0);
            self.when_rarely(!EQUAL, || {
                self.cmp(self.rule_state(RAX, cx.id).field(field!(RuleState, halted)), 0);
                self.jump_if(!EQUAL, done);
            });
            let general = self.label();
            match (&cx.rule.body, wiring.packed_start(cx.id), wiring.slider(cx.first_site)) {
                (_, _, Some(slider)) if is_its_turn => self.slide(cx, slider),
                (Body::Stream, ..) if is_its_turn => self.select(cx, None),
                (_, Some(packed), _) if packed.suits_native_code() => self.start_packed(packed, general),
                (_, None, _) if cx.native_tail().is_some() => self.start_frame(cx, general),
                (Body::Recognize(recognizer), ..) if recognizer.suits_native_code(cx) => {
                    self.recognize(cx, recognizer, general);
                }
                _ => self.jump(general),
            }
            self.aside(general, || {
                self.help(&[self.rule(cx)], |aid, rule, _, _| {
                    let aid = aid.with_event();
                    let packed = aid.visit.wiring.packed_start(rule as u32);
                    aid.machine.start_apart(aid.cx(rule), packed.map(|site| &**site));
                    Reply::default()
                });
                self.jump(done);
            });
        });
    }
}
