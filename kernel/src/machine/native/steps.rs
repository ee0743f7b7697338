//! A port's routine: one event, from its time and its class to the rules that it moves. It is the twin of `feed_one`
//! and `dispatch`, and declines before it has changed anything but the clock.

use std::collections::BTreeMap;

use super::emit::{CLASS, Emitter, Event, RECORD, at, field, of_machine};
use super::link::{Block, Word};
use super::values::{Scope, loaded};
use super::x86::{ABOVE, EQUAL, GREATER, LESS, Label, Mem, RAX, RCX, RDI, RDX, RSI, ZERO};
use super::{Reply, Status, Workshop};
use crate::machine::{Cell, Cx, Hit, RuleState, SiteState, bits};
use crate::port::Port;
use crate::store::keys::Keyed;
use crate::tables::{ALWAYS, Body, Effect, Operand, Probe};
use crate::wiring::{Listener, Wiring};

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

/// Whether a rule's start gives its row, so that it must come in the order of the rules.
fn gives_row_at_once(wiring: &Wiring, cx: &Cx) -> bool {
    let is_plain_stream = cx.rule.body == Body::Stream && cx.rule.output.effect == Effect::None && cx.parts.len() == 1;
    is_plain_stream || wiring.slider(cx.first_site).is_some()
}

impl<'a> Workshop<'a> {
    pub(super) fn port_routine(&'a self, event: Event<'a>) -> Option<Block> {
        let (Event::InRecord(port) | Event::Loaded(port)) = event else { return None };
        port.suits_native_code(self.wiring).then_some(())?;
        Some(self.routine(event, |code| {
            let exit = |status: Status| {
                code.aside(code.label(), || {
                    code.mov(RAX, status as u32);
                    code.ret();
                })
            };
            let (declined, unsettled) = (exit(Status::Declined), exit(Status::Unsettled));
            code.block(|done| {
                match event {
                    Event::InRecord(_) => code.take_record(port, [declined, exit(Status::Due), done]),
                    _ => code.take_registers(port, declined),
                }
                code.add(of_machine!(step), 1);
                code.finish_classifying(port);
                code.offer_to_waits(port);
                code.start_all(port);
                code.cmp(of_machine!(unsettled), 0);
                code.jump_if(!EQUAL, unsettled);
                code.mov(RAX, of_machine!(clock));
                code.cmp(of_machine!(agenda.next_due), RAX);
                code.jump_if(!GREATER, unsettled);
            });
            code.mov(RAX, Status::Done as u32);
        }))
    }
}

