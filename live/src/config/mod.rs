//! The network's file. Its keys are public: docs/live.md lists them.

mod ends;
mod graph;
mod keys;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use followby_formats::duration_nanos;
use jiff::tz::TimeZone;
use toml::de::DeTable;

pub use self::ends::{Datagrams, Nats, Payload, Sink, SinkKind, Source, SourceKind, Tcp};
pub use self::keys::At;
use self::keys::{File, Keys, Parsed, Value, choice, local_address, number, several, size, spelled, text};
use crate::Error;

const CAPACITY: u64 = 1 << 16;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
const HTTP_CONNECTIONS_MAX: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Wall,
    Event,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    Block,
    DropOldest,
    DropNewest,
}

pub struct Config {
    pub clock: Clock,
    pub zone: Option<String>,
    pub snapshot: Option<At<PathBuf>>,
    pub drain_timeout: Duration,
    pub http: Option<Listen>,
    pub sources: Vec<Source>,
    pub streams: Vec<Stream>,
    pub processors: Vec<Processor>,
    pub sinks: Vec<Sink>,
}

pub struct Listen {
    pub address: At<SocketAddr>,
    pub connections_max: u64,
}

pub struct Stream {
    pub name: At<String>,
    pub capacity: usize,
    pub when_full: WhenFull,
}

pub struct Processor {
    pub name: At<String>,
    pub rules: At<PathBuf>,
    pub from: At<String>,
    pub to: Option<At<Vec<String>>>,
    /// Rules whose rows go to other streams than `to`.
    pub routes: Vec<(String, At<Vec<String>>)>,
    pub record: Option<At<PathBuf>>,
    pub memory: Option<usize>,
    pub horizon: Option<usize>,
    pub set: Vec<(String, At<Setting>)>,
    pub load: Vec<(String, At<PathBuf>)>,
}

pub enum Setting {
    Bool(bool),
    Long(i64),
    Double(f64),
    Text(String),
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let whole = std::fs::read_to_string(path);
        let whole =
            whole.map_err(|error| Error::new(&path.display().to_string(), format!("cannot read it: {error}")))?;
        let file = File { path, text: &whole };
        let table = DeTable::parse(&whole).map_err(|error| {
            let place = file.place(error.span().map_or(0, |span| span.start));
            Error::new(&place, format!("this is not TOML: {}", error.message()))
        })?;
        let keys = Keys::root(&file, table.get_ref());
        let config = Self::of(&keys)?;
        graph::check(&config, path).map(|()| config)
    }

    fn of(keys: &Keys<'_>) -> Result<Self, Error> {
        let parts = ["sources", "streams", "processors", "sinks"];
        keys.allow(&[&["clock", "zone", "http", "snapshot", "drain_timeout"], &parts])?;
        let meaning = "\"wall\" stamps events as they arrive, and \"event\" takes their own times";
        let clock = keys.needed("clock", meaning, choice(&[("wall", Clock::Wall), ("event", Clock::Event)]))?.value;
        let zone = |name: &str| TimeZone::get(name).map_err(|_| "expected an IANA time zone, such as Europe/London");
        let zone = keys.optional("zone", spelled(zone))?;
        let drain_timeout = keys.optional("drain_timeout", spelled(duration_nanos))?;
        let http = keys.placed("http", local_address)?;
        let source = |keys| Source::of(keys, clock, zone.as_ref());
        Ok(Self {
            clock,
            snapshot: keys.placed("snapshot", |value| keys.path(value))?,
            drain_timeout: drain_timeout.map_or(DRAIN_TIMEOUT, |nanos| Duration::from_nanos(nanos as u64)),
            http: http.map(|address| Listen { address, connections_max: HTTP_CONNECTIONS_MAX }),
            sources: keys.parts("sources", "source")?.iter().map(source).collect::<Result<_, _>>()?,
            streams: keys.parts("streams", "stream")?.iter().map(Stream::of).collect::<Result<_, _>>()?,
            processors: keys.parts("processors", "processor")?.iter().map(Processor::of).collect::<Result<_, _>>()?,
            sinks: keys.parts("sinks", "sink")?.iter().map(Sink::of).collect::<Result<_, _>>()?,
            zone: zone.and_then(|zone| zone.iana_name().map(str::to_owned)),
        })
    }
}

fn name_of(keys: &Keys<'_>) -> At<String> {
    At { value: keys.name.clone(), place: keys.place.clone() }
}

impl Stream {
    fn of(keys: &Keys<'_>) -> Result<Self, Error> {
        keys.allow(&[&["capacity", "when_full"]])?;
        let policies =
            &[("block", WhenFull::Block), ("drop_oldest", WhenFull::DropOldest), ("drop_newest", WhenFull::DropNewest)];
        Ok(Self {
            name: name_of(keys),
            capacity: keys.optional("capacity", number(1..=1_000_000_000))?.unwrap_or(CAPACITY) as usize,
            when_full: keys.optional("when_full", choice(policies))?.unwrap_or(WhenFull::Block),
        })
    }
}

impl Processor {
    fn of(keys: &Keys<'_>) -> Result<Self, Error> {
        keys.allow(&[&["rules", "from", "to", "routes", "record", "memory", "horizon", "set", "load"]])?;
        let tape = |value: &Value<'_>| match keys.path(value)? {
            path if path.extension().is_some_and(|ending| ending == "tape") => Ok(path),
            _ => Err("its name must end in `.tape`".to_owned()),
        };
        let processor = Self {
            name: name_of(keys),
            rules: keys.needed("rules", "the rule file", |value| keys.path(value))?,
            from: keys.needed("from", "the stream that it reads", text)?,
            to: keys.placed("to", several(text))?,
            routes: keys.map("routes", several(text))?,
            record: keys.placed("record", tape)?,
            memory: keys.optional("memory", size)?,
            horizon: keys.optional("horizon", number(1..=u32::MAX.into()))?.map(|events| events as usize),
            set: keys.map("set", setting)?,
            load: keys.map("load", |value| keys.path(value))?,
        };
        if processor.to.is_none() && processor.routes.is_empty() {
            return Err(keys.error("to", "the stream that its rows go to"));
        }
        Ok(processor)
    }

    /// The streams that it writes to, some perhaps twice, each with the place that names it.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &str)> {
        let lists = self.to.iter().chain(self.routes.iter().map(|(_, streams)| streams));
        lists.flat_map(|list| list.value.iter().map(|stream| (stream.as_str(), list.place.as_str())))
    }
}

fn setting(value: &Value<'_>) -> Parsed<Setting> {
    let setting = match value {
        Value::Boolean(value) => Some(Setting::Bool(*value)),
        Value::String(value) => Some(Setting::Text(value.to_string())),
        Value::Float(value) => value.as_str().parse().ok().map(Setting::Double),
        other => keys::integer(other).map(Setting::Long),
    };
    setting.ok_or_else(|| keys::expected("a number, text, true or false", value))
}
