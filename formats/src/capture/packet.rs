//! The transports, MoldUDP64 and IEX-TP. A packet is a header, and then messages that each follow their length.

use crate::feed::wire::at;
use crate::iex::Product;
use crate::itch;

const MOLD_HEADER_LEN: usize = 20;
/// In place of a count, it says that the session is over.
const MOLD_END: u16 = 0xFFFF;
const IEX_HEADER_LEN: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Feed {
    Itch,
    Iex(Product),
}

impl Feed {
    /// The time in a message, or 0 if it is too short to have one.
    pub fn time_of(self, message: &[u8]) -> u64 {
        match self {
            Self::Itch => message.get(3..11).map_or(0, |bytes| u64::from_be_bytes(at(bytes, 0)) << 16 >> 16),
            Self::Iex(_) => message.get(2..10).map_or(0, |bytes| u64::from_le_bytes(at(bytes, 0))),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Itch => "ITCH 5.0 in MoldUDP64",
            Self::Iex(product) => product.name(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Packet<'a> {
    pub feed: Feed,
    /// Names the run of numbers: the session, and for IEX the protocol and channel too.
    pub session: [u8; 10],
    /// The number of its first message, or of the next to come if it has none.
    pub sequence: u64,
    pub count: u16,
    blocks: &'a [u8],
}

impl<'a> Packet<'a> {
    /// Tells a feed's packet from other traffic, on a line that has not yet carried one.
    pub fn recognise(payload: &'a [u8]) -> Option<Self> {
        let is_itch = |packet: &Self| packet.messages().all(itch::is_message);
        Self::iex(payload).or_else(|| Self::mold(payload).filter(is_itch))
    }

    pub fn of(feed: Feed, payload: &'a [u8]) -> Option<Self> {
        if feed == Feed::Itch { Self::mold(payload) } else { Self::iex(payload) }
    }

    fn mold(payload: &'a [u8]) -> Option<Self> {
        let (header, blocks) = payload.split_at_checked(MOLD_HEADER_LEN)?;
        let count = Some(u16::from_be_bytes(at(header, 18))).filter(|&count| count != MOLD_END).unwrap_or(0);
        let (session, sequence) = (at(header, 0), u64::from_be_bytes(at(header, 10)));
        Self { feed: Feed::Itch, session, sequence, count, blocks }.if_whole()
    }

    fn iex(payload: &'a [u8]) -> Option<Self> {
        let (header, blocks) = payload.split_at_checked(IEX_HEADER_LEN)?;
        let short = |offset| u16::from_le_bytes(at(header, offset));
        let product =
            Product::of_protocol(short(2)).filter(|_| header[0] == 1 && blocks.len() == usize::from(short(12)))?;
        let (session, sequence) = (at(header, 2), u64::from_le_bytes(at(header, 24)));
        Self { feed: Feed::Iex(product), session, sequence, count: short(14), blocks }.if_whole()
    }

    /// The packet, if its messages fill it exactly, are as many as it says, and all have numbers.
    fn if_whole(self) -> Option<Self> {
        let found = self.messages().fold((0, 0), |(count, len), message| (count + 1, len + 2 + message.len()));
        let has_numbers = self.sequence.checked_add(self.count.into()).is_some();
        (has_numbers && found == (usize::from(self.count), self.blocks.len())).then_some(self)
    }

    pub fn messages(self) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.blocks;
        std::iter::from_fn(move || {
            let (&prefix, after) = rest.split_first_chunk()?;
            let len = if self.feed == Feed::Itch { u16::from_be_bytes(prefix) } else { u16::from_le_bytes(prefix) };
            let message;
            (message, rest) = after.split_at_checked(len.into())?;
            Some(message)
        })
    }
}