impl Emitter<'_> {
    fn take_record(&self, port: &Port, [declined, due, idle]: [Label; 3]) {
        self.mov(RAX, Mem::at(RECORD, port.plain_time as i32));
        self.cmp(RAX, of_machine!(clock));
        self.jump_if(LESS, declined);
        self.cmp(RAX, of_machine!(agenda.next_due));
        self.jump_if(!LESS, due);
        self.mov(of_machine!(clock), RAX);
        self.classify(port);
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

    fn classify(&self, port: &Port) {
        self.mov(CLASS, 0);
        for atom in &port.atoms {
            self.test_atom(&atom.atom);
            self.sbb(RAX, RAX);
            self.and(RAX, atom.needed_by);
            self.or(CLASS, RAX);
        }
        self.xor(CLASS, port.all_classes);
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
    fn require_class(&self, port: &Port, class: u32, label: Label) {
        let is_sure = |condition: u32| {
            let table = &port.network.conditions[condition as usize];
            table.atoms.is_empty() && table.test.is_none()
        };
        let is_any = class == port.all_classes && port.with_tests == 0 && !port.wakes_always;
        let is_woken = is_any && matches!(self.event, Event::InRecord(_));
        if class & ALWAYS == 0 && !is_woken && !bits(class & port.all_classes).any(is_sure) {
            self.test(CLASS, class);
            self.jump_if(ZERO, label);
        }
    }

    fn offer_to_waits(&self, port: &Port) {
        port.network.probes.iter().for_each(|probe| self.probe(port, probe));
        let mut classes = BTreeMap::<u32, u32>::new();
        for condition in bits(port.with_waits) {
            let sites = &port.wakes[condition as usize].sites;
            sites.iter().for_each(|&site| *classes.entry(site).or_default() |= 1 << condition);
        }
        for (&site, &class) in &classes {
            self.block(|done| {
                self.require_class(port, class, done);
                self.mov(RDI, self.site_state(RAX, site).field(field!(SiteState, bucket)));
                self.jump_if_none(RDI, done);
                self.call_block(self.shop.routine(self.event, |code| code.offer(port, site)));
            });
        }
        if !classes.is_empty() || !port.network.probes.is_empty() {
            self.apply_hits();
        }
    }

    fn probe(&self, port: &Port, probe: &Probe) {
        let sites = self.shop.sites_keyed_in(probe.space);
        let Some((&first, &last)) = sites.first().zip(sites.last()) else { return };
        // Only these sites have buckets in the space, since native code waits until retired rules have none.
        let mut routines = vec![Word::Plain(0); (last - first + 1) as usize];
        for &site in sites {
            routines[(site - first) as usize] =
                Word::Block(self.shop.routine(self.event, |code| code.offer(port, site)));
        }
        let routines = self.parameter(Word::Block(self.shop.linker.borrow_mut().add_block(&routines)));
        let (key, bucket) = (RSI, RDI);
        self.block(|done| {
            self.require_class(port, probe.class, done);
            self.value(&probe.key, Scope::default(), done);
            self.mov(key, RAX);
            self.note_located(probe.space, Some(key));
            self.mov(bucket, self.slot(probe.space, key));
            let look = self.place(self.label());
            self.walk(bucket, (probe.space, key), done, |_| {});
            self.mov(RDX, at(bucket).field(field!(Keyed, owner)));
            self.mov(RAX, RDX);
            self.multiply(RAX, size_of::<SiteState>() as u32);
            self.add(RAX, of_machine!(desk.sites));
            self.mov(Mem::at(RAX, 0).field(field!(SiteState, bucket)), bucket);
            self.mov(Mem::at(RAX, 0).field(field!(SiteState, key)), key);
            self.sub(RDX, first);
            self.mov(RAX, routines);
            self.push(key);
            self.call_routine(Mem::item(RAX, RDX, 8));
            self.pop(key);
            self.test(bucket, bucket);
            self.jump_if(!ZERO, look);
        });
    }

    pub fn note_located(&self, space: u32, key: Option<super::x86::Gpr>) {
        let located = self.located(RAX, space);
        self.mov(located.field(field!(Cell, present)), u32::from(key.is_some()));
        key.into_iter().for_each(|key| self.mov(located.field(field!(Cell, word)), key));
    }

    /// Offers the event to a site's bucket in `RDI`, and leaves the next block of its chain there.
    fn offer(&self, port: &Port, site: u32) {
        self.block(|done| match &self.shop.wiring.listeners[site as usize] {
            Listener::Packed(packed) if packed.suits_native_code() => self.step_packed(port, packed),
            Listener::Wait { cx, site: local, wait } if self.shop.has_frame_code(cx) => {
                self.collect(port, cx, *local, wait, self.detour(done, || self.offer_generally(site)));
            }
            _ => self.offer_generally(site),
        });
        self.mov(RDI, at(RDI).field(field!(Keyed, next)));
    }

    fn offer_generally(&self, site: u32) {
        self.help(&[self.shared(site).into(), RDI.into()], |aid, site, bucket, _| {
            let (aid, site) = (aid.with_event(), site as usize);
            let (wiring, class) = (aid.visit.wiring, aid.machine.desk.class as u32);
            let event_type = match &wiring.listeners[site] {
                Listener::Packed(packed) => packed.table.event_type,
                Listener::Wait { wait, .. } => wait.event_type,
                _ => return Reply::default(),
            };
            aid.machine.offer(
                &wiring.listeners[site],
                bucket as u32,
                &wiring.ports[event_type as usize].network,
                class,
            );
            aid.machine.desk.hits.are_listed = (!aid.machine.hits.is_empty()).into();
            Reply::default()
        });
    }

    /// A lone hit has nothing to be put in order with, and its frame is moved here.
    fn apply_hits(&self) {
        self.cmp(of_machine!(desk.hits), 0);
        self.when(!EQUAL, || {
            self.mov(RDI, of_machine!(desk.hits.lone_frame));
            self.block(|done| {
                let listed = self.detour(done, || {
                    self.help(&[RDI.into()], |aid, frame, _, _| {
                        let aid = aid.with_event();
                        if frame != 0 {
                            let SiteState { rule, local, .. } = aid.machine.sites[aid.machine.desk.lone_site as usize];
                            aid.machine.note_hit(Hit { rule, site: local, frame: frame as u32 });
                        }
                        aid.machine.apply_hits(aid.visit.wiring, aid.visit.sink).into()
                    });
                });
                self.cmp(of_machine!(desk.hits.are_listed), 0);
                self.jump_if(!EQUAL, listed);
                self.call_routine(of_machine!(desk.lone_routine));
            });
            self.mov(of_machine!(desk.hits), 0);
        });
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

    fn deliver_before(&self, rule: u32) {
        let Some(earlier) = rule.checked_sub(1) else { return };
        self.cmp(of_machine!(unsettled), 0);
        self.when_rarely(!EQUAL, || {
            self.help(&[self.shared(earlier).into()], |aid, earlier, _, _| {
                let aid = aid.with_event();
                aid.machine.deliver(aid.visit.wiring, earlier as u32, aid.visit.sink).into()
            });
        });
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
                (Body::Stream, ..) if is_its_turn => self.select_from_stream(cx),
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
                    aid.machine.start_apart(aid.cx(rule), packed.map(|site| &**site)).into()
                });
                self.jump(done);
            });
        });
    }

    fn select_from_stream(&self, cx: &Cx) {
        self.block(|done| {
            self.require(cx.rule.output.test.as_ref(), Scope::of(cx, None), done);
            self.fill_row(cx.rule.output.cells.iter().map(|cell| &cell.value), Scope::of(cx, None));
            self.give_row(cx, done);
        });
    }

    pub fn fill_row<'o>(&self, cells: impl Iterator<Item = &'o Operand>, scope: Scope<'_>) {
        for (index, operand) in cells.enumerate() {
            self.cell(operand, scope);
            self.mov(RCX, of_machine!(desk.row));
            self.put_cell(Mem::at(RCX, (index * size_of::<Cell>()) as i32));
        }
    }

    /// Goes to `halted` if the rule ran out of memory while its cells were worked out.
    pub fn give_row(&self, cx: &Cx, halted: Label) {
        self.cmp(of_machine!(is_at_limit), 0);
        self.when_rarely(!EQUAL, || {
            self.cmp(self.rule_state(RAX, cx.id).field(field!(RuleState, halted)), 0);
            self.jump_if(!EQUAL, halted);
        });
        self.add(self.account(RAX, cx).field(field!(crate::account::Account, rows)), 1);
        if cx.rule.never {
            self.add(of_machine!(violations), 1);
        }
        if cx.rule.output.prints {
            self.help(&[self.rule(cx)], |aid, rule, _, _| {
                aid.machine.show_row(aid.cx(rule), false, aid.visit.sink).into()
            });
        }
    }
}
