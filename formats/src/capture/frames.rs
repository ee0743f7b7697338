//! The frames of a pcap or pcapng file, and the UDP datagrams in them.

use std::hash::BuildHasher;

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};
use foldhash::quality::FixedState;
use pcap_parser::{Block, PcapHeader};

use crate::error::{Fault, Position};
use crate::feed::wire::at;
use crate::source::Window;

const PCAP_MAGICS: [u32; 3] = [0xA1B2_C3D4, 0xA1B2_3C4D, 0xA1B2_CD34];
const PCAP_HEADER_LEN: usize = 24;
const SECTION_MAGIC: [u8; 4] = *b"\n\r\r\n";
const BYTE_ORDER_MAGIC: u32 = 0x1A2B_3C4D;
/// Enough to tell the length of any record or block, and no more than the shortest has.
const LEAD_LEN: usize = 12;
/// No network has a frame this long, so such a length is damage, and not a capture that was cut short.
const FRAME_LEN_MAX: usize = 1 << 19;
const BLOCK_LEN_MAX: usize = 1 << 23;
const INTERFACES_MAX: usize = 1 << 16;
const NANOS_PER_SECOND: u64 = 1_000_000_000;

fn starts_pcap(bytes: &[u8]) -> bool {
    let is_magic =
        |&magic: &[u8; 4]| PCAP_MAGICS.iter().any(|it| [it.to_le_bytes(), it.to_be_bytes()].contains(&magic));
    bytes.first_chunk().is_some_and(is_magic) && matches!(bytes[4..], [2, 0, _, 0, ..] | [0, 2, 0, _, ..])
}

pub(crate) fn starts(bytes: &[u8]) -> bool {
    // Blank lines could spell the magic, but no text goes on as a block's length does.
    starts_pcap(bytes) || bytes.starts_with(&SECTION_MAGIC) && bytes[4..].contains(&0)
}

pub(super) struct Frame<'a> {
    /// Where its record starts in the file.
    pub offset: u64,
    /// When it was captured, in nanoseconds.
    pub time: u64,
    /// The capture kept only its start.
    pub is_clipped: bool,
    pub link_type: i32,
    interface: u32,
    bytes: &'a [u8],
}

pub(super) struct Datagram<'a> {
    /// Stands for the way that it came: its interface, VLAN, addresses and ports.
    pub line: u64,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// `None` for anything but UDP.
    pub fn datagram(&self) -> Option<Datagram<'a>> {
        let after = |header_len: usize, type_offset: usize| {
            let payload = self.bytes.get(header_len..)?;
            Some(LaxSlicedPacket::from_ether_type(EtherType(u16::from_be_bytes(at(self.bytes, type_offset))), payload))
        };
        // Ethernet; Linux's two cooked forms; loopback; and bare IP.
        let packet = match self.link_type {
            1 => after(14, 12)?,
            113 => after(16, 14)?,
            276 => after(20, 0)?,
            0 | 108 => LaxSlicedPacket::from_ip(self.bytes.get(4..)?).ok()?,
            12 | 101 | 228 | 229 => LaxSlicedPacket::from_ip(self.bytes).ok()?,
            _ => return None,
        };
        let Some(TransportSlice::Udp(udp)) = &packet.transport else { return None };
        let hasher = FixedState::default();
        let addresses = match packet.net.as_ref()? {
            LaxNetSlice::Ipv4(ip) => hasher.hash_one((ip.header().source(), ip.header().destination())),
            LaxNetSlice::Ipv6(ip) => hasher.hash_one((ip.header().source(), ip.header().destination())),
            LaxNetSlice::Arp(_) => return None,
        };
        let vlan = packet.vlan_ids().first().map(|id| id.value());
        let line = hasher.hash_one((self.interface, vlan, addresses, udp.source_port(), udp.destination_port()));
        Some(Datagram { line, payload: udp.payload() })
    }
}

#[derive(Clone, Copy)]
struct Interface {
    link_type: i32,
    ticks_per_second: u64,
}

/// Knows the form of the file, from its last header. Files that were joined end to end have several.
#[derive(Default)]
pub(super) enum Frames {
    #[default]
    Unopened,
    Pcap(PcapHeader),
    Pcapng(Section),
}

pub(super) struct Section {
    is_big_endian: bool,
    interfaces: Vec<Interface>,
    /// Of the last frame that had one.
    time: u64,
}

fn length(bytes: &[u8], offset: usize, is_big_endian: bool) -> usize {
    let read = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    read(at(bytes, offset)) as usize
}

