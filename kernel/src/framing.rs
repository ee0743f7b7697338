//! Finds the messages in a run of bytes, where each has its length before it.

use crate::layout::ByteOrder;
use crate::wire::read_unsigned;

/// An unsigned number at a fixed place in a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HeaderField {
    pub offset: usize,
    pub width: usize,
    pub order: ByteOrder,
}

impl HeaderField {
    pub const fn new(offset: usize, width: u8, order: ByteOrder) -> Self {
        assert!(matches!(width, 1..=8), "a number in a header has 1 to 8 bytes");
        Self { offset, width: width as usize, order }
    }

    #[inline]
    pub fn read(self, bytes: &[u8]) -> Option<u64> {
        Some(read_unsigned(bytes.get(self.offset..)?.get(..self.width)?, self.order))
    }

    /// As `read`, with no loop. Gives `None` also for a number of more than two bytes.
    #[inline(always)]
    pub fn read_narrow(&self, bytes: &[u8]) -> Option<usize> {
        let first = *bytes.get(self.offset)?;
        match self.width {
            1 => Some(first.into()),
            2 => Some(read_unsigned(&[first, *bytes.get(self.offset + 1)?], self.order) as usize),
            _ => None,
        }
    }

    pub fn end(self) -> usize {
        self.offset.saturating_add(self.width)
    }
}

/// How messages follow one another: each has a header, which starts with a length.
///
/// ```
/// use followby_kernel::{ByteOrder, Framing};
///
/// // FIX's Simple Open Framing Header: four bytes of length, which count the header too, and two of encoding type.
/// const OPEN_FRAMING: Framing = Framing::new(4, ByteOrder::Big).with_header(6, true).in_stream();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Framing {
    length: HeaderField,
    header_bytes: usize,
    /// The bytes of the header that the length leaves out.
    uncounted_bytes: usize,
    is_stream: bool,
    has_soup_packet_type: bool,
}

/// What a run of bytes starts with.
pub(crate) enum Frame<'a> {
    Message(&'a [u8]),
    /// A packet of the session's own, such as a heartbeat.
    Session,
    /// The start of a frame, whose rest is still to come.
    Unfinished,
    Broken(&'static str),
}

impl Framing {
    /// The message blocks of a MoldUDP64 packet, which follow its 20-byte header.
    pub const MOLD_UDP64: Self = Self::new(2, ByteOrder::Big);
    /// A SoupBinTCP stream. Its sequenced and unsequenced packets hold messages, and the others are ignored.
    pub const SOUP_BIN_TCP: Self =
        Self { header_bytes: 3, has_soup_packet_type: true, ..Self::new(2, ByteOrder::Big).in_stream() };

    /// A length of `width` bytes, then that many bytes of message.
    ///
    /// # Panics
    /// Unless `width` is 1 to 8.
    pub const fn new(width: u8, order: ByteOrder) -> Self {
        let length = HeaderField::new(0, width, order);
        let (header_bytes, uncounted_bytes) = (length.width, length.width);
        Self { length, header_bytes, uncounted_bytes, is_stream: false, has_soup_packet_type: false }
    }

    /// The length is the start of a header of `bytes`, and counts either all of the header or none of it.
    ///
    /// # Panics
    /// If the header is too short to hold the length.
    pub const fn with_header(self, bytes: usize, is_counted: bool) -> Self {
        assert!(bytes >= self.length.width, "a header holds its length");
        Self { header_bytes: bytes, uncounted_bytes: if is_counted { 0 } else { bytes }, ..self }
    }

    /// A run may end within a frame, as a read from TCP does. Otherwise that is an error.
    pub const fn in_stream(self) -> Self {
        Self { is_stream: true, ..self }
    }

    /// Takes the first frame off `run`, if it is whole.
    #[inline]
    pub(crate) fn take<'a>(&self, run: &mut &'a [u8]) -> Frame<'a> {
        let length = self.length.read(run).and_then(|length| usize::try_from(length).ok());
        let Some((frame, rest)) =
            length.and_then(|length| run.split_at_checked(length.checked_add(self.uncounted_bytes)?))
        else {
            return if self.is_stream { Frame::Unfinished } else { Frame::Broken("the run ends within a message") };
        };
        let Some((header, message)) = frame.split_at_checked(self.header_bytes) else {
            return Frame::Broken("a length is too small for its own header");
        };
        *run = rest;
        if self.has_soup_packet_type && !matches!(header.last(), Some(b'S' | b'U')) {
            return Frame::Session;
        }
        Frame::Message(message)
    }
}
