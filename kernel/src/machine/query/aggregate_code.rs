//! The native twins of a slider's counts, sums and extremes. Other aggregates call the general routines.

use super::aggregates::Identity;
use super::groups::Group;
use super::picks::{IN_QUEUE, Item, QUEUED_WORDS, is_plain_extreme};
use super::recipe::Placed;
use super::slider::Slider;
use super::slider_code::{ENTERING, LEAVING};
use crate::machine::Cell;
use crate::machine::native::emit::{Emitter, Given, at, field};
use crate::machine::native::x86::Arithmetic::{Add, Divide, Subtract};
use crate::machine::native::x86::{
    ABOVE, EQUAL, Field, GREATER, Gpr, Label, Mem, R10, R11, R15, RAX, RCX, RDX, Xmm, ZERO,
};
use crate::machine::native::{Aid, Reply};
use crate::store::arena::{NONE, Pair};
use crate::store::chain::Chain;
use crate::store::exact::Sum;
use crate::tables::{AggregateKind, Comparison, Pick};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Enter,
    Leave,
    /// One row enters, and then one leaves.
    Exchange,
}

/// One aggregate of one group.
#[derive(Clone, Copy)]
struct Target<'a> {
    slider: &'a Slider,
    index: usize,
    group: Gpr,
}

impl<'a> Target<'a> {
    fn placed(self) -> &'a Placed {
        &self.slider.recipe.aggregates[self.index]
    }

    fn words(self) -> Mem {
        at(self.group).word(self.placed().at)
    }

    fn value(self, is_leaving: bool) -> Mem {
        if is_leaving { LEAVING } else { ENTERING }.column(self.placed().column)
    }
}

impl<'a> Aid<'a, '_> {
    /// What `Emitter::name` has named.
    fn aggregate(&self, name: u64) -> Option<(&'a Slider, &'a Placed, bool)> {
        let slider = self.visit.wiring.slider(self.cx(name & u64::from(u32::MAX)).first_site)?;
        Some((slider, slider.recipe.aggregates.get((name >> 33) as usize)?, name >> 32 & 1 != 0))
    }
}

