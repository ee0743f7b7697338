//! Rows to a file or a pipe. Neither is left with part of a row, unless that row is longer than a pipe takes at once.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{Batch, Context, Link, whole_len};
use crate::Error;
use crate::config::At;
use crate::snapshot::folder_of;
use crate::sys::Latch;

/// A pipe with any room takes so much without blocking, and whole.
const PIPE_LEN: usize = libc::PIPE_BUF;

pub fn check(path: &At<PathBuf>) -> Result<(), Error> {
    let tried = match path.value.metadata() {
        Ok(metadata) if metadata.file_type().is_fifo() => Err(io::Error::other("a named pipe has the kind `pipe`")),
        Ok(_) => OpenOptions::new().append(true).open(&path.value).map(drop),
        Err(_) => tempfile::tempfile_in(folder_of(&path.value)).map(drop).map_err(|error| error.kind().into()),
    };
    tried.map_err(|error| Error::new(&path.place, format!("cannot write {}: {error}", path.value.display())))
}

pub struct Appender<'a> {
    file: File,
    path: &'a Path,
    cx: &'a Context<'a>,
    hangups: u64,
}

impl<'a> Appender<'a> {
    pub fn open(path: &'a Path, cx: &'a Context<'a>) -> io::Result<Self> {
        let hangups = cx.signals.hangups.get();
        let mut file = OpenOptions::new().create(true).append(true).open(path)?;
        // A crash may have left part of a row, which must not spoil the next.
        let (len, mut last) = (file.metadata()?.len(), [b'\n']);
        if len > 0 && File::open(path).and_then(|file| file.read_at(&mut last, len - 1)).is_ok() && last != [b'\n'] {
            file.write_all(b"\n")?;
        }
        Ok(Self { file, path, cx, hangups })
    }
}

impl Link for Appender<'_> {
    fn send(&mut self, batch: &mut Batch<'_>) -> io::Result<()> {
        let (written, result) = self.cx.signals.abandon.write(&self.file, batch.text());
        if let torn @ 1.. = written - whole_len(&batch.text()[..written]) {
            _ = self.file.metadata().and_then(|it| self.file.set_len(it.len().saturating_sub(torn as u64)));
        }
        batch.sent(written);
        result
    }

    fn tend(&mut self) -> io::Result<bool> {
        if self.hangups != self.cx.signals.hangups.get() {
            *self = Self::open(self.path, self.cx)?;
        }
        Ok(true)
    }

    fn close(&mut self) {
        // The snapshot that follows takes these rows for delivered. A device has nothing to sync.
        _ = self.file.sync_data();
    }
}

pub struct Pipe<'a> {
    file: File,
    /// Standard output is shared, so it is left to block, and is given only what it can take at once.
    may_block: bool,
    abandon: &'a Latch,
}

impl<'a> Pipe<'a> {
    pub fn open(path: Option<&Path>, cx: &Context<'a>) -> io::Result<Self> {
        let file = match path {
            None => io::stdout().as_fd().try_clone_to_owned()?.into(),
            Some(path) => {
                OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(path).map_err(|error| {
                    let has_no_reader = error.raw_os_error() == Some(libc::ENXIO);
                    if has_no_reader { io::Error::new(ErrorKind::NotConnected, "it has no reader") } else { error }
                })?
            }
        };
        Ok(Self { may_block: !file.metadata()?.is_file(), file, abandon: &cx.signals.abandon })
    }
}

impl Link for Pipe<'_> {
    fn send(&mut self, batch: &mut Batch<'_>) -> io::Result<()> {
        let (text, mut written, mut result) = (batch.text(), 0, Ok(()));
        while written < text.len() && result.is_ok() {
            let piece = &text[written..text.len().min(if self.may_block { written + PIPE_LEN } else { usize::MAX })];
            let piece = &piece[..Some(whole_len(piece)).filter(|&len| len > 0).unwrap_or(piece.len())];
            result = self.abandon.writable(self.file.as_fd()).and_then(|()| {
                let (count, result) = self.abandon.write(&self.file, piece);
                written += count;
                result
            });
        }
        batch.sent(written);
        result
    }
}
