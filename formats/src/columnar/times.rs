//! Finds and reads a table's column of times.

use arrow_array::{Array, RecordBatch};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;
use jiff::tz::TimeZone;

use super::Table;
use super::cells::{spelled, unit_nanos};
use crate::binding::find;
use crate::catalog::ReadOptions;
use crate::error::{Fault, list, quote};
use crate::time::{TimeParser, TimeUnit};

const TIME_NAMES: [&str; 3] = ["@time", "time", "timestamp"];
const FACTORS: [i64; 4] = [1, 1000, 1_000_000, 1_000_000_000];

pub(super) struct Times {
    pub column: usize,
    /// The column that gives the day of a time of day.
    pub date_column: Option<usize>,
    name: String,
    parser: TimeParser,
    /// What the column's numbers count, in nanoseconds, once that is known.
    factor: Option<i64>,
}

impl Times {
    pub fn new(table: &Table, options: &ReadOptions) -> Result<Self, Fault> {
        let column = time_column(table, options).map_err(Fault::whole)?;
        let (field, mut options) = (table.columns.field(column), options.clone());
        if field.name() == "@time" {
            options.time_unit.get_or_insert(TimeUnit::Nanos);
        }
        let is_utc = options.zone.as_ref().is_none_or(|zone| *zone == TimeZone::UTC || zone.iana_name() == Some("UTC"));
        let factor = match field.data_type() {
            DataType::Timestamp(unit, zone) if zone.is_some() || is_utc => Some(unit_nanos(*unit)),
            DataType::Duration(unit) => Some(unit_nanos(*unit)),
            _ => None,
        };
        let may_lack_day = factor.is_none() && !field.data_type().is_numeric();
        let date_column =
            find(&table.names(), "date").map_err(Fault::whole)?.filter(|&it| may_lack_day && it != column);
        let parser = TimeParser::new(&options, field.name().as_bytes());
        Ok(Self { column, date_column, name: field.name().clone(), parser, factor })
    }

    /// Appends the times of the rows from `start` to `end`, or to the first that is bad.
    pub fn read(
        &mut self,
        batch: &RecordBatch,
        (start, end): (usize, usize),
        times: &mut Vec<i64>,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        let array = batch.column(self.column);
        let numbers = numbers(array);
        for row in start..end {
            let number = numbers.as_ref().filter(|_| array.is_valid(row)).map(|numbers| numbers[row]);
            if let (Some(numbers), Some(factor), 0) = (&numbers, self.factor, array.null_count())
                && numbers[row..end]
                    .iter()
                    .fold(true, |fits, number| fits & (number.checked_mul(factor).is_some() & (*number >= 0)))
            {
                times.extend(numbers[row..end].iter().map(|number| number * factor));
                break;
            }
            let is_signed = *array.data_type() != DataType::UInt64;
            let plain =
                number.filter(|&number| is_signed || number >= 0).zip(self.factor).and_then(|(a, b)| a.checked_mul(b));
            let time = plain.map_or_else(|| self.parse(batch, row, warnings), Ok);
            let time = time.map_err(|cause| format!("the time, in {}: {cause}", quote(&self.name)))?;
            if let Some(number) = number.filter(|&number| number != 0 && array.data_type().is_integer()) {
                self.factor = self.factor.or(FACTORS.into_iter().find(|&it| number.checked_mul(it) == Some(time)));
            }
            times.push(time);
        }
        Ok(())
    }

    fn parse(&mut self, batch: &RecordBatch, row: usize, warnings: &mut Vec<String>) -> Result<i64, String> {
        let text = spelled(batch.column(self.column), row)?;
        if text.trim().is_empty() {
            return Err("it is null".to_owned());
        }
        let day = self.date_column.map(|column| spelled(batch.column(column), row)).transpose()?;
        self.parser.parse(text.trim(), day.as_deref().map(str::trim), warnings)
    }
}

/// The values of a column of 64-bit counts.
fn numbers(array: &dyn Array) -> Option<ScalarBuffer<i64>> {
    use DataType::{Duration, Int64, Timestamp, UInt64};
    let data = matches!(array.data_type(), Int64 | UInt64 | Timestamp(..) | Duration(_)).then(|| array.to_data())?;
    Some(ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()))
}

pub(super) fn time_column(table: &Table, options: &ReadOptions) -> Result<usize, String> {
    let names = table.names();
    let wanted = options.time_column.as_deref().map_or(TIME_NAMES.to_vec(), |name| vec![name]);
    if let Some(found) = wanted.iter().find_map(|name| find(&names, name).transpose()) {
        return found;
    }
    let is_stamp = |&column: &usize| matches!(table.columns.field(column).data_type(), DataType::Timestamp(..));
    match (0..names.len()).filter(is_stamp).collect::<Vec<_>>()[..] {
        [only] if options.time_column.is_none() => Ok(only),
        _ => {
            let wanted = wanted.iter().map(quote).collect::<Vec<_>>().join(" or ");
            Err(format!("there is no column {wanted}, only {}; --time names the time column", list(&names)))
        }
    }
}
