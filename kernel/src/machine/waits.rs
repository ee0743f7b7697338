//! Frames that wait for an event. A site keeps one bucket for each key, ordered by threshold, so an event looks only at
//! the frames that its key and its value can move.

use super::frames::env_of;
use super::{Cell, Cx, Hit, Located, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE, Pair, words_in};
use crate::store::heap::{self, ENTRY_WORDS, Entry, Heap, Walk};
use crate::store::keys::Keyed;
use crate::tables::{Network, Order, Site, Wait, WaitKey};
use crate::word;

pub const HEAP: u32 = words_in::<Keyed>();
pub const BUCKET_WORDS: u32 = HEAP + words_in::<Heap>();

impl Order {
    /// Maps a bound to a number, so that a value passes the bounds up to its [`Order::limit`]. Null and NaN have none.
    #[inline(always)]
    pub(super) fn rank(self, cell: Cell) -> Option<i64> {
        let number = f64::from_bits(cell.word);
        // Adding zero turns -0.0 into 0.0, which is what `<` takes it for.
        let rank = if self.double { word::double_rank((number + 0.0).to_bits()) } else { cell.word as i64 };
        (cell.present & !(self.double & number.is_nan())).then_some(rank ^ -i64::from(self.below))
    }

    #[inline(always)]
    pub(super) fn limit(self, cell: Cell) -> Option<i64> {
        self.rank(cell)?.checked_sub(self.strict.into())
    }
}

impl<O: Observer> Machine<O> {
    /// The site's bucket for a key, if it has one.
    #[inline(always)]
    pub(super) fn find_bucket(&mut self, site: u32, space: Option<u32>, key: u64) -> Addr {
        let state = &self.sites[site as usize];
        if (state.bucket != NONE) & (state.key == key) {
            return state.bucket;
        }
        match space {
            Some(space) if self.located[space as usize] != (Located { key, step: self.step }) => {
                self.locate(site, space, key)
            }
            _ => NONE,
        }
    }

    /// Shows every site its bucket for this key, so that a thousand rules on one key cost one walk.
    #[inline(never)]
    fn locate(&mut self, site: u32, space: u32, key: u64) -> Addr {
        self.located[space as usize] = Located { key, step: self.step };
        let (mut block, mut found) = (self.keys.chain(space, key), NONE);
        while block != NONE {
            let keyed = self.arena.at::<Keyed>(block);
            if keyed.key == key && keyed.space == space {
                let state = &mut self.sites[keyed.owner as usize];
                (state.bucket, state.key) = (block, key);
                if keyed.owner == site {
                    found = block;
                }
            }
            block = keyed.next;
        }
        found
    }

    /// Gives the site a bucket of `words` words for a key that `find_bucket` has just missed.
    #[inline(always)]
    pub(super) fn new_bucket(
        &mut self,
        site: u32,
        table: Option<&WaitKey>,
        key: u64,
        words: u32,
    ) -> Result<Addr, Full> {
        let bucket = self.alloc(words)?;
        if let Some(table) = table {
            self.insert_keyed(bucket, Keyed::new(table.space, key, site));
            if table.text {
                self.retain(key);
            }
        }
        let state = &mut self.sites[site as usize];
        (state.bucket, state.key) = (bucket, key);
        Ok(bucket)
    }

    #[inline(always)]
    pub(super) fn free_bucket(&mut self, site: u32, table: Option<&WaitKey>, bucket: Addr, words: u32) {
        if let Some(table) = table {
            self.keys.remove(&mut self.arena, bucket);
            if table.text {
                self.release(self.arena.at::<Keyed>(bucket).key);
            }
        }
        let state = &mut self.sites[site as usize];
        state.bucket = if state.bucket == bucket { NONE } else { state.bucket };
        self.arena.free(bucket, words);
    }

    /// Adds an entry to the site's heap for a key.
    #[inline(always)]
    pub(super) fn join_heap(&mut self, site: u32, table: Option<&WaitKey>, key: u64, entry: Entry) -> Result<(), Full> {
        let mut bucket = self.find_bucket(site, table.map(|table| table.space), key);
        if bucket == NONE {
            bucket = self.new_bucket(site, table, key, BUCKET_WORDS)?;
            heap::init(&mut self.arena, bucket + HEAP);
        } else if let Heap { len, capacity, .. } = *self.arena.at(bucket + HEAP)
            && len == capacity
        {
            let capacity = (capacity * 2).max(4);
            let block = self.alloc(capacity.checked_mul(ENTRY_WORDS).ok_or(Full)?)?;
            heap::move_entries(&mut self.arena, bucket + HEAP, block, capacity);
        }
        heap::insert(&mut self.arena, bucket + HEAP, entry);
        Ok(())
    }

