//! The keys of sources and sinks.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use followby_formats::{OnError, ReadOptions};
use followby_kernel::limits::TEXT_BYTES_MAX;
use jiff::tz::TimeZone;

use super::keys::{
    At, Keys, Parsed, Value, choice, expected, flag, local_address, number, peer_address, several, size, spelled, text,
};
use super::{Clock, Listen, name_of};
use crate::Error;

const LINE_BYTES_MAX: usize = 1 << 20;
const CONNECTIONS_MAX: u64 = 64;

const TCP_KEYS: &[&str] = &["listen", "connect", "max_connections"];
const NATS_KEYS: &[&str] = &["connect", "subject", "jetstream", "user", "password_file", "token_file"];
const TIME_KEYS: &[&str] = &["time", "time_unit", "date", "date_order"];
const CSV_KEYS: &[&str] = &["columns", "separator"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    File,
    Pipe,
    Tcp,
    Udp,
    Mold,
    Nats,
}

const KINDS: &[(&str, Kind)] = &[
    ("file", Kind::File),
    ("pipe", Kind::Pipe),
    ("tcp", Kind::Tcp),
    ("udp", Kind::Udp),
    ("moldudp64", Kind::Mold),
    ("nats", Kind::Nats),
];

pub struct Source {
    pub name: At<String>,
    pub to: At<String>,
    pub kind: SourceKind,
    pub read: ReadOptions,
    pub line_bytes_max: usize,
}

pub enum SourceKind {
    File {
        path: At<PathBuf>,
        follows: bool,
    },
    /// With no path, standard input.
    Pipe(Option<At<PathBuf>>),
    Tcp(Tcp),
    Udp {
        addresses: At<Vec<SocketAddr>>,
        interface: Ipv4Addr,
        mold: Option<Payload>,
    },
    Nats(Nats),
}

pub struct Sink {
    pub name: At<String>,
    pub from: At<String>,
    pub kind: SinkKind,
}

pub enum SinkKind {
    File(At<PathBuf>),
    /// With no path, standard output.
    Pipe(Option<At<PathBuf>>),
    Tcp(Tcp),
    Udp(Datagrams),
    Nats(Nats),
}

pub enum Tcp {
    Listen(Listen),
    Connect(String),
}

/// What a MoldUDP64 message holds.
#[derive(Clone, Copy)]
pub enum Payload {
    Itch,
    Json,
}

pub struct Datagrams {
    pub address: String,
    pub interface: Ipv4Addr,
    pub ttl: u32,
    pub is_mold: bool,
}

pub struct Nats {
    pub address: String,
    pub subject: String,
    pub is_jetstream: bool,
    /// With no user, the secret is a token.
    pub user: Option<String>,
    pub secret_file: Option<At<PathBuf>>,
}

fn kind_of(keys: &Keys<'_>) -> Result<Kind, Error> {
    let meaning = format!("one of {}", crate::list(KINDS.iter().map(|kind| kind.0)));
    Ok(keys.needed("kind", &meaning, choice(KINDS))?.value)
}

impl Source {
    pub(super) fn of(keys: &Keys<'_>, clock: Clock, zone: Option<&TimeZone>) -> Result<Self, Error> {
        let kind = kind_of(keys)?;
        let own: &[&[&str]] = match kind {
            Kind::File => &[&["path", "follow", "max_line"], CSV_KEYS],
            Kind::Pipe => &[&["path", "max_line"], CSV_KEYS],
            Kind::Tcp => &[TCP_KEYS, &["max_line"], CSV_KEYS],
            Kind::Udp => &[&["listen", "interface"]],
            Kind::Mold => &[&["listen", "interface", "payload"]],
            Kind::Nats => &[NATS_KEYS],
        };
        keys.allow(&[&["kind", "to"], &own.concat(), &["type", "type_field", "decimal"], TIME_KEYS])?;
        if clock == Clock::Wall {
            keys.forbid(TIME_KEYS, "under the wall clock, the events' own times are not read")?;
        }
        let path = |value: &Value<'_>| keys.path(value);
        let kind = match kind {
            Kind::File => {
                let follows = keys.optional("follow", flag)?.unwrap_or(false);
                keys.forbid(if follows { &[] } else { &["max_line"] }, "it is for a file that is followed")?;
                SourceKind::File { path: keys.needed("path", "the file to read", path)?, follows }
            }
            Kind::Pipe => SourceKind::Pipe(keys.placed("path", path)?),
            Kind::Tcp => SourceKind::Tcp(Tcp::of(keys)?),
            Kind::Udp | Kind::Mold => {
                let addresses = keys.needed("listen", "the port, or the multicast group", several(local_address))?;
                let payload = keys.optional("payload", choice(&[("itch", Payload::Itch), ("json", Payload::Json)]))?;
                let mold = (kind == Kind::Mold).then_some(payload.unwrap_or(Payload::Itch));
                SourceKind::Udp { interface: interface(keys, "listen", &addresses.value)?, addresses, mold }
            }
            Kind::Nats => SourceKind::Nats(Nats::of(keys, true)?),
        };
        let line_bytes_max = keys.optional("max_line", size)?.unwrap_or(LINE_BYTES_MAX);
        if line_bytes_max > TEXT_BYTES_MAX {
            return Err(keys.error("max_line", format!("it can be at most {}M", TEXT_BYTES_MAX >> 20)));
        }
        let to = keys.needed("to", "the stream that its events go to", text)?;
        Ok(Self { name: name_of(keys), to, kind, read: read_options(keys, zone)?, line_bytes_max })
    }
}

