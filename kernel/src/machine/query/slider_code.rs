//! The native twin of a slider's steps, for rows with no null and no long text, in groups that exist.

use super::Qx;
use super::aggregate_code::Change;
use super::groups::{AGGREGATES, Group};
use super::instances::GROUPS;
use super::maps::{self, ENTRY_WORDS, MAP_SPACE};
use super::picks::QUEUED_WORDS;
use super::recipe::{COLUMNS_MAX, Extent};
use super::rows::{HEADER_WORDS, Row};
use super::slider::Slider;
use super::windows::{PaneHead, ROWS};
use crate::machine::native::Reply;
use crate::machine::native::emit::{Emitter, at, field, of_machine};
use crate::machine::native::stores::free_list;
use crate::machine::native::values::Scope;
use crate::machine::native::x86::{
    ABOVE, BELOW, EQUAL, Gpr, Label, Mem, OVERFLOW, R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI,
};
use crate::machine::{Cx, RuleState};
use crate::store::arena::Pair;
use crate::store::chain::Chain;
use crate::store::keys::Keyed;
use crate::tables::{AggregateKind, Operand, Reg};

const PANE: Gpr = RDI;
const ROW: Gpr = RSI;
const RESERVED_ROWS: u32 = 16;

/// The row that enters or the row that leaves: the register of its group, and its number among the desk's columns.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub group: Gpr,
    number: u32,
}

pub(super) const ENTERING: Side = Side { group: R8, number: 0 };
pub(super) const LEAVING: Side = Side { group: R9, number: 1 };

impl Side {
    pub fn column(self, column: usize) -> Mem {
        of_machine!(desk.columns).word(self.number * COLUMNS_MAX as u32 + column as u32)
    }
}

fn rows() -> Mem {
    at(PANE).word(ROWS)
}

impl Slider {
    /// The marks of a row that has all its values.
    fn all_present(&self) -> u32 {
        (1 << self.recipe.fed.len()) - 1
    }
}

