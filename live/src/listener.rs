//! Accepts TCP connections, up to a limit.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use crate::Error;
use crate::config::{At, Listen};
use crate::part::{Part, prepare};
use crate::sys::Latch;

pub struct Listener {
    socket: TcpListener,
    connections_max: u64,
}

pub fn cannot_listen(address: &At<SocketAddr>, error: std::io::Error) -> Error {
    Error::new(&address.place, format!("cannot listen on {}: {error}", address.value))
}

impl Listener {
    pub fn bind(listen: &Listen, part: &Part) -> Result<Self, Error> {
        let bound = TcpListener::bind(listen.address.value).and_then(|socket| {
            socket.set_nonblocking(true)?;
            part.note(format_args!("listening on {}", socket.local_addr()?));
            Ok(Self { socket, connections_max: listen.connections_max })
        });
        bound.map_err(|error| cannot_listen(&listen.address, error))
    }

    pub fn wait(&self, latch: &Latch, time: Duration) {
        latch.readable(&[self.socket.as_fd()], time);
    }

    /// The next connection that is waiting, which counts among the part's until the caller takes it off.
    pub fn accept(&self, part: &Part) -> Option<(TcpStream, SocketAddr)> {
        loop {
            match self.socket.accept() {
                Ok((_, peer)) if part.counters.connections.get() >= self.connections_max => {
                    part.counters.refused.add(1);
                    part.warn(format_args!("refused {peer}: the limit is {} connections", self.connections_max));
                }
                Ok((socket, peer)) => {
                    let Ok(socket) = prepare(socket) else { continue };
                    part.counters.connections.add(1);
                    return Some((socket, peer));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
                Err(error) => {
                    part.counters.errors.add(1);
                    part.warn(format_args!("cannot accept a connection: {error}"));
                    // It may be short of descriptors, and then the socket stays ready.
                    thread::sleep(Duration::from_millis(50));
                    return None;
                }
            }
        }
    }

    /// Gives each connection a thread, until the latch is set and those that had arrived have ended.
    pub fn serve(self, part: &Part, latch: &Latch, handle: impl Fn(TcpStream, SocketAddr) + Sync) {
        thread::scope(|scope| {
            let mut is_last = false;
            while !is_last {
                self.wait(latch, Duration::MAX);
                is_last = latch.is_set();
                for (socket, peer) in std::iter::from_fn(|| self.accept(part)).take(self.connections_max as usize) {
                    let handle = &handle;
                    let started = thread::Builder::new().name(part.title()).spawn_scoped(scope, move || {
                        let outcome = catch_unwind(AssertUnwindSafe(|| handle(socket, peer)));
                        part.counters.errors.add(outcome.is_err().into());
                        part.counters.connections.subtract(1);
                    });
                    if let Err(error) = started {
                        part.counters.connections.subtract(1);
                        part.counters.refused.add(1);
                        part.warn(format_args!("refused {peer}: cannot start a thread: {error}"));
                    }
                }
            }
            drop(self);
        });
    }
}
