//! One engine's life: between its calls come swaps, restores and switches, and in them it runs out of memory.

use followby_kernel::{
    Changes, Engine, EngineBuilder, Literal, Memory, Program, RuleStatus, RunError, SetupError, SwapError,
    VariableError,
};

use super::model::Model;
use super::{AMPLE_BYTES, Plot, Tally, collect, compile, must_equal, only, some_isa};
use crate::engine::{self, HORIZON};
use crate::generate::Generator;
use crate::print::variable_name;
use crate::syntax::{Action, VARIABLES};
use crate::value::{Input, Value};

struct Life<'a> {
    plot: &'a Plot,
    it: &'a mut Generator,
    log: &'a mut Vec<String>,
    tally: &'a mut Tally,
    model: Model<'a>,
    engine: Engine,
    /// The units that its program has, in their order there.
    units: Vec<usize>,
    budget_bytes: usize,
}

pub fn live(plot: &Plot, it: &mut Generator, log: &mut Vec<String>, tally: &mut Tally) -> Result<(), String> {
    let is_in: Vec<bool> = (0..plot.units()).map(|_| it.percent(85)).collect();
    let units: Vec<usize> = (0..plot.units()).filter(|&unit| is_in[unit]).collect();
    log.push(format!("start with the units {units:?}"));
    let engine = Engine::builder(&compile(&plot.rules(units.clone()))).horizon(HORIZON).build().unwrap();
    let (model, budget_bytes) = (Model::new(plot, &is_in), some_budget(plot, it));
    let (mut inputs, upset_percent) = (&plot.case.inputs[..], it.pick(&[5, 20, 50]));
    let mut life = Life { plot, it, log, tally, model, engine, units, budget_bytes };
    life.restore(&life.engine.program().clone(), &life.engine.snapshot());
    while !inputs.is_empty() {
        while life.it.percent(upset_percent) {
            life.upset()?;
        }
        let len = life.it.pick(&[1, 2, 5, 12, 30, 150]).min(inputs.len());
        let first = plot.case.inputs.len() - inputs.len();
        let stretch = inputs.split_off(..len).expect("there are so many");
        let Some(expected) = stretch.iter().map(|input| life.model.take(input)).collect::<Option<Vec<_>>>() else {
            life.tally.cut_short += 1;
            return Ok(());
        };
        life.play(first, stretch, &expected.concat())?;
    }
    life.tally.late_events += life.model.interpreter.late_events;
    life.end()
}

/// A history of causes that doesn't fit is shortened, which the model doesn't know.
fn some_budget(plot: &Plot, it: &mut Generator) -> usize {
    if plot.is_causal || it.percent(40) { AMPLE_BYTES } else { it.between(4 << 10, 40 << 10) }
}

