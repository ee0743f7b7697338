//! Rows over TCP: to one peer, or to all who have connected.
//!
//! TCP does not say what a peer has read. So a row counts as sent once the socket has all of it, and a peer is looked
//! at just before each write, so that none goes to one that is known to have left.

use std::io::{self, ErrorKind, Read};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::time::Duration;

use super::{Batch, Context, Link, TEND_PERIOD};
use crate::listener::Listener;
use crate::part::connect;
use crate::sys;

pub struct Peer<'a> {
    socket: TcpStream,
    cx: &'a Context<'a>,
}

impl<'a> Peer<'a> {
    pub fn open(address: &str, cx: &'a Context<'a>) -> io::Result<Self> {
        connect(address).map(|socket| Self { socket, cx })
    }
}

impl Link for Peer<'_> {
    fn send(&mut self, batch: &mut Batch<'_>) -> io::Result<()> {
        let (written, result) = self.cx.signals.abandon.write(&self.socket, batch.text());
        batch.sent(written);
        result
    }

    /// What the peer says is thrown away.
    fn tend(&mut self) -> io::Result<bool> {
        match self.socket.read(&mut [0; 4096]) {
            Ok(0) => Err(io::Error::new(ErrorKind::UnexpectedEof, "it closed the connection")),
            Err(error) if !sys::is_transient(&error) => Err(error),
            _ => Ok(true),
        }
    }

    /// The system soon gives up on a closed socket whose peer is slow.
    fn close(&mut self) {
        while let bytes @ 1.. = sys::unacknowledged_bytes(self.socket.as_fd()) {
            if self.tend().is_err() || !self.cx.signals.abandon.sleep(Duration::from_millis(10)) {
                self.cx.part.counters.disconnects.add(1);
                return self.cx.part.alert(format_args!("a peer has not taken the last {bytes} bytes"));
            }
        }
    }
}

pub struct Subscribers<'a> {
    listener: &'a Listener,
    peers: Vec<(Peer<'a>, SocketAddr)>,
    cx: &'a Context<'a>,
}

impl<'a> Subscribers<'a> {
    pub fn new(listener: &'a Listener, cx: &'a Context<'a>) -> Self {
        Self { listener, peers: Vec::new(), cx }
    }

    /// Keeps those for whom it works.
    fn for_each(&mut self, mut act: impl FnMut(&mut Peer<'_>) -> io::Result<()>) {
        let part = self.cx.part;
        self.peers.retain_mut(|(peer, address)| {
            let Err(error) = act(peer) else { return true };
            part.counters.connections.subtract(1);
            part.counters.disconnects.add(1);
            part.warn(format_args!("lost the subscriber {address}: {error}"));
            false
        });
    }
}

impl Link for Subscribers<'_> {
    fn send(&mut self, batch: &mut Batch<'_>) -> io::Result<()> {
        let mut most = 0;
        self.for_each(|peer| {
            let (written, result) = peer.cx.signals.abandon.write(&peer.socket, batch.text());
            most = most.max(written);
            result
        });
        batch.sent(most);
        Ok(())
    }

    fn tend(&mut self) -> io::Result<bool> {
        let cx = self.cx;
        self.for_each(|peer| peer.tend().map(drop));
        if self.peers.is_empty() {
            self.listener.wait(&cx.signals.abandon, TEND_PERIOD);
        }
        let arrivals = std::iter::from_fn(|| self.listener.accept(cx.part));
        self.peers.extend(arrivals.map(|(socket, address)| (Peer { socket, cx }, address)));
        Ok(!self.peers.is_empty())
    }

    fn close(&mut self) {
        self.peers.iter_mut().for_each(|(peer, _)| peer.close());
    }
}
