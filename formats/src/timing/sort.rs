//! Sorts a whole input by time, in bounded memory: sorted runs spill to one temporary file, and are merged from it.
//!
//! Items of one time keep their order, or take the reverse of it in an input that runs newest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::item::Item;
use crate::chunk::Chunk;

const USUAL_BYTES: usize = 32 << 20;
const READ_LEN: usize = 32 << 10;
/// In the file, an item follows its time and its length.
const PREFIX_LEN: usize = 16;

#[derive(Debug)]
pub(super) struct Sorter {
    bytes_max: usize,
    bytes: Vec<u8>,
    scratch: Vec<u8>,
    /// Each item's time, and its place in `bytes`.
    keys: Vec<(i64, Range<usize>)>,
    /// Settled when the first run is sorted.
    reverses_ties: Option<bool>,
    file: Option<File>,
    runs: Vec<Run>,
    /// Once the input has ended, the next time of each run that has one.
    heads: Option<BinaryHeap<Reverse<(i64, usize)>>>,
}

/// A sorted part of the file, and what has been read of it but not played.
#[derive(Debug)]
struct Run {
    unread: Range<u64>,
    buffer: Vec<u8>,
    start: usize,
}

impl Sorter {
    pub fn new(bytes_max: Option<usize>) -> Self {
        let (bytes, scratch, keys, runs) = Default::default();
        let bytes_max = bytes_max.unwrap_or(USUAL_BYTES);
        Self { bytes_max, bytes, scratch, keys, reverses_ties: None, file: None, runs, heads: None }
    }

    pub fn hold(&mut self, time: i64, item: Item<'_>, is_newest_first: bool) -> io::Result<()> {
        let start = self.bytes.len();
        item.pack(&mut self.bytes, &mut self.scratch);
        self.keys.push((time, start..self.bytes.len()));
        let is_full = self.bytes.len() + size_of_val(&self.keys[..]) >= self.bytes_max;
        if is_full { self.spill(is_newest_first) } else { Ok(()) }
    }

    /// Leaves the first item last.
    fn sort_keys(&mut self, is_newest_first: bool) {
        if !*self.reverses_ties.get_or_insert(is_newest_first) {
            self.keys.reverse();
        }
        self.keys.sort_by_key(|&(time, _)| Reverse(time));
    }

    fn spill(&mut self, is_newest_first: bool) -> io::Result<()> {
        self.sort_keys(is_newest_first);
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let (start, mut out) = (file.stream_position()?, BufWriter::with_capacity(8 * READ_LEN, file));
        for (time, range) in self.keys.drain(..).rev() {
            out.write_all(&time.to_le_bytes())?;
            out.write_all(&(range.len() as u64).to_le_bytes())?;
            out.write_all(&self.bytes[range])?;
        }
        self.runs.push(Run { unread: start..out.stream_position()?, buffer: Vec::new(), start: 0 });
        self.bytes.clear();
        Ok(())
    }

    fn close(&mut self, is_newest_first: bool) -> io::Result<BinaryHeap<Reverse<(i64, usize)>>> {
        let mut heads = BinaryHeap::new();
        if self.file.is_none() {
            self.sort_keys(is_newest_first);
            return Ok(heads);
        }
        self.spill(is_newest_first)?;
        (self.bytes, self.keys) = Default::default();
        if self.reverses_ties == Some(true) {
            self.runs.reverse();
        }
        let file = self.file.as_ref().expect("it has spilled");
        for (index, run) in self.runs.iter_mut().enumerate() {
            heads.extend(run.head(file)?.map(|(time, _)| Reverse((time, index))));
        }
        Ok(heads)
    }

    /// Plays the next items, once the input has ended, until the chunk is full.
    pub fn release(&mut self, chunk: &mut Chunk, is_newest_first: bool) -> io::Result<()> {
        if self.heads.is_none() {
            self.heads = Some(self.close(is_newest_first)?);
        }
        while !chunk.is_full() {
            if let Some((time, range)) = self.keys.pop() {
                Item::play_packed(&self.bytes[range], time, chunk);
                continue;
            }
            let (Some(file), Some(heads)) = (&self.file, &mut self.heads) else { break };
            let Some(Reverse((time, index))) = heads.pop() else { break };
            let run = &mut self.runs[index];
            let (_, range) = run.head(file)?.expect("it was there when it was queued");
            run.start = range.end;
            Item::play_packed(&run.buffer[range], time, chunk);
            heads.extend(run.head(file)?.map(|(time, _)| Reverse((time, index))));
        }
        Ok(())
    }
}

impl Run {
    /// The next item's time, and its place in the buffer.
    fn head(&mut self, file: &File) -> io::Result<Option<(i64, Range<usize>)>> {
        if self.unread.is_empty() && self.start == self.buffer.len() {
            return Ok(None);
        }
        self.need(PREFIX_LEN, file)?;
        let words = self.buffer[self.start..].as_chunks().0;
        let (time, len) = (i64::from_le_bytes(words[0]), u64::from_le_bytes(words[1]) as usize);
        self.need(PREFIX_LEN + len, file)?;
        Ok(Some((time, self.start + PREFIX_LEN..self.start + PREFIX_LEN + len)))
    }

    fn need(&mut self, len: usize, mut file: &File) -> io::Result<()> {
        if self.buffer.len() - self.start >= len {
            return Ok(());
        }
        self.buffer.drain(..std::mem::take(&mut self.start));
        let (kept, count) = (self.buffer.len(), (self.unread.end - self.unread.start).min(len.max(READ_LEN) as u64));
        self.buffer.resize(kept + count as usize, 0);
        file.seek(SeekFrom::Start(self.unread.start))?;
        self.unread.start += count;
        file.read_exact(&mut self.buffer[kept..])
    }
}
