//! Writes ITCH 5.0 messages, each after its length.

use std::io::{self, Write};

/// Prices are kept in cents, and sent in ten-thousandths.
const CENT: u32 = 100;

#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub oid: u64,
    /// 1 to buy, -1 to sell.
    pub side: i32,
    pub shares: u32,
    pub cents: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Message {
    System(u8),
    Directory,
    Add(Order),
    Execute { oid: u64, shares: u32 },
    Cancel { oid: u64, shares: u32 },
    Delete { oid: u64 },
    Replace { oid: u64, by: Order },
    HiddenTrade { shares: u32, cents: u32 },
}

pub struct Wire<W> {
    out: W,
    matches: u64,
}

impl<W: Write> Wire<W> {
    pub fn new(out: W) -> Self {
        Self { out, matches: 0 }
    }

    pub fn send(&mut self, time: u64, locate: u16, symbol: &[u8; 8], message: Message) -> io::Result<()> {
        let header = (locate, time);
        let price = |cents: u32| (cents * CENT).to_be_bytes();
        match message {
            Message::System(code) => self.frame(b'S', header, [&[code]]),
            // A common stock in round lots of 100, in good standing.
            Message::Directory => {
                self.frame(b'R', header, [symbol, b"QN", &100_u32.to_be_bytes(), b"NCZ PNN1N", &[0; 4], b"N"])
            }
            Message::Add(Order { oid, side, shares, cents }) => {
                let side = if side > 0 { b"B" } else { b"S" };
                self.frame(b'A', header, [&oid.to_be_bytes(), side, &shares.to_be_bytes(), symbol, &price(cents)])
            }
            Message::Execute { oid, shares } => {
                let number = self.next_match();
                self.frame(b'E', header, [&oid.to_be_bytes(), &shares.to_be_bytes(), &number])
            }
            Message::Cancel { oid, shares } => self.frame(b'X', header, [&oid.to_be_bytes(), &shares.to_be_bytes()]),
            Message::Delete { oid } => self.frame(b'D', header, [&oid.to_be_bytes()]),
            Message::Replace { oid, by } => self.frame(
                b'U',
                header,
                [&oid.to_be_bytes(), &by.oid.to_be_bytes(), &by.shares.to_be_bytes(), &price(by.cents)],
            ),
            Message::HiddenTrade { shares, cents } => {
                let number = self.next_match();
                self.frame(b'P', header, [&[0; 8], b"B", &shares.to_be_bytes(), symbol, &price(cents), &number])
            }
        }
    }

    fn next_match(&mut self) -> [u8; 8] {
        self.matches += 1;
        self.matches.to_be_bytes()
    }

    #[inline(always)]
    fn frame<const N: usize>(&mut self, ty: u8, (locate, time): (u16, u64), fields: [&[u8]; N]) -> io::Result<()> {
        let (mut frame, mut end) = ([0; 64], 2);
        // The time's two high bytes are zero, and serve as the tracking number.
        for field in [&[ty][..], &locate.to_be_bytes(), &time.to_be_bytes()].into_iter().chain(fields) {
            frame[end..end + field.len()].copy_from_slice(field);
            end += field.len();
        }
        frame[1] = end as u8 - 2;
        self.out.write_all(&frame[..end])
    }
}
