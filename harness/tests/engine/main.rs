//! The kernel, through the calls that a gateway makes.

mod caps;
mod causes;
mod clock;
mod golden;
mod images;
mod layouts;
mod limits;
mod memory;
mod messages;
mod native;
mod observer;
mod prices;
mod profile;
mod read_ahead;
mod records;
mod snapshots;
mod spread;
mod stores;
mod structs;
mod swaps;
mod threads;
mod wire;

use followby_kernel::{Batch, Engine, Isa, Outcome, Row, RunError, Sink};

use crate::spread::compile;

const SECOND: i64 = 1_000_000_000;

fn available_isas() -> impl Iterator<Item = Isa> {
    [Isa::Scalar, Isa::Avx2, Isa::Avx512].into_iter().filter(|isa| isa.is_available())
}

/// Each row as `rule at time: [values]`.
#[derive(Debug, Default, PartialEq)]
struct Rows(Vec<String>);

impl Sink for Rows {
    fn row(&mut self, row: Row<'_>) {
        self.0.push(format!("{} at {}: {:?}", row.info().name, row.time(), row.values().collect::<Vec<_>>()));
    }
}

impl Rows {
    fn of(&self, rule: &str) -> Vec<&str> {
        let start = format!("{rule} at ");
        self.0.iter().map(String::as_str).filter(|row| row.starts_with(&start)).collect()
    }

    /// Shows the first difference alone.
    #[track_caller]
    fn must_equal(&self, expected: &Self, context: std::fmt::Arguments<'_>) {
        if let Some(at) = (0..self.0.len().max(expected.0.len())).find(|&at| self.0.get(at) != expected.0.get(at)) {
            panic!("row {at} is {:?}, not {:?}: {context}", self.0.get(at), expected.0.get(at));
        }
    }
}

/// An engine whose event types each have a `long` first, and the rows that it has given.
struct Rig {
    engine: Engine,
    rows: Rows,
}

impl Rig {
    /// The statements may read `A(n long)` and `B(n long)`.
    #[track_caller]
    fn new(statements: &str) -> Self {
        let program = compile(&format!("create schema A(n long); create schema B(n long); {statements}"));
        Self { engine: Engine::builder(&program).build().unwrap(), rows: Rows::default() }
    }

    /// Pushes one batch, of a time and an `n` for each event.
    fn send(&mut self, name: &str, events: impl IntoIterator<Item = (i64, i64)>) -> Result<Outcome, RunError> {
        let ty = self.engine.program().event_type(name).unwrap();
        let mut batch = Batch::new(self.engine.program().schema(ty));
        events.into_iter().for_each(|(time, n)| batch.add(time).set_long(0, n));
        self.engine.push_batch(ty, &batch, &mut self.rows)
    }

    fn advance(&mut self, time: i64) -> Result<Outcome, RunError> {
        self.engine.advance(time, &mut self.rows)
    }
}
