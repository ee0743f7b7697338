//! An input, with the options that say how to read it.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use followby_formats::{Input, ReadOptions, duration_nanos, printable};
use jiff::tz::TimeZone;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrow::{self, Loan};
use crate::errors::{UsageError, raised};

/// Keywords, and their values as the command line spells them. A keyword that takes a list comes once for each item.
type Options = Vec<(String, String)>;

#[pyclass(frozen, module = "followby._native")]
pub struct Source {
    /// Until it is played.
    input: Mutex<Option<(Input, Option<Loan>)>>,
    pub options: ReadOptions,
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn of_file(py: Python<'_>, path: PathBuf, options: Options) -> PyResult<Self> {
        let options = read_options(&options)?;
        // Opening a pipe waits for its writer.
        let input = py.detach(|| Input::open(&path)).map_err(raised)?;
        Ok(Self { input: Mutex::new(Some((input, None))), options })
    }

    #[staticmethod]
    fn of_stream(name: &str, capsule: &Bound<'_, PyCapsule>, options: Options) -> PyResult<Self> {
        let options = read_options(&options)?;
        let (input, loan) = arrow::import(name, capsule)?;
        Ok(Self { input: Mutex::new(Some((input, Some(loan)))), options })
    }
}

impl Source {
    pub fn held(&self) -> MutexGuard<'_, Option<(Input, Option<Loan>)>> {
        self.input.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self) -> PyResult<(Input, Option<Loan>)> {
        self.held().take().ok_or_else(|| UsageError::new_err("a source can be read only once"))
    }
}

pub fn read_options(given: &[(String, String)]) -> PyResult<ReadOptions> {
    let mut options = ReadOptions::default();
    for (keyword, value) in given {
        set(&mut options, keyword, value)
            .map_err(|cause| UsageError::new_err(format!("{keyword}='{}': {cause}", printable(value))))?;
    }
    if options.order.sort && options.order.reorder_nanos > 0 {
        return Err(UsageError::new_err("give `sort=` or `reorder=`, but not both"));
    }
    Ok(options)
}

fn set(options: &mut ReadOptions, keyword: &str, value: &str) -> Result<(), String> {
    fn parsed<T: FromStr<Err: Display>>(value: &str) -> Result<T, String> {
        value.parse().map_err(|cause: T::Err| cause.to_string())
    }
    let (text, order) = (&mut options.text, &mut options.order);
    match keyword {
        "event_type" => options.event_type = Some(value.to_owned()),
        "time" => options.time_column = Some(value.to_owned()),
        "time_unit" => options.time_unit = Some(parsed(value)?),
        "date" => {
            let date = value.parse().ok().filter(|_| value.len() <= "YYYY-MM-DD".len());
            options.date = Some(date.ok_or("expected a date, such as 2012-06-21")?);
        }
        "zone" => {
            let zone = TimeZone::get(value).ok();
            options.zone = Some(zone.ok_or("expected an IANA time zone, such as America/New_York or UTC")?);
        }
        "on_error" => options.on_error = parsed(value)?,
        "type_field" => text.type_field = Some(value.to_owned()),
        "columns" => text.columns.push(value.to_owned()),
        "elements" => text.elements.push(value.to_owned()),
        "separator" => text.separator = Some(parsed(value)?),
        "decimal" => text.decimal = Some(parsed(value)?),
        "date_order" => text.date_order = Some(parsed(value)?),
        "fractions" => text.fractions = Some(parsed(value)?),
        "encoding" => text.encoding = Some(parsed(value)?),
        "reorder" => order.reorder_nanos = duration_nanos(value)?,
        "late" => order.late = parsed(value)?,
        "sort" => order.sort = parsed(value)?,
        "start" => order.from = Some(parsed(value)?),
        "end" => order.to = Some(parsed(value)?),
        "until" => order.until = Some(parsed(value)?),
        _ => return Err("there is no such option".to_owned()),
    }
    Ok(())
}
