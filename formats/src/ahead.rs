//! Decodes on other threads, ahead of the one that plays.
//!
//! An input has a fixed number of chunks, which go round: empty to a worker, and back filled, in the input's order. So
//! memory is bounded, and a fault comes after all the events before it, exactly as if it were read in place.
//!
//! A lone file of text has a `Team`. Other plain files share one worker. A pipe has its own, since its reads may wait. No worker is ever waited for at the
//! end: each stops when it finds that the player has gone.

mod team;

use std::sync::mpsc::{self, Receiver, SendError, Sender};
use std::thread;

use self::team::Team;
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::InputError;
use crate::reader::Reader;

/// Shared out among one worker's inputs.
const SPARE_CHUNKS: usize = 6;
/// A file's chunks are filled this many times over, so that waking a thread costs little beside decoding one.
const FILLS_PER_FILE_CHUNK: usize = 4;

/// Where an input's chunks come from.
pub(crate) enum Supply {
    InPlace(Box<Reader>),
    Ahead(Ahead),
    Team(Team),
}

pub(crate) struct Ahead {
    /// The input's position among its worker's.
    job: usize,
    empty: Sender<(usize, Chunk)>,
    filled: Receiver<Result<(Chunk, u64), InputError>>,
    bytes_decoded: u64,
}

struct Job {
    reader: Box<Reader>,
    filled: Sender<Result<(Chunk, u64), InputError>>,
}

impl Supply {
    /// Replaces the chunk's events with the next ones. It is left empty if the input has ended.
    pub fn refill(&mut self, chunk: &mut Chunk) -> Result<(), InputError> {
        match self {
            Self::InPlace(reader) => {
                chunk.clear();
                reader.fill(chunk).map(drop)
            }
            Self::Ahead(ahead) => {
                let (next, bytes_decoded) = ahead.filled.recv().expect("a worker outlives its inputs' player")?;
                ahead.bytes_decoded = bytes_decoded;
                ahead.recycle(std::mem::replace(chunk, next));
                Ok(())
            }
            Self::Team(team) => team.refill(chunk),
        }
    }

    /// How far into the input the chunks given so far reach.
    pub fn bytes_decoded(&self) -> u64 {
        match self {
            Self::InPlace(reader) => reader.bytes_decoded(),
            Self::Ahead(ahead) => ahead.bytes_decoded,
            Self::Team(team) => team.bytes_decoded,
        }
    }
}

impl Ahead {
    fn recycle(&self, chunk: Chunk) {
        // If the worker has gone, the next `refill` finds out.
        _ = self.empty.send((self.job, chunk));
    }
}

/// Gives a supply for each reader, in order.
pub(crate) fn start(mut readers: Vec<Reader>, catalog: &Catalog) -> Vec<Supply> {
    if matches!(&readers[..], [only] if only.size().is_some()) {
        match readers.remove(0).split() {
            Ok((cutter, joiner)) => return vec![Supply::Team(Team::start(cutter, joiner, catalog))],
            Err(reader) => readers.push(*reader),
        }
    }
    let (files, pipes): (Vec<_>, Vec<_>) =
        readers.into_iter().enumerate().partition(|(_, reader)| reader.size().is_some());
    let groups = std::iter::once(files).chain(pipes.into_iter().map(|pipe| vec![pipe]));
    let mut supplies = Vec::new();
    for group in groups.filter(|group| !group.is_empty()) {
        let (positions, readers): (Vec<usize>, Vec<Reader>) = group.into_iter().unzip();
        supplies.extend(positions.into_iter().zip(start_worker(readers, catalog)));
    }
    supplies.sort_by_key(|&(position, _)| position);
    supplies.into_iter().map(|(_, supply)| supply).collect()
}

/// If the system refuses a thread, the readers are read in place.
fn start_worker(readers: Vec<Reader>, catalog: &Catalog) -> Vec<Supply> {
    let (empty, to_fill) = mpsc::channel();
    let (mut jobs, mut aheads) = (Vec::new(), Vec::new());
    for (job, reader) in readers.into_iter().enumerate() {
        let (sender, filled) = mpsc::channel();
        jobs.push(Job { reader: Box::new(reader), filled: sender });
        aheads.push(Ahead { job, empty: empty.clone(), filled, bytes_decoded: 0 });
    }
    let (hand_over, handed) = mpsc::channel::<Vec<Job>>();
    // A thread that fails to start drops `handed`, and so the jobs come back.
    _ = thread::Builder::new().name("decode".to_owned()).spawn(move || handed.recv().map(|jobs| work(jobs, &to_fill)));
    if let Err(SendError(jobs)) = hand_over.send(jobs) {
        return jobs.into_iter().map(|job| Supply::InPlace(job.reader)).collect();
    }
    for _ in 0..SPARE_CHUNKS.div_ceil(aheads.len()) {
        aheads.iter().for_each(|ahead| ahead.recycle(Chunk::new(catalog)));
    }
    aheads.into_iter().map(Supply::Ahead).collect()
}

fn work(mut jobs: Vec<Job>, to_fill: &Receiver<(usize, Chunk)>) {
    for (job, mut chunk) in to_fill {
        let Job { reader, filled } = &mut jobs[job];
        chunk.clear();
        let mut result = reader.fill(&mut chunk);
        for _ in 1..if reader.size().is_some() { FILLS_PER_FILE_CHUNK } else { 1 } {
            if matches!(result, Ok(true)) && !chunk.has_borrowed() {
                result = reader.fill(&mut chunk);
            }
        }
        // An empty chunk would say that the input has ended, so none goes before a fault.
        let chunk = (result.is_ok() || !chunk.steps.is_empty() || !chunk.warnings.is_empty())
            .then(|| Ok((chunk, reader.bytes_decoded())));
        if chunk.into_iter().chain(result.err().map(Err)).any(|message| filled.send(message).is_err()) {
            return;
        }
    }
}
