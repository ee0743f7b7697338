//! The threads. The caller's is the first worker, and also merges.
//!
//! Each block goes to every other worker through a ring with one writer and one reader, and comes back with that worker's
//! rows through another. A thread with nothing to do spins for a moment and then sleeps, and whoever gives it work
//! wakes it.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use followby_kernel::{Counters, Remote, RuleCounters, RuleStatus};
use rtrb::{Consumer, Producer, RingBuffer};

use crate::block::Block;
use crate::cores::{self, Pinned};
use crate::plan::Plan;
use crate::rows::{Merged, Rows, merge};
use crate::worker::Worker;

/// Longer than a block takes, so that threads don't sleep while the input flows.
const SPIN_TIME: Duration = Duration::from_micros(500);
/// A worker with more blocks than this to run leaves the chores to others. So the least loaded do the most of them.
const BACKLOG_FOR_CHORES_MAX: usize = 2;

/// Work that any thread may do, such as decoding. It is told the worker's position, and says whether there was any.
pub type Chore = Arc<dyn Fn(usize) -> bool + Send + Sync>;

struct Job<T> {
    block: Arc<Block>,
    rows: Vec<Rows<T>>,
    /// Whom to wake.
    caller: Thread,
}

struct Link<T> {
    jobs: Producer<Job<T>>,
    results: Consumer<Vec<Rows<T>>>,
    thread: JoinHandle<()>,
    /// Its lists that aren't in use.
    spare: Vec<Vec<Rows<T>>>,
}

pub struct Pool<T> {
    own: Worker<T>,
    links: Vec<Link<T>>,
    /// The blocks that are yet to be merged, and the caller's own rows for the oldest of them.
    blocks: VecDeque<Arc<Block>>,
    own_rows: VecDeque<Vec<Rows<T>>>,
    own_spare: Vec<Vec<Rows<T>>>,
    merging: Vec<Rows<T>>,
    chore: Option<Chore>,
    /// The caller's share of the cores.
    cores: Vec<usize>,
    remotes: Vec<Remote>,
    events: u64,
    late_events: u64,
    idle: Idle,
}

#[derive(Default)]
struct Idle {
    since: Option<Instant>,
}

impl Idle {
    /// Says whether it is time to sleep.
    fn has_spun(&mut self) -> bool {
        thread::yield_now();
        self.since.get_or_insert_with(Instant::now).elapsed() > SPIN_TIME
    }
}

fn work<T>(
    mut worker: Worker<T>,
    mut jobs: Consumer<Job<T>>,
    mut results: Producer<Vec<Rows<T>>>,
    chore: Option<(Chore, usize, Thread)>,
) {
    let mut idle = Idle::default();
    while !jobs.is_abandoned() {
        if let Some((chore, position, caller)) = &chore
            && jobs.slots() <= BACKLOG_FOR_CHORES_MAX
            && chore(*position)
        {
            caller.unpark();
        } else if let Ok(Job { block, mut rows, caller }) = jobs.pop() {
            worker.run(&block, &mut rows);
            drop(block);
            assert!(results.push(rows).is_ok(), "the ring holds every block that can be under way");
            caller.unpark();
        } else {
            if idle.has_spun() {
                thread::park();
            }
            continue;
        }
        idle.since = None;
    }
}

impl Plan {
    /// The most blocks that may be under way at once.
    pub fn depth(&self) -> usize {
        2 * self.workers + 2 * BACKLOG_FOR_CHORES_MAX
    }
}

impl<T: Send + 'static> Pool<T> {
    /// Starts a thread for each worker but the first. `cores` has some for each worker, or is none to share them out.
    pub fn start(
        plan: &Plan,
        workers: Vec<Worker<T>>,
        cores: Option<Vec<Vec<usize>>>,
        chore: Option<Chore>,
    ) -> io::Result<Self> {
        let remotes = workers.iter().flat_map(|worker| &worker.engines).map(|(engine, _)| engine.remote()).collect();
        let cores = cores.unwrap_or_else(|| cores::share_out(workers.len()));
        let mut workers = workers.into_iter().zip(cores);
        let (own, cores) = workers.next().expect("there is a worker");
        let (links, blocks, own_rows, own_spare, merging, idle) = Default::default();
        let mut pool = Self {
            own,
            links,
            blocks,
            own_rows,
            own_spare,
            merging,
            chore,
            cores,
            remotes,
            events: 0,
            late_events: 0,
            idle,
        };
        for (number, (worker, cores)) in (1..).zip(workers) {
            let ((jobs, to_do), (done, results)) = (RingBuffer::new(plan.depth()), RingBuffer::new(plan.depth()));
            let chore = pool.chore.clone().map(|chore| (chore, number, thread::current()));
            let thread =
                thread::Builder::new().name(format!("shard-{number}")).stack_size(STACK_BYTES).spawn(move || {
                    let _pinned = Pinned::to(&cores);
                    work(worker, to_do, done, chore);
                })?;
            pool.links.push(Link { jobs, results, thread, spare: Vec::new() });
        }
        Ok(pool)
    }
}

