//! Plays sources through rules without the GIL, and hands the rows over in batches.

use std::io;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use followby::{Encoder, Output, Progress, Replay, Summary};
use followby_formats::ArrowRows;
use followby_kernel::{Row, Sink};
use pyo3::prelude::*;

use crate::arrow::{Batches, Loan};
use crate::errors::{raised, with_keywords};
use crate::program::Setup;
use crate::source::Source;

/// How often the GIL is taken, to hand rows over and to notice Ctrl-C.
const VISIT_PERIOD: Duration = Duration::from_millis(100);

/// Calls `take` with a rule's name and its next rows, at least once for each rule, and `warn` with each warning.
///
/// `shard` is a position and a count. Unless it `reads_ahead`, the calling thread does everything.
#[pyfunction]
pub fn replay(
    setup: &Bound<'_, Setup>,
    sources: Vec<Py<Source>>,
    take: Py<PyAny>,
    warn: Py<PyAny>,
    shard: (usize, NonZeroUsize),
    reads_ahead: bool,
) -> PyResult<()> {
    let (py, setup) = (setup.py(), setup.get());
    let mut options = setup.options.clone();
    if let (position, count) = shard
        && count.get() > 1
    {
        (options.threads, options.is_sharded, options.only_shard) = (count, true, Some(position));
    } else if !reads_ahead {
        options.threads = NonZeroUsize::MIN;
    }
    let (inputs, loans): (Vec<_>, Vec<_>) =
        sources.iter().map(|source| source.get().take()).collect::<PyResult<_>>()?;
    let rows = Arc::new(Mutex::new(ArrowRows::new(&setup.program, &setup.outputs)));
    let mut output = Handover { setup, rows, take, warn, warnings: Vec::new(), visited: Instant::now(), error: None };
    let played = py.detach(|| {
        let inputs = inputs.into_iter().zip(sources.iter().map(|source| &source.get().options));
        let played = Replay::open_each(&setup.program, inputs).and_then(|replay| replay.run(&options, &mut output));
        loans.into_iter().flatten().for_each(Loan::wait_for_return);
        played
    });
    output.error.take().map_or(Ok(()), Err)?;
    if let Ok(summary) = &played {
        let dropped = sources.iter().map(|source| source.get().options.order.counts.dropped()).sum();
        output.warnings.extend(closing_warnings(summary, dropped));
    }
    output.visit(py, ArrowRows::take_all)?;
    played.map(drop).map_err(raised)
}

/// What the command's summary would have shown of events that were lost or out of order.
fn closing_warnings(summary: &Summary, dropped: u64) -> impl Iterator<Item = String> {
    let counts = [
        (summary.late_events, "late events, handled at the clock's time", "; --sort or --reorder puts them in order"),
        (dropped, "late events dropped", ""),
        (summary.skipped_records, "bad records skipped", ""),
    ];
    let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
    counts.map(|(count, what, advice)| format!("{what}: {count}{advice}")).chain(summary.losses.clone())
}

struct Handover<'a> {
    setup: &'a Setup,
    /// Shared with the encoder, which is how a shard gives its rows.
    rows: Arc<Mutex<ArrowRows>>,
    take: Py<PyAny>,
    warn: Py<PyAny>,
    warnings: Vec<String>,
    visited: Instant,
    /// What Python raised, which stops the replay.
    error: Option<PyErr>,
}

type TakeRows = fn(&mut ArrowRows) -> Vec<(usize, Vec<RecordBatch>)>;

fn locked(rows: &Mutex<ArrowRows>) -> MutexGuard<'_, ArrowRows> {
    rows.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Handover<'_> {
    fn visit(&mut self, py: Python<'_>, ready: TakeRows) -> PyResult<()> {
        py.check_signals()?;
        for warning in self.warnings.drain(..) {
            self.warn.call1(py, (with_keywords(&warning),))?;
        }
        let ready = ready(&mut locked(&self.rows));
        for (rule, batches) in ready {
            self.take.call1(py, (self.setup.name(rule), Batches(batches)))?;
        }
        self.visited = Instant::now();
        Ok(())
    }
}

impl Sink for Handover<'_> {
    #[inline]
    fn row(&mut self, row: Row<'_>) {
        locked(&self.rows).row(row);
    }
}

impl Output for Handover<'_> {
    fn warning(&mut self, text: &str) {
        self.warnings.push(text.to_owned());
    }

    fn pause(&mut self, _: Progress) -> io::Result<()> {
        if self.error.is_none() && self.visited.elapsed() >= VISIT_PERIOD {
            self.error = Python::attach(|py| self.visit(py, ArrowRows::take_full)).err();
        }
        if self.error.is_some() { Err(io::Error::other("Python raised an exception")) } else { Ok(()) }
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// One engine of a shard gives all of a rule's rows, so they need no merging.
    fn encoder(&self) -> Option<Encoder<u8>> {
        let rows = Arc::clone(&self.rows);
        Some(Arc::new(move |row, _| locked(&rows).row(row)))
    }
}
