//! A message's tags, as the fields of an event.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use foldhash::HashMap;
use followby_kernel::{RecordWriter, Type};
use jiff::civil::Date;

use super::NAME;
use super::tags::{self, BODY_LENGTH, Form, SENDING_TIME};
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::{Fault, quote};
use crate::feed::Declared;
use crate::number;

/// Some of a message's tags, in order.
#[derive(Clone, Copy)]
pub(super) struct Tags<'a> {
    pub bytes: &'a [u8],
    pub fields: &'a [(u32, Range<usize>)],
}

impl<'a> Tags<'a> {
    pub fn iter(self) -> impl Iterator<Item = (u32, &'a [u8])> {
        self.fields.iter().map(|(tag, range)| (*tag, &self.bytes[range.clone()]))
    }

    /// The tag's first value, unless that is empty.
    #[inline]
    pub fn get(self, wanted: u32) -> Option<&'a [u8]> {
        self.iter().find(|&(tag, _)| tag == wanted).map(|(_, value)| value).filter(|value| !value.is_empty())
    }
}

/// What is not UTF-8 is Latin-1, as FIX has it.
pub(super) fn text(value: &[u8]) -> Cow<'_, str> {
    str::from_utf8(value).map_or_else(|_| value.iter().copied().map(char::from).collect(), Cow::Borrowed)
}

/// Nanoseconds since the epoch, from `20180109-07:01:01`, with any fraction.
pub(super) fn time(tag: u32, value: &[u8]) -> Result<i64, String> {
    let whole = |range: Range<usize>| {
        value
            .get(range)?
            .iter()
            .try_fold(0, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + i32::from(byte - b'0')))
    };
    let read = || {
        let [_, _, _, _, _, _, _, _, b'-', _, _, b':', _, _, b':', _, _, fraction @ ..] = value else { return None };
        let date = Date::new(whole(0..4)? as i16, whole(4..6)? as i8, whole(6..8)? as i8).ok()?;
        let (hour @ ..24, minute @ ..60, second @ ..=60) = (whole(9..11)?, whole(12..14)?, whole(15..17)?) else {
            return None;
        };
        let nanos = match fraction.strip_suffix(b"Z").unwrap_or(fraction) {
            [] => 0,
            [b'.', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => {
                let kept = digits.len().min(9);
                whole(18..18 + kept)? * 10i32.pow(9 - kept as u32)
            }
            _ => return None,
        };
        let seconds =
            date.duration_since(Date::constant(1970, 1, 1)).as_secs() + i64::from(hour * 3600 + minute * 60 + second);
        seconds.checked_mul(1_000_000_000)?.checked_add(nanos.into())
    };
    read().ok_or_else(|| format!("tag {tag}: {} is not a time such as 20240131-09:30:00.250", quote(value)))
}

fn set(record: &mut RecordWriter<'_>, position: usize, form: Form, tag: u32, value: &[u8]) -> Result<(), String> {
    let Form::Plain(ty) = form else { return time(tag, value).map(|time| record.set_long(position, time)) };
    let (text, fault) = (text(value), |cause: String| format!("tag {tag}: {cause}"));
    match ty {
        Type::Long => number::long(&text).map(|number| record.set_long(position, number)),
        Type::Int => number::int(&text).map(|number| record.set_int(position, number)),
        Type::Double => number::double(&text).map(|number| record.set_double(position, number)),
        Type::Bool => {
            let is_yes = matches!(value, b"Y" | b"N").then_some(value == b"Y");
            let is_yes = is_yes.ok_or_else(|| fault(format!("{} is neither `Y` nor `N`", quote(value))))?;
            record.set_bool(position, is_yes);
            Ok(())
        }
        _ => return record.set_text(position, &text).map_err(|error| fault(error.to_string())),
    }
    .map_err(|misfit| fault(misfit.describe(value, ty)))
}

/// What becomes of a tag.
#[derive(Default)]
struct Use {
    /// The fields that rules read it in.
    fields: Vec<(usize, Form)>,
    is_named: bool,
    /// The count of the last event that had it.
    seen_in: u64,
}

/// Writes the events of one of FIX's types.
pub(super) struct TagWriter {
    pub ty: usize,
    uses: HashMap<u32, Use>,
    /// Where the tags with no field go, if a rule reads them.
    other: Option<usize>,
    other_text: String,
    events: u64,
}

impl TagWriter {
    /// `None` if no rule reads the type.
    pub fn new(catalog: &Catalog, event_type: &str) -> Result<Option<Self>, Fault> {
        let named = tags::of(event_type);
        // Any tag at all can be declared by its number, with the type that suits it.
        let declared = catalog.named(event_type).into_iter().flat_map(|schema| &schema.fields);
        let numbered = declared.filter(|field| field.ty != Type::Object).filter_map(|field| {
            Some((field.name.strip_prefix("tag")?.parse().ok()?, field.name.as_str(), Form::Plain(field.ty)))
        });
        let offered: Vec<(u32, &str, Form)> = named.iter().copied().chain(numbered).collect();
        let schema = tags::schema(event_type, offered.iter().map(|&(_, name, form)| (name, form)));
        let Some(declared) = Declared::find(catalog, NAME, &schema)? else { return Ok(None) };
        let mut writer =
            Self { ty: declared.ty, uses: HashMap::default(), other: None, other_text: String::new(), events: 0 };
        for (position, index) in declared.read_fields() {
            match offered.get(index) {
                Some(&(tag, _, form)) => writer.uses.entry(tag).or_default().fields.push((position, form)),
                None => writer.other = Some(position),
            }
        }
        for tag in named.iter().map(|&(tag, ..)| tag).chain([BODY_LENGTH, SENDING_TIME]) {
            writer.uses.entry(tag).or_default().is_named = true;
        }
        Ok(Some(writer))
    }

    /// A field takes its tag's first value among `own`, or else among `inherited`.
    pub fn write<'a>(
        &mut self,
        chunk: &mut Chunk,
        time: i64,
        own: Tags<'a>,
        inherited: impl Iterator<Item = (u32, &'a [u8])>,
    ) -> Result<(), String> {
        self.events += 1;
        self.other_text.clear();
        chunk.add(self.ty, time, |record| {
            for (index, (tag, value)) in own.iter().chain(inherited).enumerate() {
                let mut is_taken = false;
                if let Some(used) = self.uses.get_mut(&tag).filter(|used| used.seen_in != self.events) {
                    (used.seen_in, is_taken) = (self.events, used.is_named);
                    for &(position, form) in used.fields.iter().filter(|_| !value.is_empty()) {
                        set(record, position, form, tag, value)?;
                    }
                }
                if self.other.is_some() && !is_taken && index < own.fields.len() {
                    _ = write!(self.other_text, "{tag}={}|", text(value));
                }
            }
            let other = self.other.zip(self.other_text.strip_suffix('|'));
            other.map_or(Ok(()), |(position, text)| record.set_text(position, text).map_err(|error| error.to_string()))
        })
    }
}
