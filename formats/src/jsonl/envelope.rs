//! An object's time and type: in `@time` and `@type`, or in the keys that other people's files use.

use super::frame::Frame;
use super::scan::{self, Member, Piece, Shape};
use super::{key_bytes, token};
use crate::catalog::ReadOptions;
use crate::error::quote;
use crate::number;
use crate::text::names::{is_day_name, time_rank};
use crate::time::{self, TimeParser};

/// The positions of `@type` and `@time` among the members.
#[inline(always)]
pub(super) fn marks(members: &[Member], padded: &[u8], scratch: &mut String) -> Result<[Option<usize>; 2], String> {
    let mut found = [None, None];
    for (index, member) in members.iter().enumerate() {
        let key = key_bytes(&member.key, padded, scratch)?;
        if (key == b"@type" || key == b"@time") && found[usize::from(key == b"@time")].replace(index).is_some() {
            return Err(format!("the key {} comes twice", quote(key)));
        }
    }
    Ok(found)
}

/// The value under a key, or under a path such as `data.time`, unless it is null.
pub(super) fn find(members: &[Member], padded: &[u8], path: &str) -> Option<Piece> {
    let direct = |wanted: &str| {
        let is_it = |member: &&Member| key_bytes(&member.key, padded, &mut String::new()) == Ok(wanted.as_bytes());
        members.iter().find(is_it).map(|member| member.value.clone())
    };
    let inside = || {
        let (outer, rest) = path.split_once('.')?;
        find(&scan::inner_members(padded, &direct(outer)?)?, padded, rest)
    };
    direct(path).or_else(inside).filter(|value| !value.is_null(padded))
}

/// The likeliest of the keys that name a time and have a plain value.
pub(super) fn usual_time_key(members: &[Member], padded: &[u8]) -> Option<String> {
    let plain = members.iter().filter(|member| member.value.shape != Shape::Nested && !member.value.is_null(padded));
    let keys = plain.filter_map(|member| Some(member.key.text(padded, &mut String::new()).ok()?.to_owned()));
    keys.filter_map(|key| Some((time_rank(&key)?, key))).min().map(|(_, key)| key)
}

/// Where the times of objects with no `@time` are.
#[derive(Clone, Debug)]
enum TimeFrom {
    Unknown,
    Key {
        time: String,
        day: Option<String>,
    },
    /// A log's own stamp.
    Prefix,
}

#[derive(Clone, Debug)]
pub(super) struct Times {
    options: ReadOptions,
    from: TimeFrom,
    pub parser: TimeParser,
    surveys_fractions: bool,
    /// An option that a numeric `@time` overrules, until that has been said.
    overruled_option: Option<&'static str>,
    /// What an object with no time takes: that of the one before it, or else of the first that has one.
    last: Option<i64>,
    /// The last fault was over an object with no time, and none before it had one.
    pub wants_first: bool,
    has_seen_stated: bool,
    has_warned: bool,
}

impl Times {
    pub fn new(options: &ReadOptions, surveys_fractions: bool) -> Self {
        let mut times = Self {
            options: options.clone(),
            from: TimeFrom::Unknown,
            parser: TimeParser::new(options, b"@time"),
            surveys_fractions,
            overruled_option: options.time_unit.map(|_| "--time-unit").or(options.date.map(|_| "--date")),
            last: None,
            wants_first: false,
            has_seen_stated: false,
            has_warned: false,
        };
        match options.time_column.as_ref().map(|key| (key, key.split_once(','))) {
            Some((_, Some((day, time)))) => times.settle(time.to_owned(), Some(day.to_owned())),
            Some((key, None)) => times.settle(key.clone(), None),
            None => {}
        }
        times
    }

    fn settle(&mut self, time: String, day: Option<String>) {
        self.parser = TimeParser::new(&self.options, time.as_bytes()).surveying_fractions(self.surveys_fractions);
        self.from = TimeFrom::Key { time, day };
    }