fn read_options(keys: &Keys<'_>, zone: Option<&TimeZone>) -> Result<ReadOptions, Error> {
    let date = |text: &str| {
        text.parse().ok().filter(|_| text.len() <= "YYYY-MM-DD".len()).ok_or("expected a date, such as \"2012-06-21\"")
    };
    // A column with no name is left out.
    let columns = |value: &Value<'_>| {
        let names = value.as_array().and_then(|all| all.iter().map(|it| Some(it.get_ref().as_str()?.into())).collect());
        names.ok_or_else(|| expected("an array of names", value))
    };
    let mut options = ReadOptions::default();
    options.on_error = OnError::Skip;
    options.zone = zone.cloned();
    options.event_type = keys.optional("type", text)?;
    options.time_column = keys.optional("time", text)?;
    options.time_unit = keys.optional("time_unit", spelled(str::parse))?;
    options.date = keys.optional("date", spelled(date))?;
    options.text.type_field = keys.optional("type_field", text)?;
    options.text.columns = keys.optional("columns", columns)?.unwrap_or_default();
    options.text.separator = keys.optional("separator", spelled(str::parse))?;
    options.text.decimal = keys.optional("decimal", spelled(str::parse))?;
    options.text.date_order = keys.optional("date_order", spelled(str::parse))?;
    Ok(options)
}

impl Sink {
    pub(super) fn of(keys: &Keys<'_>) -> Result<Self, Error> {
        let kind = kind_of(keys)?;
        let own = match kind {
            Kind::File | Kind::Pipe => &["path"],
            Kind::Tcp => TCP_KEYS,
            Kind::Udp | Kind::Mold => &["connect", "interface", "ttl"],
            Kind::Nats => NATS_KEYS,
        };
        keys.allow(&[&["kind", "from"], own])?;
        let path = |value: &Value<'_>| keys.path(value);
        let kind = match kind {
            Kind::File => SinkKind::File(keys.needed("path", "the file to append to", path)?),
            Kind::Pipe => SinkKind::Pipe(keys.placed("path", path)?),
            Kind::Tcp => SinkKind::Tcp(Tcp::of(keys)?),
            Kind::Udp | Kind::Mold => {
                let address = keys.needed("connect", "the address, or the multicast group", peer_address)?.value;
                let interface = interface(keys, "connect", address.parse().ok().as_slice())?;
                let ttl = keys.optional("ttl", number(0..=255))?.unwrap_or(1) as u32;
                SinkKind::Udp(Datagrams { address, interface, ttl, is_mold: kind == Kind::Mold })
            }
            Kind::Nats => SinkKind::Nats(Nats::of(keys, false)?),
        };
        Ok(Self { name: name_of(keys), from: keys.needed("from", "the stream that it reads", text)?, kind })
    }
}

/// The interface for the multicast groups among the addresses that `key` gives.
fn interface(keys: &Keys<'_>, key: &str, addresses: &[SocketAddr]) -> Result<Ipv4Addr, Error> {
    let groups: Vec<IpAddr> = addresses.iter().map(SocketAddr::ip).filter(IpAddr::is_multicast).collect();
    if groups.iter().any(IpAddr::is_ipv6) {
        return Err(keys.error(key, "multicast is built for IPv4 only"));
    }
    if groups.is_empty() {
        keys.forbid(&["interface", "ttl"], &format!("it is for multicast, and `{key}` names no group"))?;
    }
    let parse = |text: &str| text.parse().map_err(|_| "expected the IPv4 address of an interface");
    Ok(keys.optional("interface", spelled(parse))?.unwrap_or(Ipv4Addr::LOCALHOST))
}

impl Tcp {
    fn of(keys: &Keys<'_>) -> Result<Self, Error> {
        if let Some(address) = keys.optional("connect", peer_address)? {
            keys.forbid(&["listen", "max_connections"], "it cannot go with `connect`")?;
            return Ok(Self::Connect(address));
        }
        let address = keys.needed("listen", "the port to listen on, unless it has `connect`", local_address)?;
        let connections_max = keys.optional("max_connections", number(1..=10_000))?.unwrap_or(CONNECTIONS_MAX);
        Ok(Self::Listen(Listen { address, connections_max }))
    }
}

impl Nats {
    fn of(keys: &Keys<'_>, allows_wildcards: bool) -> Result<Self, Error> {
        let (user, path) = (keys.optional("user", text)?, |value: &Value<'_>| keys.path(value));
        let secret_file = if user.is_some() {
            keys.forbid(&["token_file"], "it cannot go with `user`")?;
            Some(keys.needed("password_file", "the file that holds the user's password", path)?)
        } else {
            keys.forbid(&["password_file"], "it needs `user`")?;
            keys.placed("token_file", path)?
        };
        Ok(Self {
            address: keys.needed("connect", "the broker's address", peer_address)?.value,
            subject: keys.needed("subject", "the subject", |value| subject(value, allows_wildcards))?.value,
            is_jetstream: keys.optional("jetstream", flag)?.unwrap_or(false),
            user,
            secret_file,
        })
    }
}

fn subject(value: &Value<'_>, allows_wildcards: bool) -> Parsed<String> {
    let subject = text(value)?;
    let has_blank = subject.contains(|c: char| c.is_whitespace() || c.is_control());
    if has_blank || subject.split('.').any(str::is_empty) || subject.split('.').rev().skip(1).any(|word| word == ">") {
        return Err("expected words with dots between them, such as \"prices.mean\"".to_owned());
    }
    if !allows_wildcards && subject.split('.').any(|word| matches!(word, "*" | ">")) {
        return Err("a sink's subject cannot have a wildcard".to_owned());
    }
    Ok(subject)
}
