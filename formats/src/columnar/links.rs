//! Reads a row's `@id` and `@causes`.

use arrow_array::RecordBatch;
use followby_kernel::Id;
use serde_json::Value;

use super::cells::spelled;
use crate::error::quote;
use crate::links::write_id;

/// Empty if the row has neither.
pub(super) fn links(batch: &RecordBatch, columns: [Option<usize>; 2], row: usize) -> Result<Vec<u8>, String> {
    let [id, causes] = columns.map(|column| column.map_or(Ok(String::new()), |it| spelled(batch.column(it), row)));
    let (id, causes, mut bytes) = (id?, causes?, Vec::new());
    if id.is_empty() && causes.is_empty() {
        return Ok(bytes);
    }
    write_id(&mut bytes, Some(Id::parse(&id)).filter(|_| !id.is_empty()));
    if !causes.starts_with('[') {
        let ids = causes.split([' ', ';', '|', ',']).filter(|id| !id.is_empty());
        ids.for_each(|id| write_id(&mut bytes, Some(Id::parse(id))));
        return Ok(bytes);
    }
    let misfit = || format!("`@causes`: {} is not a list of texts and whole numbers", quote(&causes));
    for cause in serde_json::from_str::<Vec<Value>>(&causes).map_err(|_| misfit())? {
        write_id(&mut bytes, Some(cause.as_str().map(Id::Text).or(cause.as_i64().map(Id::Number)).ok_or_else(misfit)?));
    }
    Ok(bytes)
}
