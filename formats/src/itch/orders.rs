//! The orders that still have shares, by reference number.
//!
//! The feed numbers its orders upward, and most are gone within moments. So the newest lie in a ring, indexed by the
//! number's low bits, and only an order that outlives its turn there pays for a hash table.

use foldhash::HashMap;

const RING_LEN: usize = 1 << 14;
/// Reference numbers are never negative.
const VACANT: i64 = -1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Order {
    pub px: u32,
    pub remaining: u32,
    /// Zeros unless the order is attributed.
    pub mpid: [u8; 4],
    /// 0 where the order replaced one whose add was never seen.
    pub side: i32,
}

pub(super) struct Orders {
    ring: Box<[(i64, Order); RING_LEN]>,
    older: HashMap<i64, Order>,
    /// No number in `older` is above this.
    older_max: i64,
}

impl Orders {
    pub fn new() -> Self {
        let ring = vec![(VACANT, Order::default()); RING_LEN].try_into().expect("it has the ring's length");
        Self { ring, older: HashMap::default(), older_max: VACANT }
    }

    /// Adds an order, in place of any with the same number, which it gives.
    #[inline(always)]
    pub fn add(&mut self, oid: i64, order: Order) -> Option<Order> {
        let older = if oid <= self.older_max { self.take_older(oid, u32::MAX) } else { None };
        let (evicted_oid, evicted) = std::mem::replace(&mut self.ring[oid as usize % RING_LEN], (oid, order));
        if evicted_oid != VACANT && evicted_oid != oid {
            self.keep_older(evicted_oid, evicted);
        }
        if evicted_oid == oid { Some(evicted) } else { older }
    }

    /// Takes up to so many shares off an order, and gives the order as it was.
    #[inline(always)]
    pub fn take(&mut self, oid: i64, shares: u32) -> Option<Order> {
        let (held_oid, order) = &mut self.ring[oid as usize % RING_LEN];
        if *held_oid != oid {
            return self.take_older(oid, shares);
        }
        let before = *order;
        if shares < order.remaining {
            order.remaining -= shares;
        } else {
            *held_oid = VACANT;
        }
        Some(before)
    }

    #[inline(never)]
    fn keep_older(&mut self, oid: i64, order: Order) {
        self.older.insert(oid, order);
        self.older_max = self.older_max.max(oid);
    }

    #[inline(never)]
    fn take_older(&mut self, oid: i64, shares: u32) -> Option<Order> {
        let before = self.older.remove(&oid)?;
        if shares < before.remaining {
            self.older.insert(oid, Order { remaining: before.remaining - shares, ..before });
        }
        Some(before)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn behaves_as_a_map_when_numbers_collide_and_repeat() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut orders, mut model) = (Orders::new(), BTreeMap::new());
        for step in 0..50_000 {
            let (oid, shares) = (random.i64(0..4) + random.i64(0..6) * RING_LEN as i64, random.u32(..10));
            if random.u8(..3) == 0 {
                let order = Order { px: step, remaining: shares, mpid: [0; 4], side: 1 };
                assert_eq!(orders.add(oid, order), model.insert(oid, order));
            } else {
                let expected = model.remove(&oid);
                assert_eq!(orders.take(oid, shares), expected);
                let left = expected.filter(|order| order.remaining > shares);
                model.extend(left.map(|order| (oid, Order { remaining: order.remaining - shares, ..order })));
            }
        }
    }
}