    /// The keys that hold the time, once that is known.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let keys = if let TimeFrom::Key { time, day } = &self.from { [Some(time), day.as_ref()] } else { [None, None] };
        keys.into_iter().flatten().map(String::as_str)
    }

    /// What a line can teach it with no warning.
    pub fn lessons(&self) -> impl PartialEq + use<> {
        (self.parser.lessons(), self.has_seen_stated, self.last)
    }

    #[inline(always)]
    pub fn stated(&mut self, value: &Piece, padded: &[u8], warnings: &mut Vec<String>) -> Result<i64, String> {
        self.has_seen_stated = true;
        if value.shape == Shape::Bare {
            if let Some(option) = self.overruled_option.take() {
                warnings.push(format!("{option} does not apply to `@time`, which is plain nanoseconds"));
            }
            if let Some(time) = token(value, padded).plain_long() {
                return Ok(time);
            }
        }
        self.stated_unusually(value, padded).map_err(|cause| format!("`@time`: {cause}"))
    }

    #[inline(never)]
    fn stated_unusually(&mut self, value: &Piece, padded: &[u8]) -> Result<i64, String> {
        let mut scratch = String::new();
        let text = value.text(padded, &mut scratch)?;
        match number::long(text) {
            Ok(time) => Ok(time),
            Err(number::Misfit::NotANumber) if value.is_text() => self.parser.parse_text(text.trim(), None),
            Err(_) => Err(format!("{} is not a whole number of nanoseconds that fits a long", quote(text))),
        }
    }

    /// Learns which keys hold the time, if this is the first object to show it.
    pub fn learn_keys(&mut self, members: &[Member], padded: &[u8]) {
        if matches!(self.from, TimeFrom::Unknown)
            && let Some(time) = usual_time_key(members, padded)
        {
            let is_time_of_day = self::text(members, padded, &time).is_some_and(|text| time::is_time_of_day(&text));
            let keys = members.iter().filter_map(|member| str::from_utf8(&padded[member.key.range.clone()]).ok());
            let day = keys.filter(|&key| is_time_of_day && is_day_name(key)).map(str::to_owned).next();
            self.settle(time, day);
        }
    }

    /// The time of an object with no `@time`. Where other objects or its `@type` show that it should have one, that is
    /// an error.
    #[inline(never)]
    pub fn foreign(
        &mut self,
        members: &[Member],
        frame: Frame<'_>,
        has_stated_type: bool,
        warnings: &mut Vec<String>,
    ) -> Result<i64, String> {
        let is_native = self.has_seen_stated && self.options.time_column.is_none();
        if !is_native && let Some(time) = self.own(members, frame, warnings)? {
            return Ok(*self.last.insert(time));
        }
        let missing = match &self.from {
            TimeFrom::Key { time, .. } if !is_native => format!("the line has no {}", quote(time)),
            _ => "the line has no `@time`; if another key holds the time, name it with --time".to_owned(),
        };
        if self.has_seen_stated || has_stated_type {
            return Err(missing);
        }
        let Some(last) = self.last else {
            self.wants_first = true;
            return Err(missing);
        };
        if !std::mem::replace(&mut self.has_warned, true) {
            let (line, key) = (frame.line, quote(self.keys().next().unwrap_or("time")));
            warnings
                .push(format!("line {line} has no {key}; such an event takes the time before it, or else the first"));
        }
        Ok(last)
    }

    /// The time that the object itself gives, if any.
    fn own(&mut self, members: &[Member], frame: Frame<'_>, warnings: &mut Vec<String>) -> Result<Option<i64>, String> {
        self.learn_keys(members, frame.padded);
        if let TimeFrom::Key { time, .. } = &self.from
            && let Some(plain) =
                find(members, frame.padded, time).and_then(|it| self.parser.plain(token(&it, frame.padded)))
        {
            return Ok(Some(plain));
        }
        let Some((text, day)) = self.spelling(members, frame) else { return Ok(None) };
        let parsed = self.parser.parse(&text, day.as_deref(), warnings).map(Some);
        parsed.map_err(|cause| {
            format!("the time, in {}: {cause}", self.keys().next().map_or("its prefix".to_owned(), quote))
        })
    }

    /// The texts of the time and of its day.
    fn spelling(&self, members: &[Member], frame: Frame<'_>) -> Option<(String, Option<String>)> {
        match &self.from {
            TimeFrom::Unknown => None,
            TimeFrom::Key { time, day } => {
                let day = day.as_ref().and_then(|day| text(members, frame.padded, day));
                Some((text(members, frame.padded, time)?, day))
            }
            TimeFrom::Prefix => Some((stamp(str::from_utf8(frame.prefix).ok()?)?.to_owned(), None)),
        }
    }

    /// Takes in an object that lies ahead. `true` means that it has settled what was wanted.
    pub fn observe(&mut self, members: &[Member], frame: Frame<'_>) -> bool {
        if self.parser.is_in_doubt() {
            let stated = || text(members, frame.padded, "@time").map(|text| (text, None));
            let spelling = stated().or_else(|| self.spelling(members, frame));
            return spelling.is_some_and(|(text, day)| self.parser.observe(&text, day.as_deref()));
        }
        // Its doubts and warnings wait for its turn.
        self.learn_keys(members, frame.padded);
        let parser = self.parser.clone();
        self.parser = parser.clone().surveying_fractions(false);
        self.last = self.own(members, frame, &mut Vec::new()).unwrap_or_default();
        self.parser = parser;
        self.last.is_some()
    }

    /// Ends a look ahead. `true` means that the object at hand can now be read.
    pub fn conclude(&mut self, is_logged: bool, warnings: &mut Vec<String>) -> bool {
        if !std::mem::take(&mut self.wants_first) {
            return self.parser.conclude(warnings);
        }
        if is_logged && matches!(self.from, TimeFrom::Unknown) {
            (self.from, self.parser) = (TimeFrom::Prefix, TimeParser::new(&self.options, b""));
            return true;
        }
        self.last.is_some()
    }
}

/// `None` also for an empty string.
fn text(members: &[Member], padded: &[u8], path: &str) -> Option<String> {
    let value = find(members, padded, path)?;
    let lossy = || String::from_utf8_lossy(&padded[value.range.clone()]).into_owned();
    let text = value.text(padded, &mut String::new()).map_or_else(|_| lossy(), |text| text.trim().to_owned());
    Some(text).filter(|text| !text.is_empty())
}

/// The longest start of a log's prefix that is a time.
fn stamp(prefix: &str) -> Option<&str> {
    let prefix = prefix.strip_prefix('[').unwrap_or(prefix);
    let ends = prefix.rmatch_indices([' ', '\t', ']', '|']).map(|(end, _)| end);
    let mut starts =
        std::iter::once(prefix.len()).chain(ends).map(|end| prefix[..end].trim_end_matches([':', ',', ';', ' ']));
    starts.find(|start| time::looks(start).is_some())
}