impl Emitter<'_> {
    pub fn slide(&self, feeder: &Cx, slider: &Slider) {
        let recipe = &*slider.recipe;
        self.block(|done| {
            let general = self.label();
            self.mov(PANE, self.rule_state(RAX, slider.id).field(field!(RuleState, pane)));
            self.jump_if_none(PANE, general);
            for (column, cell) in feeder.rule.output.cells.iter().take(recipe.fed.len()).enumerate() {
                self.value(&cell.value, Scope::of(feeder, None), general);
                self.mov(ENTERING.column(column), RAX);
            }
            self.find_group(slider, ENTERING, general);
            self.mov(RAX, rows().field(field!(Chain, len)));
            match recipe.extent {
                Extent::Length(most) => {
                    self.cmp(RAX, self.constant(most));
                    self.when(!BELOW, || {
                        self.exchange(slider, general, done);
                        self.jump(done);
                    });
                }
                Extent::Time(period, _) => {
                    self.jump_if_none(RAX, general);
                    self.mov(R10, of_machine!(clock));
                    self.add(R10, self.constant(period));
                    self.jump_if(OVERFLOW, general);
                }
            }
            match recipe.extent {
                Extent::Length(most) => self.take_reserved(slider, most, general),
                Extent::Time(..) => self.alloc(ROW, recipe.shape.words, general),
            }
            self.charge(&slider.cx, recipe.shape.words.into());
            self.add(at(PANE).field(field!(PaneHead, holders)), 1);
            if let Extent::Time(_, in_row) = recipe.extent {
                self.mov(at(ROW).word(in_row), R10);
            }
            self.write_row(slider);
            self.change_group(slider, ENTERING.group, Change::Enter, done);
            self.give_frame(slider, ENTERING, done);
            self.aside(general, || {
                self.help(&[self.rule(feeder)], |aid, feeder, _, _| {
                    let (aid, feeder) = (aid.with_event(), feeder);
                    let (wiring, cx) = (aid.visit.wiring, aid.cx(feeder));
                    if let Some(slider) = wiring.slider(cx.first_site).filter(|_| !aid.machine.is_halted(cx)) {
                        let slid = aid.machine.slide(wiring, slider, aid.visit.sink);
                        aid.machine.or_halt(&slider.cx, slid);
                    }
                    Reply::default()
                });
                self.jump(done);
            });
        });
    }

    /// A length window takes fresh words for several rows at once, so that its rows lie together among those of others.
    fn take_reserved(&self, slider: &Slider, most: u64, full: Label) {
        let (words, state) = (slider.recipe.shape.words, self.rule_state(R10, slider.id));
        let [reserve, rows_left] = [field!(RuleState, reserve), field!(RuleState, reserved)].map(|it| state.field(it));
        self.block(|taken| {
            self.cmp(rows_left, 0);
            self.when_rarely(EQUAL, || {
                let alone = self.detour(taken, || self.alloc(ROW, words, full));
                self.mov(RAX, rows().field(field!(Chain, len)));
                self.add(RAX, RESERVED_ROWS);
                self.cmp(RAX, self.constant(most));
                self.jump_if(ABOVE, alone);
                // A window that has had few rows may get no more.
                self.cmp(RAX, 2 * RESERVED_ROWS);
                self.jump_if(BELOW, alone);
                self.cmp(free_list(words), 0);
                self.jump_if(!EQUAL, alone);
                self.carve(ROW, words * RESERVED_ROWS, alone);
                self.add(of_machine!(arena.live_words), words * RESERVED_ROWS);
                self.mov(reserve, ROW);
                self.mov(rows_left, RESERVED_ROWS);
            });
            self.mov(ROW, reserve);
            self.add(reserve, words);
            self.sub(rows_left, 1);
            self.fetch_words(ROW, 2 * words);
        });
    }

    /// The row that leaves lends its block to the row that enters.
    fn exchange(&self, slider: &Slider, general: Label, done: Label) {
        self.take_oldest(slider, general);
        self.write_row(slider);
        self.block(|apart| {
            if slider.recipe.key.is_some() {
                self.cmp(ENTERING.group, LEAVING.group);
                self.jump_if(!EQUAL, apart);
            }
            self.change_group(slider, ENTERING.group, Change::Exchange, done);
            self.give_frame(slider, if slider.recipe.is_per_group { LEAVING } else { ENTERING }, done);
            self.jump(done);
        });
        if slider.recipe.key.is_some() {
            self.change_group(slider, ENTERING.group, Change::Enter, done);
            self.give_frame(slider, ENTERING, done);
            self.select_leaving(slider, done);
        }
    }

    /// Lets the oldest row of the pane in `RDI` leave.
    pub fn slide_out(&self, slider: &Slider) {
        let words = slider.recipe.shape.words;
        self.block(|done| {
            let general = self.detour(done, || {
                self.help(&[self.shared(slider.id - 1).into()], |aid, feeder, _, _| {
                    let wiring = aid.visit.wiring;
                    let slider = wiring.slider(aid.cx(feeder).first_site);
                    slider.into_iter().for_each(|slider| aid.machine.slide_out(wiring, slider, aid.visit.sink));
                    Reply::default()
                });
            });
            self.take_oldest(slider, general);
            self.sub(at(PANE).field(field!(PaneHead, holders)), 1);
            self.charge(&slider.cx, -i64::from(words));
            self.free(ROW, words);
            self.select_leaving(slider, done);
        });
    }

    fn select_leaving(&self, slider: &Slider, halted: Label) {
        self.change_group(slider, LEAVING.group, Change::Leave, halted);
        if slider.recipe.is_per_group {
            self.give_frame(slider, LEAVING, halted);
        }
        if slider.recipe.key.is_some() {
            self.cmp(at(LEAVING.group).field(field!(Group, count)), 0);
            self.when_rarely(EQUAL, || {
                self.help(&[self.rule(&slider.cx), LEAVING.group.into()], |aid, rule, group, _| {
                    let q = Qx::at(aid.visit.wiring, rule as u32);
                    q.table.select.grouping.iter().for_each(|it| aid.machine.drop_if_empty(q, it, group as u32));
                    Reply::default()
                });
            });
        }
    }

    /// Finds the oldest row and its group. Unless it then goes to `general`, it unlinks the row.
    fn take_oldest(&self, slider: &Slider, general: Label) {
        self.mov(ROW, rows().field(field!(Chain, oldest)));
        self.mov(RAX, at(ROW).field(field!(Row, marks)));
        self.not(RAX);
        self.test(RAX, slider.all_present());
        self.jump_if(!EQUAL, general);
        (0..slider.recipe.fed.len())
            .for_each(|it| self.copy(LEAVING.column(it), at(ROW).word(HEADER_WORDS + it as u32)));
        self.find_group(slider, LEAVING, general);
        self.remove_from_chain(rows(), ROW);
        // The rows of a long window have left the cache. A timer's check reads the next, so there it is the one after.
        if slider.is_timed() {
            self.mov(RDX, at(RDX).field(field!(Pair, 1)));
        }
        self.fetch_words(RDX, slider.recipe.shape.words);
    }

    fn write_row(&self, slider: &Slider) {
        (0..slider.recipe.fed.len())
            .for_each(|it| self.copy(at(ROW).word(HEADER_WORDS + it as u32), ENTERING.column(it)));
        self.mov(at(ROW).field(field!(Row, pane)), PANE);
        self.mov(at(ROW).field(field!(Row, marks)), slider.all_present());
        self.push_on_chain(rows(), ROW);
    }

    fn find_group(&self, slider: &Slider, side: Side, general: Label) {
        let (recipe, group, map, hash) = (&*slider.recipe, side.group, R10, R11);
        self.when_holding(recipe.shape.counted.contains(&true), || self.jump(general));
        let state = self.rule_state(RAX, slider.id);
        let Some(column) = recipe.key else { return self.mov(group, state.field(field!(RuleState, group))) };
        self.mov(hash, side.column(column));
        self.mov(group, self.group_slot(state, hash));
        self.walk(group, (MAP_SPACE, hash), general, |next| {
            self.cmp(at(group).field(field!(Keyed, owner)), map);
            self.jump_if(!EQUAL, next);
            self.cmp(at(group).field(field!(maps::Entry, present)), 1);
            self.jump_if(!EQUAL, next);
            self.mov(RAX, side.column(column));
            self.cmp(RAX, at(group).word(ENTRY_WORDS + recipe.group_words));
            self.jump_if(!EQUAL, next);
        });
        self.add(group, ENTRY_WORDS);
    }

    /// Turns a key into its hash, leaves the map in `R10`, and gives the key's slot.
    fn group_slot(&self, state: Mem, key: Gpr) -> Mem {
        self.mov(R10, state.field(field!(RuleState, instance)));
        self.add(R10, GROUPS);
        self.mov(RAX, R10);
        self.mix(key);
        self.mov(key, RAX);
        self.slot(MAP_SPACE, key)
    }

    /// Fetches the groups of a block's records.
    pub fn fetch_groups(&self, feeder: &Cx, slider: &Slider) -> Option<()> {
        let recipe = &*slider.recipe;
        let field = self.as_field(&feeder.rule.output.cells[recipe.key?].value)?;
        self.fetch_keyed(ENTRY_WORDS + recipe.group_words + 1, || {
            self.load_field(R11, field);
            self.group_slot(self.rule_state(RAX, slider.id), R11)
        });
        let queues = recipe.aggregates.iter().filter(|it| matches!(it.aggregate.kind, AggregateKind::Queue(_)));
        for placed in queues {
            // The block may be another's, and too short, so the word is read only if it lies in the arena.
            self.follow_trails(|group| {
                self.lea(RAX, Mem::at(group, (ENTRY_WORDS + placed.at) as i32));
                self.cmp(RAX, of_machine!(arena.len));
                self.mov_if(!BELOW, RAX, group);
                for end in [field!(Chain, newest), field!(Chain, oldest)] {
                    self.mov(RCX, at(RAX).field(end));
                    self.fetch_words(RCX, QUEUED_WORDS);
                }
            });
        }
        Some(())
    }

    /// Fetches the panes, the groups and the end rows of the sliders whose rules' states the trails have come to. The
    /// pane of a slider that has stopped is gone, but its words can still be read.
    pub fn fetch_sliders(&self, slider: &Slider) {
        let recipe = &*slider.recipe;
        self.follow_trails(|trail| {
            self.mov(RAX, Mem::at(trail, 0).field(field!(RuleState, group)));
            self.add(RAX, AGGREGATES - 1);
            self.fetch_words(RAX, recipe.group_words - AGGREGATES + 1);
            self.mov(trail, Mem::at(trail, 0).field(field!(RuleState, pane)));
            self.fetch_words(trail, 5);
        });
        self.follow_trails(|pane| {
            // Where rows lie together, the next one to be written or unlinked follows each end.
            for end in [field!(Chain, newest), field!(Chain, oldest)] {
                self.mov(RAX, at(pane).word(ROWS).field(end));
                self.fetch_words(RAX, 2 * recipe.shape.words);
            }
        });
    }

    /// Puts a cell of the frame in `RAX` and `RDX`. Gives false, and writes nothing, for any other register.
    fn frame_cell(&self, slider: &Slider, side: Side, reg: Reg) -> bool {
        let place = reg.wrapping_sub(slider.recipe.first_reg) as usize;
        if place < slider.recipe.fed.len() {
            self.mov(RAX, side.column(place));
            self.mov(RDX, 1);
            return true;
        }
        let aggregate = place.checked_sub(COLUMNS_MAX).filter(|&index| index < slider.recipe.aggregates.len());
        aggregate.map(|index| self.aggregate_value(slider, index, side.group)).is_some()
    }

    fn give_frame(&self, slider: &Slider, side: Side, halted: Label) {
        let (recipe, scope) = (&*slider.recipe, Scope::of(&slider.cx, None));
        let mut read = std::collections::BTreeSet::new();
        for operand in recipe.operands.iter().filter(|it| !matches!(it, Operand::Reg(_))).chain(&recipe.having) {
            match operand {
                Operand::Code { ops, result } => read.extend(ops.iter().flat_map(|op| [op.a, op.b]).chain([*result])),
                Operand::Reg(reg) => _ = read.insert(*reg),
                Operand::Slot(_) => {}
            }
        }
        for reg in read {
            if self.frame_cell(slider, side, reg) {
                self.put_cell(self.register(RCX, reg));
            }
        }
        self.block(|done| {
            self.require(recipe.having.as_ref(), scope, done);
            self.fill_row(recipe.operands.iter(), |operand| {
                if !matches!(operand, Operand::Reg(reg) if self.frame_cell(slider, side, *reg)) {
                    self.cell(operand, scope);
                }
            });
            if let Some(event_type) = recipe.inserts {
                self.mov(of_machine!(unsettled), 1);
                self.help(&[self.rule(&slider.cx), event_type.into()], |aid, rule, event_type, _| {
                    let queued = aid.machine.enqueue(aid.cx(rule), event_type as u32);
                    aid.machine.or_halt(aid.cx(rule), queued);
                    Reply::default()
                });
            }
            self.give_row(&slider.cx, &[LEAVING.group], halted);
        });
    }
}
