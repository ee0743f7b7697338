//! An engine that takes events one at a time, and queues its rows as dictionaries.

use std::sync::{Mutex, PoisonError};

use followby::{ReplayError, catalog};
use followby_formats::{Ids, JsonEvents, Piece, printable};
use followby_kernel::{self as kernel, EventType, Literal, Memory, Row, Sink, Value, VariableError};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyList, PyString};

use crate::errors::{InputError, LimitError, UsageError, raised};
use crate::program::Setup;
use crate::source::read_options;

struct State {
    engine: kernel::Engine,
    events: JsonEvents,
}

#[pyclass(module = "followby._native")]
pub struct Engine {
    /// Never locked: it is there to make the class `Sync`.
    state: Mutex<State>,
    types: Vec<EventType>,
    /// For each rule whose rows are wanted, its name and then its columns'.
    names: Vec<Option<Vec<Py<PyString>>>>,
    /// For each rule, whether it has been reported to lose things.
    has_lost: Vec<bool>,
}

#[pymethods]
impl Engine {
    #[new]
    fn new(setup: &Setup, zone: Option<String>, warnings: &Bound<'_, PyList>) -> PyResult<Self> {
        let (program, options) = (&setup.program, &setup.options);
        let engine = options.engine(program, Memory::UpTo(options.memory)).map_err(raised)?;
        let read_options = read_options(&Vec::from_iter(zone.map(|zone| ("zone".to_owned(), zone))))?;
        let events = JsonEvents::new(&catalog(program), &read_options).map_err(raised)?;
        options.warnings().try_for_each(|warning| warnings.append(warning))?;
        Ok(Self {
            state: Mutex::new(State { engine, events }),
            types: program.event_types().collect(),
            names: program.rules().iter().map(|_| None).collect(),
            has_lost: vec![false; program.rules().len()],
        })
    }

    fn event_types(&mut self) -> Vec<String> {
        let program = self.state().engine.program();
        program.event_types().map(|ty| program.schema(ty).name.clone()).collect()
    }

    /// From now on, the rows of the rule with this name are queued.
    fn watch(&mut self, py: Python<'_>, rule: &str) {
        let program = self.state().engine.program().clone();
        for (names, info) in self.names.iter_mut().zip(program.rules()).filter(|(_, info)| info.name == rule) {
            let all = [&info.name].into_iter().chain(info.columns.iter().map(|column| &column.name));
            *names = Some(all.map(|name| PyString::new(py, name).unbind()).collect());
        }
    }

    /// Takes the object of a JSON line. Its rows are queued even if it then raises.
    fn push(&mut self, object: &str, rows: &Bound<'_, PyList>, warnings: &Bound<'_, PyList>) -> PyResult<()> {
        let State { engine, events } = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        let mut queue = Queue { rows, names: &self.names, error: None };
        for piece in events.decode(object).map_err(|cause| InputError::new_err(printable(&cause).into_owned()))? {
            let result = match piece {
                Piece::Events { ty, store, range } => {
                    let (id, causes) = Ids::split(store.links.get(range.start));
                    engine.push_caused(self.types[ty], store.slice(range), id, causes, &mut queue)
                }
                Piece::Clock(time) => engine.advance(time, &mut queue),
                Piece::Warning(text) => {
                    warnings.append(printable(&text))?;
                    continue;
                }
                Piece::Pause => continue,
            };
            result.map_err(|error| raised(ReplayError::from_run(&error, engine.program())))?;
        }
        for (rule, has_lost) in self.has_lost.iter_mut().enumerate().filter(|(_, has_lost)| !**has_lost) {
            let lost = engine.rule_counters(rule).lost;
            if lost > 0 {
                *has_lost = true;
                warnings.append(followby::loss(engine.program(), rule, lost) + "; further losses get no warning")?;
            }
        }
        queue.error.map_or(Ok(()), Err)
    }

    fn set_variable(&mut self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let literal = if value.is_none() {
            Literal::Null
        } else if let Ok(text) = value.cast::<PyString>() {
            Literal::Text(text.to_str()?)
        } else if let Ok(truth) = value.cast::<PyBool>() {
            Literal::Bool(truth.is_true())
        } else if let Ok(number) = value.cast::<PyFloat>() {
            Literal::Double(number.value())
        } else {
            Literal::Long(value.extract()?)
        };
        self.state().engine.set_variable(name, literal).map_err(|error| {
            let text = format!("`{}`: {error}", printable(name));
            if error == VariableError::Memory { LimitError::new_err(text) } else { UsageError::new_err(text) }
        })
    }

    fn clock(&mut self) -> Option<i64> {
        self.state().engine.clock()
    }

    fn next_deadline(&mut self) -> Option<i64> {
        self.state().engine.next_deadline()
    }
}

impl Engine {
    fn state(&mut self) -> &mut State {
        self.state.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Queue<'a, 'py> {
    rows: &'a Bound<'py, PyList>,
    names: &'a [Option<Vec<Py<PyString>>>],
    error: Option<PyErr>,
}

impl Queue<'_, '_> {
    fn add(&self, row: Row<'_>) -> PyResult<()> {
        let Some([rule, columns @ ..]) = self.names[row.rule()].as_deref() else { return Ok(()) };
        let py = self.rows.py();
        let made = PyDict::new(py);
        made.set_item(pyo3::intern!(py, "@rule"), rule)?;
        made.set_item(pyo3::intern!(py, "@time"), row.time())?;
        if row.is_removed() {
            made.set_item(pyo3::intern!(py, "@removed"), true)?;
        }
        columns.iter().zip(row.values()).try_for_each(|(name, value)| made.set_item(name, object(py, value)?))?;
        self.rows.append((rule, made))
    }
}

impl Sink for Queue<'_, '_> {
    fn row(&mut self, row: Row<'_>) {
        self.error = self.error.take().or_else(|| self.add(row).err());
    }
}

#[deny(clippy::wildcard_enum_match_arm)]
fn object<'py>(py: Python<'py>, value: Value<'_>) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => py.None().into_bound_py_any(py),
        Value::Bool(value) => value.into_bound_py_any(py),
        Value::Int(value) => value.into_bound_py_any(py),
        Value::Long(value) => value.into_bound_py_any(py),
        Value::Double(value) => value.into_bound_py_any(py),
        Value::Text(text) => (&*text).into_bound_py_any(py),
        Value::Event(event) => dictionary(py, event.iter()),
        Value::Map(map) => dictionary(py, map.iter()),
        Value::List(events) => list(py, events.iter().map(Value::Event)),
        Value::Array(array) => list(py, array.iter()),
        _ => unreachable!("the lint above fails the build when the kernel gains a kind of value"),
    }
}

fn list<'a, 'py>(py: Python<'py>, values: impl Iterator<Item = Value<'a>>) -> PyResult<Bound<'py, PyAny>> {
    values.map(|value| object(py, value)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
}

fn dictionary<'a, 'py>(
    py: Python<'py>,
    mut entries: impl Iterator<Item = (&'a str, Value<'a>)>,
) -> PyResult<Bound<'py, PyAny>> {
    let made = PyDict::new(py);
    entries.try_for_each(|(key, value)| made.set_item(key, object(py, value)?))?;
    Ok(made.into_any())
}