impl Frames {
    /// Passes the next frame. `None` means that the window has no whole one.
    pub fn next<'w>(&mut self, window: &mut Window<'w>) -> Result<Option<Frame<'w>>, Fault> {
        loop {
            let (bytes, offset) = (window.bytes(), window.offset);
            let fault = |cause: String| Fault::at(Position::Byte(offset), format!("the capture is damaged: {cause}"));
            if bytes.len() < LEAD_LEN {
                return Ok(None);
            }
            let Some(record) = bytes.get(..self.record_len(bytes).map_err(fault)?) else { return Ok(None) };
            window.advance(record.len(), 0);
            let unreadable = || fault("this record cannot be read".to_owned());
            if let Some(frame) = self.take(record, offset).ok_or_else(unreadable)? {
                return Ok(Some(frame));
            }
        }
    }

    fn record_len(&mut self, bytes: &[u8]) -> Result<usize, String> {
        if starts_pcap(bytes) {
            *self = Self::Unopened;
        } else if bytes.starts_with(&SECTION_MAGIC) {
            let is_big_endian = bytes[8..12] == BYTE_ORDER_MAGIC.to_be_bytes();
            *self = Self::Pcapng(Section { is_big_endian, interfaces: Vec::new(), time: 0 });
        }
        match self {
            Self::Unopened => Ok(PCAP_HEADER_LEN),
            Self::Pcap(header) => match length(bytes, 8, header.is_bigendian()) {
                len if len > FRAME_LEN_MAX => Err(format!("a packet cannot have {len} bytes")),
                len => Ok(len + if header.is_modified_format() { 24 } else { 16 }),
            },
            Self::Pcapng(section) => match length(bytes, 4, section.is_big_endian) {
                len @ LEAD_LEN..=BLOCK_LEN_MAX if len % 4 == 0 => Ok(len),
                len => Err(format!("a block cannot have {len} bytes")),
            },
        }
    }

    /// `None` means that the record is bad, and `Some(None)` that it holds no frame.
    fn take<'w>(&mut self, record: &'w [u8], offset: u64) -> Option<Option<Frame<'w>>> {
        let header = match self {
            Self::Unopened => {
                *self = Self::Pcap(pcap_parser::parse_pcap_header(record).ok()?.1);
                return Some(None);
            }
            Self::Pcapng(section) => return section.take(record, offset),
            Self::Pcap(header) => header,
        };
        let parsed = match (header.is_modified_format(), header.is_bigendian()) {
            (true, _) => pcap_parser::parse_pcap_frame_modified(record),
            (_, true) => pcap_parser::parse_pcap_frame_be(record),
            (_, false) => pcap_parser::parse_pcap_frame(record),
        };
        let (_, frame) = parsed.ok()?;
        let nanos = u64::from(frame.ts_usec) * if header.is_nanosecond_precision() { 1 } else { 1000 };
        Some(Some(Frame {
            offset,
            time: u64::from(frame.ts_sec) * NANOS_PER_SECOND + nanos,
            is_clipped: frame.caplen < frame.origlen,
            // The upper bits may give the length of a frame check.
            link_type: header.network.0 & 0xFFFF,
            interface: 0,
            bytes: frame.data,
        }))
    }
}

impl Section {
    fn take<'w>(&mut self, record: &'w [u8], offset: u64) -> Option<Option<Frame<'w>>> {
        let parse = if self.is_big_endian { pcap_parser::parse_block_be } else { pcap_parser::parse_block_le };
        let (interface, bytes, len, whole_len) = match parse(record).ok()?.1 {
            Block::InterfaceDescription(block) if self.interfaces.len() < INTERFACES_MAX => {
                let ticks_per_second = block.ts_resolution().filter(|&ticks| ticks > 0)?;
                self.interfaces.push(Interface { link_type: block.linktype.0, ticks_per_second });
                return Some(None);
            }
            Block::EnhancedPacket(block) => {
                let ticks = u128::from(block.ts_high) << 32 | u128::from(block.ts_low);
                let ticks_per_second = self.interfaces.get(block.if_id as usize)?.ticks_per_second;
                self.time = (ticks * u128::from(NANOS_PER_SECOND) / u128::from(ticks_per_second)) as u64;
                (block.if_id, block.data, block.caplen, block.origlen)
            }
            Block::SimplePacket(block) => (0, block.data, block.origlen.min(block.data.len() as u32), block.origlen),
            _ => return Some(None),
        };
        Some(Some(Frame {
            offset,
            time: self.time,
            is_clipped: len < whole_len,
            link_type: self.interfaces.get(interface as usize)?.link_type,
            interface,
            bytes: bytes.get(..len as usize)?,
        }))
    }
}
