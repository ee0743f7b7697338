//! Changes between two events: another program, a rule switched on or off, a variable set, a table loaded. None allocates.

use std::mem::swap;
use std::sync::Arc;

use super::{Cell, Cx, Machine, SiteState};
use crate::account::RuleStatus;
use crate::batch::Records;
use crate::error::{RunError, VariableError};
use crate::limits::TEXT_BYTES_MAX;
use crate::literal::Literal;
use crate::observer::Observer;
use crate::row::Row;
use crate::schema::Type;
use crate::store::Full;
use crate::tables::{FIRST_GLOBAL, Global, Reg, Setting, Stored, Tables};
use crate::update::Update;
use crate::wiring::Wiring;
use crate::word;

fn globals(tables: &Tables, is_wanted: fn(&Global) -> bool) -> impl Iterator<Item = Reg> {
    (FIRST_GLOBAL..).zip(&tables.globals).filter(move |(_, global)| is_wanted(global)).map(|(reg, _)| reg)
}

impl<O: Observer> Machine<O> {
    /// Puts the program's long text in its registers. If there is no room, none stays.
    pub(super) fn hold_constants(&mut self, tables: &Tables) -> Result<(), Full> {
        for (reg, global) in (FIRST_GLOBAL as usize..).zip(&tables.globals) {
            if let Global::LongText(text) = global {
                let word = self.intern(text.as_bytes()).inspect_err(|_| self.release_registers(tables))?;
                self.regs[reg] = Cell::of(word);
            }
        }
        Ok(())
    }

    fn release_registers(&mut self, tables: &Tables) {
        let variables = tables.variables.iter().filter(|variable| variable.ty.is_counted());
        self.clear_registers(variables.map(|variable| variable.reg));
        self.clear_registers(globals(tables, |global| matches!(global, Global::LongText(_))));
        self.unload_registers(tables);
    }

    /// Lets go of the text that queries last loaded. None may be at work.
    pub(super) fn unload_registers(&mut self, tables: &Tables) {
        self.clear_registers(globals(tables, |global| matches!(global, Global::Loaded { counted: true })));
    }

    fn clear_registers(&mut self, regs: impl Iterator<Item = Reg>) {
        for reg in regs {
            let cell = std::mem::take(&mut self.regs[reg as usize]);
            self.release(cell.word);
        }
    }

    pub(crate) fn swap(&mut self, update: &mut Update) -> Result<(), Full> {
        let Update { base, next, fittings, variables, lineage, .. } = update;
        swap(&mut self.regs, &mut fittings.regs);
        let held = self.hold_constants(next.tables());
        swap(&mut self.regs, &mut fittings.regs);
        held?;
        for &[old, new] in variables.iter() {
            swap(&mut self.regs[old as usize], &mut fittings.regs[new as usize]);
        }
        self.release_registers(base.tables());

        for (cx, earlier_id) in next.rules.iter().filter_map(|cx| Some((cx, cx.earlier_id?))) {
            let state = &mut fittings.rules[cx.id as usize];
            *state = self.rules[earlier_id as usize];
            state.halted |= cx.is_retired;
            if state.halted && cx.account.words.get() > 0 {
                fittings.remains.push(cx.id);
            }
            for site in cx.sites() {
                fittings.sites[site as usize] = SiteState { rule: cx.id, ..self.sites[site as usize] };
                if let Some(due) = self.agenda.due(site).filter(|_| !state.halted) {
                    fittings.agenda.bring_forward(site, due);
                }
            }
        }
        swap(&mut self.regs, &mut fittings.regs);
        swap(&mut self.agenda, &mut fittings.agenda);
        swap(&mut self.rules, &mut fittings.rules);
        swap(&mut self.sites, &mut fittings.sites);
        swap(&mut self.located, &mut fittings.located);
        swap(&mut self.passed, &mut fittings.passed);
        swap(&mut self.row, &mut fittings.row);
        swap(&mut self.reached, &mut fittings.reached);
        swap(&mut self.remains, &mut fittings.remains);
        swap(&mut self.overdrawn, &mut fittings.overdrawn);
        if next.program.tracks_causes() != self.lineage.is_some() {
            swap(&mut self.lineage, lineage);
        }
        self.note_addresses();
        (self.wiring, self.remains_laps) = (Arc::downgrade(next), 0);
        self.program = next.program.clone();
        self.note_halted(next);
        self.start_late(next, next.live_rules().filter(|cx| cx.earlier_id.is_none()));
        Ok(())
    }