/// What a process's first thread usually has.
const STACK_BYTES: usize = 8 << 20;

impl<T> Pool<T> {
    /// Pins the caller's thread as the others are.
    pub fn pin_caller(&self) -> Option<Pinned> {
        Pinned::to(&self.cores)
    }

    pub fn blocks_under_way(&self) -> usize {
        self.blocks.len()
    }

    /// # Panics
    /// If the plan's depth of blocks is under way.
    pub fn submit(&mut self, block: Arc<Block>) {
        for link in &mut self.links {
            let job =
                Job { block: block.clone(), rows: link.spare.pop().unwrap_or_default(), caller: thread::current() };
            assert!(link.jobs.push(job).is_ok(), "too many blocks are under way");
        }
        self.blocks.push_back(block);
        self.wake_workers();
    }

    /// For when there may be new chores.
    pub fn wake_workers(&self) {
        self.links.iter().for_each(|link| link.thread.thread().unpark());
    }

    /// Does one chore, or runs the caller's part of one block. Gives false if there was nothing to do.
    pub fn work(&mut self) -> bool {
        let backlog = self.blocks.len() - self.own_rows.len();
        if backlog <= BACKLOG_FOR_CHORES_MAX && self.chore.as_ref().is_some_and(|chore| chore(0)) {
            self.wake_workers();
        } else if let Some(block) = self.blocks.get(self.own_rows.len()) {
            let mut rows = self.own_spare.pop().unwrap_or_default();
            self.own.run(block, &mut rows);
            self.own_rows.push_back(rows);
        } else {
            return false;
        }
        self.idle.since = None;
        true
    }

    /// Waits a moment, for some worker to finish something.
    pub fn wait(&mut self) {
        if let Some(dead) = self.links.iter().position(|link| link.thread.is_finished()) {
            let cause = self.links.swap_remove(dead).thread.join().expect_err("a worker ends early only by a panic");
            std::panic::resume_unwind(cause);
        }
        if self.idle.has_spun() {
            // A worker that panics wakes no one.
            thread::park_timeout(Duration::from_millis(100));
        }
    }

    /// If every worker has run the oldest block, merges its rows, and gives it back. After a break, the rest of its
    /// rows are dropped.
    pub fn deliver(&mut self, take: impl FnMut(Merged<'_, T>) -> ControlFlow<()>) -> Option<Arc<Block>> {
        if self.links.iter().any(|link| link.results.is_empty()) {
            return None;
        }
        self.own_spare.push(self.own_rows.pop_front()?);
        self.links.iter_mut().for_each(|link| link.spare.extend(link.results.pop()));
        let lists = self.links.iter_mut().map(|link| &mut link.spare).chain([&mut self.own_spare]);
        let mut lists: Vec<&mut Vec<Rows<T>>> = lists.filter_map(|spare| spare.last_mut()).collect();
        self.merging.extend(lists.iter_mut().flat_map(|list| list.iter_mut()).map(std::mem::take));
        _ = merge(&mut self.merging, take);
        lists.into_iter().flatten().zip(self.merging.drain(..)).for_each(|(place, rows)| *place = rows);
        let block = self.blocks.pop_front()?;
        self.events += u64::from(block.tally.events);
        self.late_events += block.late_events();
        self.idle.since = None;
        Some(block)
    }

    /// The events of the blocks that have been delivered.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// They are exact when no block is under way.
    pub fn counters(&self) -> Counters {
        let mut sum = Counters::default();
        (sum.events, sum.late_events) = (self.events, self.late_events);
        for own in self.remotes.iter().map(Remote::counters) {
            sum.rows += own.rows;
            sum.violations += own.violations;
            sum.lost += own.lost;
            sum.state_bytes += own.state_bytes;
            sum.peak_state_bytes += own.peak_state_bytes;
        }
        sum.halted_rules = self.rules().iter().filter(|rule| rule.status == RuleStatus::Halted).count() as u64;
        sum
    }

    pub fn rules(&self) -> Vec<RuleCounters> {
        let add = |mut sums: Vec<RuleCounters>, more: Vec<RuleCounters>| {
            for (sum, own) in sums.iter_mut().zip(more) {
                sum.rows += own.rows;
                sum.lost += own.lost;
                sum.state_bytes += own.state_bytes;
                if sum.status == RuleStatus::Off || own.status == RuleStatus::Halted {
                    sum.status = own.status;
                }
            }
            sums
        };
        self.remotes.iter().map(Remote::rules).reduce(add).unwrap_or_default()
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        let threads: Vec<JoinHandle<()>> = self.links.drain(..).map(|link| link.thread).collect();
        threads.iter().for_each(|thread| thread.thread().unpark());
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}
