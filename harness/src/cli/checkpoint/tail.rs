//! A file that goes on from where a checkpoint left it.
//!
//! A killed run has mostly written past its checkpoint. Those rows come again, and are compared in place of being
//! written, so whoever follows the file sees each once. It is cut only where it differs, as it may after a power cut.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::digest::Digest;

/// Its clones are one file.
#[derive(Clone)]
pub struct Tail(Arc<Mutex<State>>);

struct State {
    file: File,
    /// Of all that is known to be right. It ends with a row, since writes do.
    written: Digest,
    /// The bytes after that, which an earlier run left.
    left_over: u64,
    /// Of the bytes that are on the disk.
    synced_len: u64,
}

impl Tail {
    /// With none, the file doesn't start as the digest says.
    pub fn open(file: File, written: Digest) -> io::Result<Option<Self>> {
        let is_same = Digest::of((&file).take(written.len))? == written;
        let left_over = file.metadata()?.len().saturating_sub(written.len);
        Ok(is_same.then(|| Self(Arc::new(Mutex::new(State { file, written, left_over, synced_len: written.len })))))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives all that has been written, once it is on the disk.
    pub fn sync(&self) -> io::Result<Digest> {
        let state = &mut *self.state();
        if state.synced_len != state.written.len {
            state.file.sync_data()?;
            state.synced_len = state.written.len;
        }
        Ok(state.written)
    }

    /// Drops whatever follows the last whole write.
    pub fn cut(&self) -> io::Result<()> {
        let state = &mut *self.state();
        state.cut(state.written.len)?;
        state.file.sync_data()
    }
}

impl State {
    fn cut(&mut self, len: u64) -> io::Result<()> {
        self.left_over = 0;
        self.file.set_len(len)?;
        self.file.seek(SeekFrom::Start(len)).map(drop)
    }

    /// How many of these bytes the file already has in their place.
    fn pass(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut found = vec![0; self.left_over.min(bytes.len() as u64) as usize];
        self.file.read_exact(&mut found)?;
        self.left_over -= found.len() as u64;
        match found.iter().zip(bytes).position(|(found, byte)| found != byte) {
            Some(same) => self.cut(self.written.len + same as u64).map(|()| same),
            None => Ok(found.len()),
        }
    }
}

impl Write for Tail {
    /// Writes all, or nothing.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let state = &mut *self.state();
        let added = state.pass(bytes).and_then(|same| state.file.write_all(&bytes[same..]));
        added.inspect_err(|_| _ = state.cut(state.written.len))?;
        state.written = state.written.and(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
