//! A file or a stream, which can be looked into before it is read.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatchReader;
use followby_kernel::Schema;

use crate::catalog::ReadOptions;
use crate::columnar::Table;
use crate::detect;
use crate::error::{Fault, InputError};
use crate::format::{Format, Probe};
use crate::source::Source;
use crate::stop::Stop;

/// How much of a pipe is held in memory to infer its types. Of a file, all is read.
const PIPE_SAMPLE_LEN: u64 = 32 << 20;

type Stream = Box<dyn Read + Send>;
type Recognised = (Probe, Option<Box<dyn Format>>);

/// A stream of bytes, with a name for messages.
pub struct Input {
    pub(crate) name: String,
    path: Option<PathBuf>,
    /// The size of a plain file.
    pub(crate) len: Option<u64>,
    stream: Stream,
    /// It is record batches, not bytes.
    batches: Option<Box<dyn Format>>,
    pub(crate) stop: Stop,
}

impl Input {
    /// Opens a file, or standard input if the path is `-`.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Self::open_until(path, Stop::default())
    }

    /// As `open`. Once asked to stop, a wait for a pipe ends in an error, and so does a sort or a search for a span.
    pub fn open_until(path: &Path, stop: Stop) -> Result<Self, InputError> {
        if path == Path::new("-") {
            let stream = stop.standard_input();
            return Ok(Self { stop, ..Self::from_stream("standard input", stream) });
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| cannot_open(&error).named(&name))?;
        let metadata = file.metadata().map_err(|error| cannot_open(&error).named(&name))?;
        if metadata.is_dir() {
            return Err(Fault::whole("this is a folder; name the files in it").named(&name));
        }
        let len = metadata.is_file().then_some(metadata.len());
        let stream = if metadata.is_file() { Box::new(file) } else { stop.pipe(file) };
        Ok(Self { name, path: Some(path.to_owned()), len, stream, batches: None, stop })
    }

    /// The other file that may be read along with this one, as the two of a LOBSTER pair are.
    pub fn companion(path: &Path) -> Option<PathBuf> {
        crate::lobster::companion(path)
    }

    pub fn from_stream(name: impl Into<String>, stream: impl Read + Send + 'static) -> Self {
        Self {
            name: name.into(),
            path: None,
            len: None,
            stream: Box::new(stream),
            batches: None,
            stop: Stop::default(),
        }
    }

    /// Arrow record batches, which are read as an Arrow file's are.
    pub fn from_batches(name: impl Into<String>, batches: impl RecordBatchReader + Send + 'static) -> Self {
        Self { batches: Some(Box::new(Table::of_reader("Arrow", batches))), ..Self::from_stream(name, io::empty()) }
    }

    /// Whether it is a plain file, whose reads never wait for a writer.
    pub fn is_file(&self) -> bool {
        self.len.is_some()
    }

    /// The types that the input brings, which rules need not declare.
    pub fn offered(&mut self, options: &ReadOptions) -> Result<Vec<Schema>, InputError> {
        self.look(options, |_, format| Ok(format.offered()))
    }

    /// The types that fit the input, each after those nested in it. A pipe is judged by its start.
    pub fn schemas(&mut self, options: &ReadOptions) -> Result<Vec<Schema>, InputError> {
        let sample_len = if self.is_file() { u64::MAX } else { PIPE_SAMPLE_LEN };
        self.look(options, |probe, format| format.schemas(probe, sample_len))
    }

    pub(crate) fn recognised(mut self, options: &ReadOptions) -> Result<Recognised, Fault> {
        let stream = self.take_stream();
        self.recognise(stream, options)
    }

    fn take_stream(&mut self) -> Stream {
        std::mem::replace(&mut self.stream, Box::new(io::empty()))
    }

    fn recognise(&mut self, stream: Stream, options: &ReadOptions) -> Result<Recognised, Fault> {
        let mut probe = Probe {
            source: Source::new(stream),
            path: self.path.clone(),
            is_plain_file: self.is_file(),
            options: options.clone(),
            warnings: Vec::new(),
        };
        let format = match self.batches.take() {
            None => detect::recognise(&mut probe)?,
            batches => batches,
        };
        Ok((probe, format))
    }

    /// Lets `ask` read as far as it likes, and leaves the input at its start.
    fn look<T: Default>(
        &mut self,
        options: &ReadOptions,
        ask: impl FnOnce(&mut Probe, &mut dyn Format) -> Result<T, Fault>,
    ) -> Result<T, InputError> {
        let (mut recorder, is_batches) = (None, self.batches.is_some());
        let stream: Stream = match self.path.as_ref().filter(|_| self.is_file()) {
            Some(path) => Box::new(File::open(path).map_err(|error| cannot_open(&error).named(&self.name))?),
            None => Box::new(recorder.insert(Recorder::new(self.take_stream())).clone()),
        };
        let answer = self.recognise(stream, options).and_then(|(mut probe, format)| match format {
            Some(format) if is_batches => ask(&mut probe, &mut **self.batches.insert(format)),
            Some(mut format) => ask(&mut probe, &mut *format),
            None => Ok(T::default()),
        });
        if let Some(recorder) = recorder {
            self.stream = recorder.rewind();
        }
        answer.map_err(|fault| fault.named(&self.name))
    }
}

fn cannot_open(error: &io::Error) -> Fault {
    Fault::whole(format!("cannot open it: {error}"))
}

/// Keeps what is read from a stream, so that it can be read again.
#[derive(Clone)]
struct Recorder(Arc<Mutex<(Stream, Vec<u8>)>>);

impl Recorder {
    fn new(stream: Stream) -> Self {
        Self(Arc::new(Mutex::new((stream, Vec::new()))))
    }

    fn rewind(self) -> Stream {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (rest, seen) = std::mem::replace(&mut *held, (Box::new(io::empty()), Vec::new()));
        Box::new(Cursor::new(seen).chain(rest))
    }
}

impl Read for Recorder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (stream, seen) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        stream.read(buffer).inspect(|&count| seen.extend_from_slice(&buffer[..count]))
    }
}