impl Emitter<'_> {
    fn name(&self, target: Target<'_>, is_leaving: bool) -> Given {
        self.constant(u64::from(target.slider.id - 1) | u64::from(is_leaving) << 32 | (target.index as u64) << 33)
            .into()
    }

    pub(super) fn change_group(&self, slider: &Slider, group: Gpr, change: Change, halted: Label) {
        if change != Change::Exchange {
            self.add(at(group).field(field!(Group, count)), if change == Change::Enter { 1 } else { -1 });
        }
        for (index, placed) in slider.recipe.aggregates.iter().enumerate() {
            let (enters, leaves) = (change != Change::Leave, change != Change::Enter && !placed.aggregate.is_ever);
            let target = Target { slider, index, group };
            let sides: Vec<bool> = [(enters, false), (leaves, true)].iter().filter(|it| it.0).map(|it| it.1).collect();
            let in_turn =
                || sides.iter().for_each(|&is_leaving| self.change(target, is_leaving, sides.len() == 1, halted));
            if sides.len() == 2 && matches!(placed.aggregate.kind, AggregateKind::SumDouble | AggregateKind::Mean) {
                self.block(|done| self.add_exactly(target, &sides, self.detour(done, in_turn)));
            } else {
                in_turn();
            }
        }
    }

    fn change(&self, target: Target<'_>, is_leaving: bool, recounts: bool, halted: Label) {
        let (aggregate, words, value) = (&target.placed().aggregate, target.words(), target.value(is_leaving));
        let arguments = || [self.name(target, is_leaving), target.group.into(), value.into()];
        self.block(|done| {
            let general = self.label();
            let recount = || {
                if recounts && is_leaving {
                    self.cmp(words, 1);
                    self.jump_if(!ABOVE, general);
                }
                recounts.then(|| self.add(words, if is_leaving { -1 } else { 1 }));
            };
            match aggregate.kind {
                AggregateKind::Count => recount(),
                AggregateKind::Sum => {
                    recount();
                    self.mov(RAX, value);
                    if is_leaving { self.sub(words.word(1), RAX) } else { self.add(words.word(1), RAX) }
                }
                AggregateKind::SumDouble | AggregateKind::Mean => {
                    recount();
                    let awkward = self.label();
                    self.add_exactly(target, &[is_leaving], awkward);
                    self.aside(awkward, || {
                        self.help(&arguments(), |aid, name, group, word| {
                            let Some((slider, placed, is_leaving)) = aid.aggregate(name) else {
                                return Reply::default();
                            };
                            let at = group as u32 + placed.at + 1;
                            let added = aid.machine.add_awkwardly(&slider.cx, at, f64::from_bits(word), is_leaving);
                            Reply::of(Cell::new(0, aid.machine.or_halt(&slider.cx, added).is_some()))
                        });
                        self.jump_if_none(RDX, halted);
                        self.jump(done);
                    });
                }
                AggregateKind::Queue(pick) if is_plain_extreme(aggregate, pick) => match is_leaving {
                    true => self.leave_extreme(target, done),
                    false => self.enter_extreme(target, pick, [done, general]),
                },
                _ => self.jump(general),
            }
            self.aside(general, || {
                self.help(&arguments(), |aid, name, group, word| {
                    let Some((slider, placed, is_leaving)) = aid.aggregate(name) else { return Reply::default() };
                    let (aggregate, at) = ((&placed.aggregate, placed.aggregate.kind), group as u32 + placed.at);
                    let (cx, value) = (&*slider.cx, Cell::of(word));
                    let changed =
                        aid.machine.change_aggregate(cx, aggregate, at, value, Identity::default(), is_leaving);
                    Reply::of(Cell::new(0, aid.machine.or_halt(cx, changed).is_some()))
                });
                self.jump_if_none(RDX, halted);
                self.jump(done);
            });
        });
    }

    /// As `Sum::add`, for the value that enters, the value that leaves, or both. It stores all or nothing.
    fn add_exactly(&self, target: Target<'_>, sides: &[bool], awkward: Label) {
        let [lost, total, part, rest, zero, high, low] = [0, 1, 2, 3, 4, 5, 6].map(Xmm);
        let places = [field!(Sum, high), field!(Sum, low)].map(|part| target.words().word(1).field(part));
        let (mut held, mut total) = ([high, low], total);
        held.into_iter().zip(places).for_each(|(part, place)| self.to_vector(part, place));
        self.clear_vector(zero);
        for &is_leaving in sides {
            self.to_vector(lost, target.value(is_leaving));
            if is_leaving {
                self.doubles(Subtract, lost, zero, lost);
            }
            for held in &mut held {
                self.doubles(Add, total, *held, lost);
                self.doubles(Subtract, part, total, *held);
                self.doubles(Subtract, rest, total, part);
                self.doubles(Subtract, rest, *held, rest);
                self.doubles(Subtract, lost, lost, part);
                self.doubles(Add, lost, rest, lost);
                std::mem::swap(held, &mut total);
            }
            self.out_of_vector(RAX, lost);
            self.add(RAX, RAX);
            self.jump_if(!ZERO, awkward);
        }
        held.into_iter().zip(places).for_each(|(part, place)| self.out_of_vector(place, part));
    }

    fn free_queued(&self, target: Target<'_>, node: Gpr) {
        self.free(node, QUEUED_WORDS);
        self.charge(&target.slider.cx, -i64::from(QUEUED_WORDS));
    }

    fn enter_extreme(&self, target: Target<'_>, pick: Pick, [done, general]: [Label; 2]) {
        let (word, merit, node) = (R10, R11, R15);
        let item = at(node).word(IN_QUEUE);
        let to_merit = |word| {
            if pick.order == Some(Comparison::Double) {
                self.rank_double(word, RCX);
            }
            if !pick.from_end {
                self.not(word);
            }
        };
        self.mov(word, target.value(false));
        self.mov(merit, word);
        to_merit(merit);
        let [oldest, newest] = [field!(Chain, oldest), field!(Chain, newest)].map(|end| target.words().field(end));
        self.mov(node, newest);
        self.block(|push| {
            let look = self.place(self.label());
            self.jump_if_none(node, self.detour(push, || self.mov(oldest, node)));
            self.mov(RDX, at(node).field(field!(Pair, 0)));
            self.prefetch(at(RDX).word(IN_QUEUE));
            self.mov(RAX, item);
            to_merit(RAX);
            self.cmp(merit, RAX);
            self.when(GREATER, || {
                self.free_queued(target, node);
                self.sub(target.words().field(field!(Chain, len)), 1);
                self.mov(node, RDX);
                self.mov(newest, node);
                self.mov(at(node).field(field!(Pair, 1)), NONE);
                self.jump(look);
            });
            self.jump_if(!EQUAL, push);
            self.cmp(item.field(field!(Item, count)), -1);
            self.jump_if(EQUAL, push);
            self.add(item.field(field!(Item, count)), 1);
            self.jump(done);
        });
        self.alloc(node, QUEUED_WORDS, general);
        self.charge(&target.slider.cx, QUEUED_WORDS.into());
        let [.., flags] = bytemuck::cast::<Item, [i64; 3]>(Item::new([Cell::of(0); 2]));
        [0, 1].into_iter().for_each(|part| self.mov(item.word(part), word));
        self.copy(item.word(2), flags);
        self.push_on_chain(target.words(), node);
    }

    fn leave_extreme(&self, target: Target<'_>, done: Label) {
        let (node, item) = (R15, at(R15).word(IN_QUEUE));
        self.mov(node, target.words().field(field!(Chain, oldest)));
        self.jump_if_none(node, done);
        self.mov(RAX, target.value(true));
        self.cmp(RAX, item);
        self.jump_if(!EQUAL, done);
        self.sub(item.field(field!(Item, count)), 1);
        self.jump_if(!ZERO, done);
        self.remove_from_chain(target.words(), node);
        self.free_queued(target, node);
    }

    /// Puts an aggregate's word in `RAX`, and its presence in `RDX`.
    pub(super) fn aggregate_value(&self, slider: &Slider, index: usize, group: Gpr) {
        let target = Target { slider, index, group };
        let (kind, words) = (target.placed().aggregate.kind, target.words());
        self.block(|done| {
            let general = self.label();
            match kind {
                AggregateKind::Count => self.mov(RAX, words),
                AggregateKind::Sum | AggregateKind::SumDouble | AggregateKind::Mean => {
                    self.cmp(words, 0);
                    self.jump_if(EQUAL, general);
                    if kind == AggregateKind::Sum {
                        self.mov(RAX, words.word(1));
                    } else {
                        self.sum_of_doubles(words, kind == AggregateKind::Mean, general);
                    }
                }
                AggregateKind::Queue(pick) if is_plain_extreme(&target.placed().aggregate, pick) => {
                    self.mov(RAX, words.field(field!(Chain, oldest)));
                    self.jump_if_none(RAX, general);
                    self.mov(RAX, at(RAX).word(IN_QUEUE));
                }
                _ => self.jump(general),
            }
            self.mov(RDX, 1);
            self.aside(general, || {
                self.help(&[self.name(target, false), group.into()], |aid, name, group, _| {
                    let Some((slider, placed, _)) = aid.aggregate(name) else { return Reply::default() };
                    Reply::of(aid.machine.aggregate_value(&slider.cx, placed.aggregate.kind, group as u32 + placed.at))
                });
                self.jump(done);
            });
        });
    }

    fn sum_of_doubles(&self, words: Mem, is_mean: bool, general: Label) {
        let (sum, [total, other]) = (words.word(1), [0, 1].map(Xmm));
        // The counts of special values and the wide number's address are its last two words.
        let oddities = sum.field(Field { bytes: 8, ..field!(Sum, specials) });
        self.mov(RAX, oddities);
        self.or(RAX, oddities.word(1));
        self.jump_if(!ZERO, general);
        self.to_vector(total, sum.field(field!(Sum, high)));
        self.to_vector(other, sum.field(field!(Sum, low)));
        self.doubles(Add, total, total, other);
        if is_mean {
            self.long_to_double(other, words);
            self.doubles(Divide, total, total, other);
        }
        self.out_of_vector(RAX, total);
    }
}