impl Life<'_> {
    fn upset(&mut self) -> Result<(), String> {
        let unit = self.it.below(self.plot.units());
        match self.it.below(10) {
            0..3 => {
                if self.it.percent(20) {
                    self.budget_bytes = some_budget(self.plot, self.it);
                }
                self.tally.restores += 1;
                self.restore(&self.engine.program().clone(), &self.engine.snapshot());
            }
            3..7 => self.change_rules(unit)?,
            7 if !self.plot.case.variables.is_empty() => self.set_variable(),
            _ if self.units.contains(&unit) => {
                let unit = self.units.iter().copied().find(|&unit| !self.model.is_on[unit]).unwrap_or(unit);
                self.tally.switches += 1;
                self.switch(unit, !self.model.is_on[unit]);
            }
            _ => {}
        }
        // Starting a rule may take more memory than there is.
        self.halted().into_iter().for_each(|unit| self.switch(unit, false));
        self.check_statuses()
    }

    fn builder(&mut self, program: &Program) -> EngineBuilder {
        let is_fixed = self.budget_bytes < AMPLE_BYTES && self.it.percent(70);
        let memory = if is_fixed { Memory::Fixed(self.budget_bytes) } else { Memory::UpTo(self.budget_bytes) };
        let isa = some_isa(self.it);
        self.log.push(format!("restore on {isa}, with {memory:?}"));
        Engine::builder(program).isa(isa).memory(memory).horizon(HORIZON)
    }

    fn restore(&mut self, program: &Program, snapshot: &[u8]) -> Changes {
        loop {
            match self.builder(program).restore(snapshot) {
                Ok((engine, changes)) => {
                    self.engine = engine;
                    return changes;
                }
                Err(SetupError::Memory { .. }) if self.budget_bytes < AMPLE_BYTES => self.budget_bytes *= 2,
                Err(error) => panic!("{error}"),
            }
        }
    }

    fn grow(&mut self, snapshot: &[u8]) {
        assert!(self.budget_bytes < AMPLE_BYTES, "ample memory ran out");
        self.budget_bytes *= 2;
        self.restore(&self.engine.program().clone(), snapshot);
    }

    /// Adds a unit, removes it or moves it, by a swap or by a restore.
    fn change_rules(&mut self, unit: usize) -> Result<(), String> {
        let (before, statements) = (self.units.clone(), &self.plot.case.statements);
        self.units.retain(|&other| other != unit);
        let inserts = statements.get(unit).is_some_and(|it| matches!(it.action, Action::Insert(..)));
        if !before.contains(&unit) || !inserts && self.it.percent(50) {
            self.units.insert(self.it.below(self.units.len() + 1), unit);
        }
        self.log.push(format!("change to the units {:?}", self.units));
        self.tally.swaps += 1;
        let mut program = compile(&self.plot.rules(self.units.clone()));
        if self.it.percent(30) {
            program = Program::from_image(&program.to_image()).map_err(|error| error.to_string())?;
        }
        let changes =
            if self.it.percent(75) { self.swap(&program) } else { self.restore(&program, &self.engine.snapshot()) };
        self.model.interpreter.order = self.units.iter().copied().filter(|&unit| unit < statements.len()).collect();
        for unit in 0..self.plot.units() {
            let is_kept = self.model.keeps(unit, &before, &self.units);
            if self.plot.rules_of(unit, &program).iter().any(|rule| changes.kept.contains(rule) != is_kept) {
                return Err(format!("unit {unit} should {}be kept: {changes:?}", if is_kept { "" } else { "not " }));
            }
            if !is_kept {
                self.model.switch(unit, self.units.contains(&unit));
            }
        }
        Ok(())
    }

    fn swap(&mut self, program: &Program) -> Changes {
        let mut update = self.engine.remote().prepare(Engine::builder(program).horizon(HORIZON)).unwrap();
        match self.engine.swap(&mut update) {
            Ok(changes) => changes.clone(),
            Err(error) => {
                assert_eq!(error, SwapError::Memory);
                self.grow(&self.engine.snapshot());
                self.swap(program)
            }
        }
    }

    fn switch(&mut self, unit: usize, is_on: bool) {
        self.log.push(format!("switch unit {unit} {}", if is_on { "on" } else { "off" }));
        for rule in self.plot.rules_of(unit, self.engine.program()) {
            self.engine.set_enabled(rule, is_on);
        }
        self.model.switch(unit, is_on);
    }

    fn set_variable(&mut self) {
        let variable = self.it.below(VARIABLES.len());
        let (name, value) = (variable_name(variable), self.it.ordinary(VARIABLES[variable]));
        self.log.push(format!("set {name} to {value}"));
        let literal = match &value {
            Value::Text(text) => Literal::from(&**text),
            Value::Double(number) => Literal::from(*number),
            whole => Literal::from(whole.whole().expect("no variable has another type")),
        };
        match self.engine.set_variable(&name, literal) {
            Ok(()) => self.model.interpreter.set_variable(variable, value),
            Err(error) => assert_eq!(error, VariableError::Memory),
        }
    }

    fn statuses(&self, unit: usize) -> impl Iterator<Item = RuleStatus> {
        let rules = self.plot.rules_of(unit, self.engine.program());
        rules.into_iter().map(|rule| self.engine.rule_counters(rule).status)
    }

    fn halted(&self) -> Vec<usize> {
        self.units.iter().copied().filter(|&unit| self.statuses(unit).any(|it| it == RuleStatus::Halted)).collect()
    }

    fn check_statuses(&self) -> Result<(), String> {
        let is_wrong =
            |&&unit: &&usize| self.statuses(unit).any(|it| (it == RuleStatus::Running) != self.model.is_on[unit]);
        self.units.iter().find(is_wrong).map_or(Ok(()), |unit| Err(format!("unit {unit} has the wrong status")))
    }

    /// Goes on past each error, as a gateway may.
    fn feed(&mut self, stretch: &[Input], batch: Option<usize>) -> (Vec<String>, Vec<RunError>) {
        let (mut rows, mut errors) = (Vec::new(), Vec::new());
        for mut run in engine::runs(stretch, batch.unwrap_or(1)) {
            while !run.is_empty() {
                let before = self.engine.events();
                errors.extend(engine::call(&mut self.engine, run, batch.is_some(), &mut collect(&mut rows)).err());
                let is_clock = matches!(run[0], Input::Clock(_));
                let taken = if is_clock { 1 } else { (self.engine.events() - before) as usize };
                assert!(taken > 0, "a call took no event: {errors:?}");
                run = &run[taken..];
            }
        }
        (rows, errors)
    }

    fn play(&mut self, first: usize, stretch: &[Input], expected: &[String]) -> Result<(), String> {
        let batch = self.it.pick(&[None, None, Some(1), Some(3), Some(usize::MAX), Some(usize::MAX)]);
        // Causes come with single events.
        let batch = batch.filter(|_| !self.plot.is_causal);
        self.log.push(format!("play inputs {first}..{}, in batches of {batch:?}", first + stretch.len()));
        let snapshot = if self.budget_bytes < AMPLE_BYTES { self.engine.snapshot() } else { Vec::new() };
        let ((rows, errors), halted) = (self.feed(stretch, batch), self.halted());
        self.log.extend(errors.iter().take(3).map(|error| error.describe(self.engine.program())));
        if errors.iter().any(|error| !matches!(error, RunError::Memory { .. }))
            || errors.is_empty() && !halted.is_empty()
        {
            return Err(format!("the errors are {errors:?}, and the units {halted:?} have halted"));
        }
        let may_have_missed = errors.iter().any(|error| matches!(error, RunError::Memory { rule: None, .. }));
        if may_have_missed || halted.iter().any(|&unit| self.plot.feeds_others(unit)) {
            self.tally.rewinds += 1;
            self.grow(&snapshot);
            return self.play(first, stretch, expected);
        }
        self.plot.judge(expected, &rows, &halted)?;
        for unit in halted {
            // Up to its halt, a lone statement's rows are right.
            if self.statuses(unit).count() == 1 {
                let [expected, rows] = [expected, &rows].map(|it| only(it, |row| self.plot.unit_of(row) == Some(unit)));
                must_equal(&expected[..rows.len().min(expected.len())], &rows)?;
            }
            self.tally.halts += 1;
            self.switch(unit, false);
        }
        self.tally.rows += rows.len() as u64;
        must_equal(&[self.model.interpreter.late_events], &[self.engine.counters().late_events])
    }

    /// With every rule and variable gone, nothing may be left in the arena.
    fn end(mut self) -> Result<(), String> {
        self.log.push("remove all the rules".to_owned());
        self.swap(&compile(""));
        let (now, mut rows) = (self.engine.clock().unwrap_or(0), Vec::new());
        for _ in 0..100_000 {
            // An error may be left from a rule that halted as it started.
            _ = self.engine.advance(now, &mut collect(&mut rows));
            if self.engine.counters().state_bytes == 0 {
                return must_equal(&[], &rows);
            }
        }
        Err(format!("{} bytes have leaked", self.engine.counters().state_bytes))
    }
}
