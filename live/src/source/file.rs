//! A file, read once or followed as it grows.
//!
//! Its position is the number of events of each type that it has given. After a restart it is decoded from its start,
//! and those are passed over, which works for every format, and leaves a feed's order book right.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use followby_formats::{Input, Piece};
use serde_json::{Value, json};

use super::{Context, End, bytes};
use crate::Error;
use crate::config::At;
use crate::part::Signals;
use crate::stream::Inlet;

const LOOK_PERIOD: Duration = Duration::from_millis(50);
/// A file is known by so many of its first bytes.
const HEAD_LEN: usize = 4096;

pub fn check(path: &At<PathBuf>, follows: bool) -> Result<(), Error> {
    let cause = match path.value.metadata() {
        Err(error) if follows && error.kind() == ErrorKind::NotFound => return Ok(()),
        Ok(metadata) if !metadata.is_file() => "this is not a plain file; a named pipe has the kind `pipe`".to_owned(),
        _ => match File::open(&path.value) {
            Ok(_) => return Ok(()),
            Err(error) => format!("cannot open it: {error}"),
        },
    };
    Err(Error::new(&path.place, format!("{}: {cause}", path.value.display())))
}

/// By the names of the types.
#[derive(Default)]
struct Progress {
    given: BTreeMap<String, u64>,
    /// Given before the restart, and not yet met again.
    owed: BTreeMap<String, u64>,
}

fn head_sum(file: &File, len: usize) -> Option<u32> {
    let mut head = vec![0; len.min(HEAD_LEN)];
    file.read_exact_at(&mut head, 0).ok().map(|()| crc32fast::hash(&head))
}

impl Progress {
    /// `None` means that the position is another file's.
    fn resume(file: &File, position: &Value) -> Option<Self> {
        let sum = head_sum(file, position["head_len"].as_u64()? as usize)?;
        let counts = position["events"].as_object().filter(|_| position["head_crc"] == sum)?;
        let owed = counts.iter().map(|(name, count)| Some((name.clone(), count.as_u64()?))).collect::<Option<_>>()?;
        Some(Self { given: BTreeMap::new(), owed })
    }

    fn position(mut self, file: &File) -> Option<Value> {
        self.owed.into_iter().for_each(|(name, count)| *self.given.entry(name).or_default() += count);
        let len = file.metadata().ok()?.len().min(HEAD_LEN as u64);
        Some(json!({ "head_len": len, "head_crc": head_sum(file, len as usize)?, "events": self.given }))
    }

    fn send(&mut self, inlet: &mut Inlet<'_>) {
        let types = inlet.catalog.types();
        self.owed.retain(|name, _| types.iter().any(|ty| ty.is_used && ty.schema.name == *name));
        let (is_resuming, mut first_new, mut counts) = (!self.owed.is_empty(), 0, vec![0; types.len()]);
        for piece in inlet.chunk.pieces() {
            let Piece::Events { ty, range, .. } = piece else {
                first_new += usize::from(!self.owed.is_empty());
                continue;
            };
            counts[ty] += range.len() as u64;
            if !self.owed.is_empty() {
                let owed = self.owed.get_mut(&types[ty].schema.name).map(|owed| {
                    let met = range.len().min(*owed as usize);
                    *owed -= met as u64;
                    met
                });
                self.owed.retain(|_, count| *count > 0);
                first_new += owed.filter(|_| self.owed.is_empty()).unwrap_or(range.len());
            }
        }
        for (ty, count) in types.iter().zip(counts).filter(|(_, count)| *count > 0) {
            *self.given.entry(ty.schema.name.clone()).or_default() += count;
        }
        if is_resuming { inlet.send_from(first_new) } else { inlet.send() }
    }
}

pub fn run(cx: &Context<'_>, path: &Path, follows: bool, mut position: Option<Value>) -> End {
    let (name, stop, mut has_failed) = (path.display().to_string(), &cx.signals.stop, false);
    loop {
        match File::open(path) {
            Ok(file) => {
                cx.part.set_trouble(None);
                let resumed = position.take().map(|position| Progress::resume(&file, &position));
                match resumed {
                    Some(Some(_)) => cx.part.note(format_args!("goes on where it stopped in {name}")),
                    Some(None) => cx.part.note(format_args!("{name} is another file now, and is read from its start")),
                    None => {}
                }
                let mut progress = resumed.flatten().unwrap_or_default();
                let read = read(cx, path, follows.then_some(&file), &mut progress);
                if let Some(cause) = read.err().filter(|_| !follows || !stop.is_set()) {
                    has_failed = true;
                    cx.part.fail(cause);
                    while follows && !is_replaced(path, &file) && stop.sleep(LOOK_PERIOD) {}
                }
                if !stop.is_set() && !progress.owed.is_empty() {
                    cx.part.alert(format_args!("{name} has fewer events than it had, so none was taken for new"));
                }
                if !follows || stop.is_set() {
                    position = progress.position(&file);
                    break;
                }
                cx.part.note(format_args!("{name} has been replaced, and is read from its start"));
            }
            Err(error) => {
                if cx.part.trouble().is_none() {
                    cx.part.fail(format_args!("{name}: cannot open it: {error}"));
                }
                has_failed |= !follows;
                if !follows || !stop.sleep(LOOK_PERIOD) {
                    break;
                }
            }
        }
    }
    End { position: position.map(|position| position.to_string().into_bytes()), has_failed }
}

fn read(cx: &Context<'_>, path: &Path, followed: Option<&File>, progress: &mut Progress) -> Result<(), String> {
    let name = path.display().to_string();
    let input = match followed {
        None => Input::open(path).map_err(|error| error.to_string())?,
        Some(file) => {
            let tail = file.try_clone().map(|file| Tail { file, path: path.to_owned(), signals: cx.signals.clone() });
            tail.and_then(|tail| bytes::input(cx, &name, tail, false)).map_err(|error| format!("{name}: {error}"))?
        }
    };
    cx.decode(input, false, |inlet| progress.send(inlet)).map_err(|error| error.to_string())
}

/// Whether the path leads to another file, or the file has been cut to before where it was read.
fn is_replaced(path: &Path, mut file: &File) -> bool {
    let (Ok(named), Ok(open), Ok(offset)) = (path.metadata(), file.metadata(), file.stream_position()) else {
        return false;
    };
    (named.dev(), named.ino()) != (open.dev(), open.ino()) || open.len() < offset
}

/// Ends when the file has been replaced.
struct Tail {
    file: File,
    path: PathBuf,
    signals: Arc<Signals>,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // An end of input would make a record that is half written look bad.
        while !self.signals.stop.is_set() {
            let is_last = is_replaced(&self.path, &self.file);
            match self.file.read(buffer)? {
                0 if !is_last => _ = self.signals.stop.sleep(LOOK_PERIOD),
                count => return Ok(count),
            }
        }
        Err(io::Error::other("the network is stopping"))
    }
}
