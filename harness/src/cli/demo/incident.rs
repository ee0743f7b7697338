//! The incidents planted in the demo's day, and the messages that act each one out.

use fastrand::Rng;

use super::wire::{Message, Order};

pub const MICROSECOND: u64 = 1000;
pub const MILLISECOND: u64 = 1000 * MICROSECOND;
pub const SECOND: u64 = 1000 * MILLISECOND;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Spoofing,
    Layering,
    Sweep,
    FatFinger,
}

#[derive(Clone, Copy, Debug)]
pub struct Incident {
    pub kind: Kind,
    pub symbol: &'static str,
    pub side: i32,
    pub time: u64,
}

pub const fn at(hour: u64, minute: u64, second: u64) -> u64 {
    ((hour * 60 + minute) * 60 + second) * SECOND
}

/// In order of time.
pub const PLANTED: [Incident; 9] = [
    Incident { kind: Kind::Spoofing, symbol: "KELP", side: 1, time: at(9, 47, 12) },
    Incident { kind: Kind::Layering, symbol: "ORYX", side: -1, time: at(10, 21, 40) },
    Incident { kind: Kind::Sweep, symbol: "WREN", side: -1, time: at(10, 58, 3) },
    Incident { kind: Kind::Spoofing, symbol: "LYNX", side: -1, time: at(11, 36, 55) },
    Incident { kind: Kind::FatFinger, symbol: "TERN", side: -1, time: at(12, 14, 29) },
    Incident { kind: Kind::Layering, symbol: "NEWT", side: 1, time: at(13, 5, 18) },
    Incident { kind: Kind::Spoofing, symbol: "KELP", side: 1, time: at(14, 12, 47) },
    Incident { kind: Kind::Sweep, symbol: "IBEX", side: 1, time: at(15, 2, 31) },
    Incident { kind: Kind::Layering, symbol: "ORYX", side: -1, time: at(15, 51, 6) },
];

impl Incident {
    /// The incident's messages, each with its time. The stock's price is `mid_cents`.
    pub fn script(self, mid_cents: u32, random: &mut Rng, mut next_oid: impl FnMut() -> u64) -> Vec<(u64, Message)> {
        let side = self.side;
        let mut order = |side: i32, lots: std::ops::Range<u32>, cents_away: i32| {
            let cents = mid_cents.saturating_add_signed(-side * cents_away);
            Order { oid: next_oid(), side, shares: 100 * random.u32(lots), cents }
        };
        let delete = |order: Order| Message::Delete { oid: order.oid };
        let fill = |order: Order| Message::Execute { oid: order.oid, shares: order.shares };
        let (unit, steps) = match self.kind {
            Kind::Spoofing => {
                let (wanted, bait) = (order(-side, 3..10, 1), order(side, 200..600, 2));
                (
                    MILLISECOND,
                    vec![(0, Message::Add(wanted)), (40, Message::Add(bait)), (420, fill(wanted)), (450, delete(bait))],
                )
            }
            Kind::Layering => {
                let [a, b, c] = [4, 3, 2].map(|cents_away| order(side, 25..80, cents_away));
                let adds = [(0, Message::Add(a)), (12, Message::Add(b)), (27, Message::Add(c))];
                (MILLISECOND, [adds, [(610, delete(c)), (612, delete(a)), (613, delete(b))]].concat())
            }
            Kind::Sweep => {
                let [a, b, c] = [1, 2, 3].map(|cents_away| order(side, 15..20, cents_away));
                let adds = [(0, Message::Add(b)), (300_000, Message::Add(a)), (700_000, Message::Add(c))];
                (MICROSECOND, [adds, [(3_000_000, fill(a)), (3_000_040, fill(b)), (3_000_090, fill(c))]].concat())
            }
            Kind::FatFinger => {
                let slip = order(side, 5000..5001, 30);
                (SECOND, vec![(0, Message::Add(slip)), (9, delete(slip))])
            }
        };
        let start = self.time + random.u64(..100 * MILLISECOND);
        steps.into_iter().map(|(delay, message)| (start + delay * unit + random.u64(..unit), message)).collect()
    }
}