    pub(super) fn note_halted(&mut self, wiring: &Wiring) {
        self.any_halted = wiring.live_rules().any(|cx| self.rules[cx.id as usize].halted);
    }

    /// Starts rules while the clock runs. If it doesn't yet, they start with the others.
    pub(super) fn start_late<'w>(&mut self, wiring: &Wiring, rules: impl Iterator<Item = &'w Cx>) {
        if std::mem::take(&mut self.started) {
            self.start_rules(wiring, rules, &mut |_: Row<'_>| {});
        }
    }

    pub(crate) fn set_enabled(&mut self, wiring: &Wiring, main: &Cx, enabled: bool) {
        let is_running = main.account.status() == RuleStatus::Running;
        if !enabled {
            self.stop_statement(main, RuleStatus::Off);
        } else if !is_running {
            if main.account.words.get() > 0 {
                self.reap(wiring, u64::MAX);
            }
            self.remains.retain(|rule| !main.parts.contains(rule));
            main.parts.clone().for_each(|id| self.rules[id as usize] = Default::default());
            main.account.set_status(RuleStatus::Running);
            self.note_halted(wiring);
            self.start_late(wiring, main.parts.clone().map(|id| wiring.cx(id)));
        }
    }

    pub(crate) fn load_table(&mut self, wiring: &Wiring, index: usize, records: Records<'_>) {
        let (port, bytes, sink) = (&wiring.ports[index], records.bytes.len(), &mut |_: Row<'_>| {});
        let Some(Stored::Table(rule)) = wiring.tables().types[index].stored else {
            return self.fault = Some(RunError::UnknownType);
        };
        if !bytes.is_multiple_of(port.size) {
            return self.fault = Some(RunError::Size { bytes, record_bytes: port.size });
        }
        let was_started = self.started;
        self.start_rules(wiring, [wiring.cx(rule)].into_iter(), sink);
        for bytes in records.bytes.chunks_exact(port.size) {
            if self.fault.is_none() {
                self.handle_record(wiring, port, Records { bytes, ..records }, sink);
            }
        }
        self.started = was_started;
    }

    pub(crate) fn set_variable(&mut self, variable: &Setting, value: Literal<'_>) -> Result<(), VariableError> {
        let cell = match (value, variable.ty) {
            (Literal::Null, _) => Cell::NULL,
            (Literal::Bool(value), Type::Bool) => Cell::of(value.into()),
            (Literal::Long(value), Type::Int) if i32::try_from(value).is_ok() => Cell::of(value as u64),
            (Literal::Long(value), Type::Long) => Cell::of(value as u64),
            (Literal::Long(value), Type::Double) if value as f64 as i128 == i128::from(value) => {
                Cell::of((value as f64).to_bits())
            }
            (Literal::Double(value), Type::Double) => Cell::of(word::from_double(value)),
            (Literal::Text(text), Type::Text) if text.len() <= TEXT_BYTES_MAX => {
                Cell::of(self.intern(text.as_bytes()).map_err(|Full| VariableError::Memory)?)
            }
            (_, ty) => return Err(VariableError::Type(ty)),
        };
        let old = std::mem::replace(&mut self.regs[variable.reg as usize], cell);
        if variable.ty.is_counted() {
            self.release(old.word);
        }
        Ok(())
    }
}
