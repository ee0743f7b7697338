//! Says which site's timers fall due next.
//!
//! A site's entry may be early, since a cancelled timer doesn't update it, but never late. It has room for every site,
//! so nothing allocates after `Agenda::new`.

pub const NEVER: i64 = i64::MAX;
const ABSENT: u32 = u32::MAX;

pub struct Agenda {
    heap: Vec<(i64, u32)>,
    positions: Vec<u32>,
    /// Open for native code.
    pub next_due: i64,
}

impl Agenda {
    pub fn new(sites: usize) -> Self {
        Self { heap: Vec::with_capacity(sites), positions: vec![ABSENT; sites], next_due: NEVER }
    }

    #[inline(always)]
    pub fn next_due(&self) -> i64 {
        self.next_due
    }

    /// The site with the earliest entry.
    #[inline(always)]
    pub fn first(&self) -> Option<u32> {
        self.heap.first().map(|entry| entry.1)
    }

    /// Whether every other site comes up later than the first.
    #[inline(always)]
    pub fn is_first_alone(&self) -> bool {
        self.heap.iter().skip(1).take(2).all(|entry| entry.0 > self.next_due)
    }

    /// When the site next comes up, if it does.
    pub fn due(&self, site: u32) -> Option<i64> {
        self.heap.get(self.positions[site as usize] as usize).map(|entry| entry.0)
    }

    /// Makes sure that `site` comes up no later than `due`.
    #[inline]
    pub fn bring_forward(&mut self, site: u32, due: i64) {
        let mut position = self.positions[site as usize] as usize;
        if position == ABSENT as usize {
            position = self.heap.len();
            self.heap.push((due, site));
        } else if self.heap[position].0 <= due {
            return;
        }
        while position > 0 && self.heap[(position - 1) / 2].0 > due {
            self.place(position, self.heap[(position - 1) / 2]);
            position = (position - 1) / 2;
        }
        self.place(position, (due, site));
        self.next_due = self.heap[0].0;
    }

    /// Moves the first site to a later time. With [`NEVER`], takes it off.
    #[inline]
    pub fn postpone_first(&mut self, due: i64) {
        let mut moved = (due, self.heap[0].1);
        if due == NEVER {
            self.positions[moved.1 as usize] = ABSENT;
            moved = self.heap[self.heap.len() - 1];
            self.heap.pop();
            if self.heap.is_empty() {
                self.next_due = NEVER;
                return;
            }
        }
        let mut position = 0;
        while let Some(left) = self.heap.get(position * 2 + 1) {
            let right_is_earlier = self.heap.get(position * 2 + 2).is_some_and(|right| right.0 < left.0);
            let child = position * 2 + 1 + usize::from(right_is_earlier);
            if self.heap[child].0 >= moved.0 {
                break;
            }
            self.place(position, self.heap[child]);
            position = child;
        }
        self.place(position, moved);
        self.next_due = self.heap[0].0;
    }

    #[inline(always)]
    fn place(&mut self, position: usize, entry: (i64, u32)) {
        self.heap[position] = entry;
        self.positions[entry.1 as usize] = position as u32;
    }
}
