//! Takes and gives record batches through Arrow's C stream interface, with no copy.

use std::ffi::CStr;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use followby_formats::Input;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::InputError;

const STREAM: &CStr = c"arrow_array_stream";
/// Only a producer that is stuck keeps a thread that long.
const RETURN_TIME_MAX: Duration = Duration::from_secs(5);

/// Stands for data that Python has lent to an input.
pub struct Loan(Receiver<()>);

impl Loan {
    /// Waits until the input has been dropped. A decoding thread that freed Python's data while the interpreter shut
    /// down would crash it.
    pub fn wait_for_return(self) {
        _ = self.0.recv_timeout(RETURN_TIME_MAX);
    }
}

#[expect(unsafe_code, reason = "a capsule holds a bare pointer")]
pub fn import(name: &str, capsule: &Bound<'_, PyCapsule>) -> PyResult<(Input, Loan)> {
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name points to a valid stream, which its consumer may
    // move out. The capsule is alive, and is left with a released stream.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
    let reader = RecordBatchStreamReader::try_new(stream)
        .map_err(|error| InputError::new_err(format!("{name}: this is not a table that can be read: {error}")))?;
    let (schema, (token, returned)) = (reader.schema(), mpsc::channel());
    // The closure owns the token, and is dropped after the reader.
    let batches = reader.inspect(move |_| _ = std::hint::black_box(&token));
    Ok((Input::from_batches(name, RecordBatchIterator::new(batches, schema)), Loan(returned)))
}

/// Some rows of one rule. There is at least one batch.
#[pyclass(frozen, module = "followby._native")]
pub struct Batches(pub Vec<RecordBatch>);

#[pymethods]
impl Batches {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer pass over the request.
        drop(requested_schema);
        let batches = RecordBatchIterator::new(self.0.clone().into_iter().map(Ok), self.0[0].schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
    }
}
