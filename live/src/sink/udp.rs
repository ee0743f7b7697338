//! Rows in datagrams: as whole JSON lines, or as the numbered messages of MoldUDP64.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::{Duration, Instant};

use socket2::SockRef;

use super::{Batch, Link};
use crate::config::Datagrams;

/// Rows are packed up to this length, which Ethernet carries whole. A longer row goes alone.
const PACKED_LEN: usize = 1400;
const DATAGRAM_LEN_MAX: usize = 65_507;
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(1);
const SESSION_LEN: usize = 10;
const END_OF_SESSION: u16 = 0xFFFF;

pub struct Sender<'a> {
    socket: UdpSocket,
    address: SocketAddr,
    /// Only MoldUDP64 has one.
    session: Option<&'a str>,
    /// That of the next row, once one has been sent.
    number: Option<u64>,
    sent: Instant,
}

impl<'a> Sender<'a> {
    pub fn open(config: &Datagrams, unique_name: &'a str) -> io::Result<Self> {
        let address = config.address.to_socket_addrs()?.next().ok_or(io::Error::other("the name has no address"))?;
        let own: SocketAddr = match address.ip() {
            ip if ip.is_multicast() => (config.interface, 0).into(),
            ip if ip.is_loopback() => (ip, 0).into(),
            ip if ip.is_ipv4() => (Ipv4Addr::UNSPECIFIED, 0).into(),
            _ => (Ipv6Addr::UNSPECIFIED, 0).into(),
        };
        let socket = UdpSocket::bind(own)?;
        if address.ip().is_multicast() {
            SockRef::from(&socket).set_multicast_if_v4(&config.interface)?;
            socket.set_multicast_ttl_v4(config.ttl)?;
        }
        let session = config.is_mold.then(|| &unique_name[unique_name.len() - SESSION_LEN..]);
        Ok(Self { socket, address, session, number: None, sent: Instant::now() })
    }

    fn header(&self, number: u64, count: u16) -> Vec<u8> {
        let header = |session: &str| [session.as_bytes(), &number.to_be_bytes(), &count.to_be_bytes()].concat();
        self.session.map(header).unwrap_or_default()
    }

    fn transmit(&mut self, datagram: &[u8]) -> io::Result<()> {
        self.sent = Instant::now();
        self.socket.send_to(datagram, self.address).map(drop)
    }

    /// Tells listeners the next number, so that they notice if the last rows were lost.
    fn announce(&mut self, count: u16) -> io::Result<()> {
        self.session.and(self.number).map_or(Ok(()), |number| self.transmit(&self.header(number, count)))
    }
}

impl Link for Sender<'_> {
    fn send(&mut self, batch: &mut Batch<'_>) -> io::Result<()> {
        let (mut datagram, mut count, mut bytes) = (self.header(batch.number, 0), 0, 0);
        for row in batch.rows() {
            let len = datagram.len() + row.len() + if self.session.is_some() { 2 } else { 1 };
            if len > if count == 0 { DATAGRAM_LEN_MAX } else { PACKED_LEN } {
                break;
            }
            let prefix = (row.len() as u16).to_be_bytes();
            let parts: [&[u8]; 2] = if self.session.is_some() { [&prefix, row] } else { [row, b"\n"] };
            parts.iter().for_each(|part| datagram.extend_from_slice(part));
            (count, bytes) = (count + 1, bytes + row.len() + 1);
        }
        if count == 0 {
            batch.drop_first("a datagram");
        } else {
            let header = self.header(batch.number, count);
            datagram[..header.len()].copy_from_slice(&header);
            self.transmit(&datagram)?;
            batch.sent(bytes);
        }
        self.number = Some(batch.number);
        Ok(())
    }

    fn tend(&mut self) -> io::Result<bool> {
        if self.sent.elapsed() < HEARTBEAT_PERIOD { Ok(true) } else { self.announce(0).map(|()| true) }
    }

    fn close(&mut self) {
        _ = self.announce(END_OF_SESSION);
    }
}