    /// Takes the entry whose link is at `link` out of its heap, if it is in one.
    #[inline(always)]
    pub(super) fn leave_heap(&mut self, site: u32, table: Option<&WaitKey>, link: Addr) {
        let Pair(heap, position) = std::mem::take(self.arena.at_mut(link));
        if heap != NONE && heap::remove(&mut self.arena, heap, position) == 0 {
            heap::free_entries(&mut self.arena, heap);
            self.free_bucket(site, table, heap - HEAP, BUCKET_WORDS);
        }
    }

    /// Fetches what leaving the heaps will touch, for a frame whose rule has just the one node.
    #[inline(always)]
    pub(super) fn fetch_waits(&self, cx: &Cx, frame: Addr) {
        for site in &cx.rule.sites {
            let Site::Wait(wait) = site else { continue };
            let Pair(heap, position) = *self.arena.at(frame + wait.offset);
            if wait.key.is_some() {
                self.arena.prefetch(heap);
            } else {
                let entries = self.arena.at::<Heap>(heap).entries;
                let near = [position, position.wrapping_sub(1) / heap::CHILDREN];
                near.into_iter().for_each(|it| self.arena.prefetch(entries.wrapping_add(it.wrapping_mul(ENTRY_WORDS))));
            }
        }
    }

    pub(super) fn rank_in_heap(&self, link: Addr) -> Option<i64> {
        let Pair(heap, position) = *self.arena.at(link);
        (heap != NONE).then(|| heap::entry(&self.arena, self.arena.at::<Heap>(heap).entries, position).rank)
    }

    /// The key of the bucket whose heap holds this link.
    pub(super) fn key_in_heap(&self, link: Addr) -> u64 {
        self.arena.at::<Keyed>(self.arena.at::<Pair>(link).0 - HEAP).key
    }

    /// Gives false, and does nothing, unless a site with no key has just one entry.
    #[inline(always)]
    pub(super) fn rerank_only_entry(&mut self, site: u32, rank: i64) -> bool {
        let bucket = self.sites[site as usize].bucket;
        let Heap { len, entries, .. } = *self.arena.at(bucket + HEAP);
        let is_only = bucket != NONE && len == 1;
        if is_only {
            self.arena.at_mut::<Entry>(entries).rank = rank;
        }
        is_only
    }

    /// The entry of least rank at a site with no key.
    pub(super) fn least_entry(&self, site: u32) -> Option<Entry> {
        let bucket = self.sites[site as usize].bucket;
        (bucket != NONE).then(|| heap::entry(&self.arena, self.arena.at::<Heap>(bucket + HEAP).entries, 0))
    }

    /// With a null key or bound, no event can pass, so the frame lives on in no bucket.
    #[inline(always)]
    pub(super) fn start_waiting(&mut self, site: u32, wait: &Wait, frame: Addr) -> Result<(), Full> {
        let key = match &wait.key {
            Some(key) => self.value(&key.value, env_of(frame))?,
            None => Cell::of(0),
        };
        let rank = match &wait.threshold {
            Some(threshold) => threshold.order.rank(self.value(&threshold.bound, env_of(frame))?),
            None => Some(0),
        };
        let (true, Some(rank)) = (key.present, rank) else { return Ok(()) };
        self.join_heap(site, wait.key.as_ref(), key.word, Entry { rank, frame, link: frame + wait.offset })
    }

    #[inline(always)]
    pub(super) fn stop_waiting(&mut self, site: u32, wait: &Wait, frame: Addr) {
        self.leave_heap(site, wait.key.as_ref(), frame + wait.offset);
    }

    /// Notes a hit for each frame in the bucket whose filter the event passes.
    #[inline(never)]
    pub(super) fn collect(&mut self, cx: &Cx, site: u32, wait: &Wait, bucket: Addr, network: &Network, class: u32) {
        let passes = self.passes(network, wait.condition, class);
        if passes != Ok(false) {
            let collected = passes.and_then(|_| self.collect_passing(cx, site, wait, bucket));
            self.or_halt(cx, collected);
        }
    }

    #[inline(always)]
    fn collect_passing(&mut self, cx: &Cx, site: u32, wait: &Wait, bucket: Addr) -> Result<(), Full> {
        let limit = match &wait.threshold {
            Some(threshold) => threshold.order.limit(self.value(&threshold.value, NONE)?),
            None => Some(0),
        };
        let Some(limit) = limit else { return Ok(()) };
        let mut walk = Walk::new(&self.arena, bucket + HEAP, limit);
        while let Some(frame) = walk.next(&self.arena) {
            if self.holds(wait.test.as_ref(), env_of(frame))? {
                self.note_hit(Hit { rule: cx.id, site, frame });
            }
        }
        Ok(())
    }
}
