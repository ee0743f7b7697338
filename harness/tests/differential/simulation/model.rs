//! What the rows should be.
//!
//! The interpreter answers for the case's statements. Each stream query has a *twin*: a scalar engine that runs it
//! alone, an event at a time, with ample memory, and is never disturbed. The tests in `queries` vouch for those.

use followby_kernel::{Engine, Isa, Memory};

use super::{AMPLE_BYTES, Plot, collect};
use crate::engine;
use crate::reference::Interpreter;
use crate::syntax::Action;
use crate::value::Input;

/// What the twins may do for one input before the plot is given up.
const DEADLINES_MAX: usize = 300;
const ROWS_MAX: usize = 3000;

pub struct Model<'p> {
    plot: &'p Plot,
    pub interpreter: Interpreter<'p>,
    /// One for each unit, though only a query that is on has one.
    twins: Vec<Option<Engine>>,
    pub is_on: Vec<bool>,
    clock: Option<i64>,
}

impl<'p> Model<'p> {
    pub fn new(plot: &'p Plot, is_on: &[bool]) -> Self {
        let (interpreter, twins) = (Interpreter::new(&plot.case, false), is_on.iter().map(|_| None).collect());
        let mut model = Self { plot, interpreter, twins, is_on: is_on.to_vec(), clock: None };
        (0..plot.units()).for_each(|unit| model.switch(unit, is_on[unit]));
        model
    }

    /// Starts a unit afresh, or stops it.
    pub fn switch(&mut self, unit: usize, is_on: bool) {
        self.is_on[unit] = is_on;
        let Some((_, program)) = self.plot.query(unit) else { return self.interpreter.switch(unit, is_on) };
        self.twins[unit] = is_on.then(|| {
            let mut twin = Engine::builder(program).isa(Isa::Scalar).memory(Memory::UpTo(AMPLE_BYTES)).build().unwrap();
            let mut rows = Vec::new();
            self.clock.into_iter().for_each(|now| _ = twin.advance(now, &mut collect(&mut rows)).unwrap());
            assert!(rows.is_empty(), "no generated query gives a row as it starts");
            twin
        });
    }

    /// The rows for one more input, unless they are too much work.
    pub fn take(&mut self, input: &Input) -> Option<Vec<String>> {
        self.interpreter.take(input)?;
        self.clock = self.clock.max(Some(input.time()));
        let mut rows = std::mem::take(&mut self.interpreter.rows);
        for twin in self.twins.iter_mut().flatten() {
            let mut deadlines = 0..DEADLINES_MAX;
            while let Some(deadline) = twin.next_deadline().filter(|&deadline| deadline < input.time()) {
                deadlines.next()?;
                twin.advance(deadline, &mut collect(&mut rows)).unwrap();
            }
            engine::call(twin, std::slice::from_ref(input), false, &mut collect(&mut rows)).unwrap();
        }
        (rows.len() <= ROWS_MAX).then_some(rows)
    }

    /// Whether a unit keeps its state in a swap: it does if it stays, and so does all that inserts into its streams.
    pub fn keeps(&self, unit: usize, before: &[usize], after: &[usize]) -> bool {
        let statements = &self.plot.case.statements;
        let feeds_it = |other: &usize| match (statements.get(unit), &statements[*other].action) {
            (Some(own), Action::Insert(ty, _)) => own.source.reads(*ty),
            _ => false,
        };
        let is_undisturbed =
            |other| !before.contains(&other) && !after.contains(&other) || self.keeps(other, before, after);
        before.contains(&unit) && after.contains(&unit) && (0..statements.len()).filter(feeds_it).all(is_undisturbed)
    }
}
