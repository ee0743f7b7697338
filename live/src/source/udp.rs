//! Datagrams of JSON lines or of MoldUDP64, from one or more addresses or multicast groups.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use followby_formats::{Catalog, JsonMessages, MoldFeed};
use socket2::{Domain, Socket, Type};

use super::Context;
use crate::config::{At, Payload};
use crate::listener::cannot_listen;
use crate::part::with_keys;
use crate::stream::Inlet;
use crate::{Error, sys};

/// The system gives as much of this as `net.core.rmem_max` allows.
const BUFFER_BYTES: usize = 16 << 20;
/// So much makes a chunk.
const BATCH_BYTES: usize = 128 << 10;
/// How soon a silent feed's gaps are given up and its drops counted.
const LOOK_PERIOD: Duration = Duration::from_millis(50);

enum Decoder {
    Plain(Box<JsonMessages>),
    Mold(Box<MoldFeed>),
}

pub struct Receiver {
    sockets: Vec<UdpSocket>,
    mold: Option<Payload>,
}

fn bind(address: SocketAddr, interface: Ipv4Addr) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    _ = socket.set_recv_buffer_size(BUFFER_BYTES);
    if let IpAddr::V4(group) = address.ip()
        && group.is_multicast()
    {
        // Other programs may listen to the group too.
        socket.set_reuse_address(true)?;
        socket.join_multicast_v4(&group, &interface)?;
        // Or Linux would also deliver the group from any interface on which another program has joined it.
        #[cfg(target_os = "linux")]
        socket.set_multicast_all_v4(false)?;
    }
    socket.bind(&address.into())?;
    socket.set_nonblocking(true).map(|()| socket.into())
}

impl Decoder {
    fn new(mold: Option<Payload>, cx: &Context<'_>, catalog: &Arc<Catalog>) -> Result<Self, Error> {
        let options = cx.options(catalog);
        let decoder = match mold {
            None => JsonMessages::new("a datagram", catalog, &options).map(Box::new).map(Self::Plain),
            Some(Payload::Json) => MoldFeed::of_json(catalog, &options).map(Box::new).map(Self::Mold),
            Some(Payload::Itch) => MoldFeed::of_itch(catalog, &options).map(Box::new).map(Self::Mold),
        };
        decoder.map_err(|error| Error::new(&cx.config.name.place, with_keys(&error.to_string())))
    }
}

/// Whether the rules' types fit the feed's.
pub fn check(mold: Option<Payload>, cx: &Context<'_>) -> Result<(), Error> {
    Decoder::new(mold, cx, &cx.stream.types.current()).map(drop)
}

impl Receiver {
    pub fn bind(
        addresses: &At<Vec<SocketAddr>>,
        interface: Ipv4Addr,
        mold: Option<Payload>,
        cx: &Context<'_>,
    ) -> Result<Self, Error> {
        let sockets = addresses.value.iter().map(|&value| {
            let bound = bind(value, interface).and_then(|socket| {
                cx.part.note(format_args!("listening on {}", socket.local_addr()?));
                Ok(socket)
            });
            bound.map_err(|error| cannot_listen(&At { value, place: addresses.place.clone() }, error))
        });
        Ok(Self { sockets: sockets.collect::<Result<_, _>>()?, mold })
    }

    pub fn run(self, cx: &Context<'_>) {
        let (Self { sockets, mold }, mut inlet) = (self, Inlet::new(cx.stream, cx.part));
        let mut decoder = match Decoder::new(mold, cx, &inlet.catalog) {
            Ok(decoder) => decoder,
            Err(error) => return cx.part.fail(error.0.trim_end()),
        };
        let (options, start, counters) = (cx.options(&inlet.catalog), Instant::now(), &cx.part.counters);
        let files: Vec<_> = sockets.iter().map(AsFd::as_fd).collect();
        let (mut datagram, mut grace_batches) = (vec![0; 1 << 16], 2 * BUFFER_BYTES / BATCH_BYTES * sockets.len());
        while grace_batches > 0 {
            cx.signals.stop.readable(&files, LOOK_PERIOD);
            let (is_stopping, now) = (cx.signals.stop.is_set(), start.elapsed().as_nanos() as u64);
            inlet.follow_types(|catalog| match &mut decoder {
                Decoder::Plain(json) => json.rebind(catalog, &options),
                Decoder::Mold(feed) => feed.rebind(catalog, &options),
            });
            let (mut bytes, mut is_dry) = (0, false);
            while !is_dry && bytes < BATCH_BYTES {
                is_dry = true;
                for (line, socket) in (0..).zip(&sockets) {
                    let Ok(len) = socket.recv(&mut datagram) else { continue };
                    (bytes, is_dry) = (bytes + len.max(1), false);
                    match &mut decoder {
                        Decoder::Plain(json) => json.decode(&datagram[..len], &mut inlet.chunk),
                        Decoder::Mold(feed) => feed.take(&datagram[..len], line, now, &mut inlet.chunk),
                    }
                }
            }
            if is_stopping {
                grace_batches = if is_dry { 0 } else { grace_batches - 1 };
            }
            if let Decoder::Mold(feed) = &mut decoder {
                if grace_batches == 0 {
                    feed.finish(&mut inlet.chunk)
                } else {
                    feed.expire(now, &mut inlet.chunk)
                }
                let (missed, duplicates) = feed.take_counts();
                counters.missed.add(missed);
                counters.duplicates.add(duplicates);
                if missed > 0 {
                    cx.part.warn(format_args!("a gap in the sequence; messages missed: {missed}"));
                }
            }
            inlet.send();
            counters.dropped.set(files.iter().map(|&socket| u64::from(sys::dropped_datagrams(socket))).sum());
        }
    }
}
