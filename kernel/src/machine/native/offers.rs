//! The native twin of an event's way to the partial matches that wait for it.

use std::collections::BTreeMap;

use super::Reply;
use super::emit::{Emitter, at, field, of_machine};
use super::link::Word;
use super::values::Scope;
use super::x86::{EQUAL, Gpr, Mem, RAX, RCX, RDI, RDX, RSI, ZERO};
use crate::machine::{Hit, Located, SiteState, bits};
use crate::port::Port;
use crate::store::keys::Keyed;
use crate::tables::Probe;
use crate::wiring::Listener;

const BUCKET: Gpr = RDI;
const KEY: Gpr = RSI;
/// With more sites than this, each is called, so that rules of one shape share their code.
pub(super) const SITES_IN_LINE_MAX: usize = 8;

impl Emitter<'_> {
    pub fn offer_to_waits(&self, port: &Port) {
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
                match classes.len() <= SITES_IN_LINE_MAX {
                    true => self.offer(port, site),
                    false => self.call_block(self.shop.routine(self.event, |code| code.offer(port, site))),
                }
            });
        }
        if !classes.is_empty() || !port.network.probes.is_empty() {
            self.apply_hits();
        }
    }

    /// Only the live rules' sites have buckets in the space, since native code waits until the others have none.
    fn probe(&self, port: &Port, probe: &Probe) {
        let sites = self.shop.sites_keyed_in(probe.space);
        self.block(|done| {
            self.require_class(port, probe.class, done);
            self.value_into(KEY, &probe.key, Scope::default(), done);
            if sites.len() > SITES_IN_LINE_MAX {
                let located = self.located(RCX, probe.space);
                self.mov(located.field(field!(Located, key)), KEY);
                self.copy(located.field(field!(Located, step)), of_machine!(step));
            }
            self.mov(BUCKET, self.slot(probe.space, KEY));
            let look = self.place(self.label());
            self.walk(BUCKET, (probe.space, KEY), done, |_| {});
            self.mov(RDX, at(BUCKET).field(field!(Keyed, owner)));
            if sites.len() <= SITES_IN_LINE_MAX {
                self.offer_in_line(port, sites)
            } else {
                self.offer_by_table(port, sites)
            }
            if sites.len() > SITES_IN_LINE_MAX {
                self.mov(KEY, self.located(RAX, probe.space).field(field!(Located, key)));
            } else {
                self.mov(KEY, at(BUCKET).field(field!(Keyed, key)));
                self.mov(BUCKET, at(BUCKET).field(field!(Keyed, next)));
            }
            self.test(BUCKET, BUCKET);
            self.jump_if(!ZERO, look);
        });
    }

    fn remember_bucket(&self, state: Mem) {
        self.mov(state.field(field!(SiteState, bucket)), BUCKET);
        self.mov(state.field(field!(SiteState, key)), KEY);
    }

    /// The bucket's site is in `RDX`. Those of packed runs come first, since their frames are rare.
    fn offer_in_line(&self, port: &Port, sites: &[u32]) {
        let mut sites = sites.to_vec();
        sites.sort_by_key(|&site| !matches!(self.shop.wiring.listeners[site as usize], Listener::Packed(_)));
        let Some((&first, others)) = sites.split_first() else { return };
        let offer = |site| {
            self.remember_bucket(self.site_state(RAX, site));
            self.offer(port, site);
        };
        self.block(|done| {
            if !others.is_empty() {
                let other = self.detour(done, || {
                    for &site in others {
                        self.cmp(RDX, site);
                        self.when(EQUAL, || {
                            offer(site);
                            self.jump(done);
                        });
                    }
                });
                self.cmp(RDX, first);
                self.jump_if(!EQUAL, other);
            }
            offer(first);
        });
    }

    /// It leaves the next block of the chain in `RDI`, since a site may free its bucket.
    fn offer_by_table(&self, port: &Port, sites: &[u32]) {
        let mut routines = vec![Word::Plain(0); (sites[sites.len() - 1] - sites[0] + 1) as usize];
        for &site in sites {
            let routine = self.shop.routine(self.event, |code| {
                code.offer(port, site);
                code.mov(BUCKET, at(BUCKET).field(field!(Keyed, next)));
            });
            routines[(site - sites[0]) as usize] = Word::Block(routine);
        }
        self.mov(RAX, RDX);
        self.multiply(RAX, size_of::<SiteState>() as u32);
        self.add(RAX, of_machine!(desk.sites));
        self.remember_bucket(Mem::at(RAX, 0));
        self.sub(RDX, sites[0]);
        self.mov(RAX, self.parameter(Word::Block(self.shop.linker.borrow_mut().add_block(&[], &routines))));
        self.call_routine(Mem::item(RAX, RDX, 8));
    }

    /// Offers the event to a site's bucket in `RDI`, which it keeps.
    fn offer(&self, port: &Port, site: u32) {
        self.block(|done| match &self.shop.wiring.listeners[site as usize] {
            Listener::Packed(packed) if packed.suits_native_code() => self.step_packed(port, packed),
            Listener::Wait { cx, site: local, wait } if self.shop.has_frame_code(cx) => {
                self.collect(port, cx, *local, wait, self.detour(done, || self.offer_generally(site)));
            }
            _ => self.offer_generally(site),
        });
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
                        aid.machine.apply_hits(aid.visit.wiring, aid.visit.sink);
                        Reply::default()
                    });
                });
                self.cmp(of_machine!(desk.hits.are_listed), 0);
                self.jump_if(!EQUAL, listed);
                self.call_routine(of_machine!(desk.lone_routine));
            });
            self.mov(of_machine!(desk.hits), 0);
        });
    }
}
