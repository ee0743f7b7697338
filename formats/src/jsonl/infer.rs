//! The event types that fit some JSON objects. The time and the type are not among their fields.

use foldhash::{HashMap, HashSet};
use followby_kernel::{Contents, Schema, Type};

use super::envelope::{self, Times};
use super::frame::{Found, Frame, Framing};
use super::scalar::XML_TEXT;
use super::scan::{self, Member, Piece, Shape};
use super::token;
use crate::catalog::ReadOptions;
use crate::error::{Fault, quote};
use crate::format::Probe;
use crate::source::PADDING;
use crate::text::DecimalMark;
use crate::text::charset::Charset;
use crate::text::kinds::Kinds;
use crate::text::names::{field_name, is_field_name};
use crate::text::numbers::Spelled;
use crate::text::types::{TYPES_MAX, too_many_types};

/// A nested object with more keys than this is keyed by its data, and is a `Map`.
const NESTED_KEYS_MAX: usize = 200;
const KEYS_MAX: usize = 10_000;
/// Below this depth, values are `object`s.
const DEPTH_MAX: usize = 8;

/// All that one key has held.
#[derive(Debug, Default)]
struct Values {
    plain: Kinds,
    /// A number or a boolean, where that can't fill a `string`.
    is_strict: bool,
    elements: Option<Box<Values>>,
    members: Option<Members>,
    is_too_deep: bool,
}

#[derive(Debug, Default)]
struct Members {
    in_order: Vec<(String, Values)>,
    by_key: HashMap<String, usize>,
    has_overflowed: bool,
}

#[derive(Clone, Copy)]
struct Text<'a> {
    padded: &'a [u8],
    is_foreign: bool,
    is_xml: bool,
    mark: Option<DecimalMark>,
}

impl Members {
    fn entry(&mut self, key: &str, max: usize) -> Option<&mut Values> {
        let index = match self.by_key.get(key) {
            Some(&index) => index,
            None if self.in_order.len() == max => {
                self.has_overflowed = true;
                return None;
            }
            None => {
                self.in_order.push((key.to_owned(), Values::default()));
                *self.by_key.entry(key.to_owned()).or_insert(self.in_order.len() - 1)
            }
        };
        Some(&mut self.in_order[index].1)
    }

    fn add(&mut self, members: &[Member], text: Text<'_>, depth: usize) {
        let mut scratch = String::new();
        for Member { key, value } in members {
            let max = if depth == 0 { KEYS_MAX } else { NESTED_KEYS_MAX };
            if let Some(values) = key.text(text.padded, &mut scratch).ok().and_then(|key| self.entry(key, max)) {
                values.add(value, text, depth + 1);
            }
        }
    }
}

impl Values {
    fn add(&mut self, value: &Piece, text: Text<'_>, depth: usize) {
        if value.shape != Shape::Nested {
            return self.add_plain(value, text);
        }
        if depth > DEPTH_MAX {
            self.is_too_deep = true;
        } else if let Some(members) = scan::inner_members(text.padded, value) {
            self.members.get_or_insert_default().add(&members, text, depth);
        } else if let Some(elements) = scan::elements(text.padded, value) {
            // In XML only a name's being repeated makes an array, so its elements are of one kind with the single ones.
            let array = self.elements.get_or_insert_default();
            let values = if text.is_xml { self } else { array };
            elements.iter().for_each(|element| values.add(element, text, depth + 1));
        } else {
            self.is_too_deep = true;
        }
    }

    fn add_plain(&mut self, value: &Piece, text: Text<'_>) {
        let (token, mut scratch) = (token(value, text.padded), String::new());
        let spelled = value.text(text.padded, &mut scratch).unwrap_or("?");
        self.plain |= match value.shape {
            Shape::Bare if spelled == "null" => Kinds::NONE,
            Shape::Bare => {
                let kind = Kinds::of_plain(token).unwrap_or_else(|| Kinds::of_text(spelled));
                self.is_strict |= !text.is_foreign && kind != Kinds::TEXT;
                if kind == Kinds::NOT_FINITE { Kinds::FRACTION } else { kind }
            }
            _ if matches!(spelled, "NaN" | "Infinity" | "-Infinity") => Kinds::NOT_FINITE,
            // Whoever knew to write `@time` also meant the quotes.
            _ if !text.is_foreign || self.plain.has(Kinds::TEXT) => Kinds::TEXT,
            _ if spelled.is_empty() => Kinds::NULL_WORD,
            _ => match text.mark.map(|mark| (Spelled::new(spelled), mark)) {
                Some((number, mark)) if number.currency.is_none() && !spelled.contains(char::is_alphabetic) => {
                    number.plain(mark).map_or(Kinds::TEXT, |plain| Kinds::of_text(&plain))
                }
                _ => Kinds::of_text(spelled),
            },
        };
    }

    fn plain_type(&self) -> Type {
        match self.plain.ty() {
            Type::Text if self.is_strict => Type::Object,
            ty => ty,
        }
    }
}

/// Takes in objects, and gives the types that fit them all.
pub(crate) struct Tally {
    options: ReadOptions,
    is_xml: bool,
    times: Times,
    has_stated_times: bool,
    types: Members,
    members: Vec<Member>,
}

impl Tally {
    pub fn new(options: &ReadOptions, is_xml: bool) -> Self {
        let (options, times) = (options.clone(), Times::new(options, false));
        Self { options, is_xml, times, has_stated_times: false, types: Members::default(), members: Vec::new() }
    }

    /// An object that is not sound is the decoder's to report.
    pub fn add(&mut self, frame: Frame<'_>, element: Option<&str>) -> Result<(), Fault> {
        let (padded, mut scratch) = (frame.padded, String::new());
        let scanned = scan::members(padded, frame.len, &mut self.members);
        let Ok([stated_type, stated_time]) = scanned.and_then(|_| envelope::marks(&self.members, padded, &mut scratch))
        else {
            return Ok(());
        };
        self.has_stated_times |= stated_time.is_some();
        if !self.has_stated_times {
            self.times.learn_keys(&self.members, padded);
        }
        let chosen = self.options.event_type.as_deref();
        let named = match self.options.text.type_field.as_ref().filter(|_| chosen.is_none()) {
            _ if stated_time.is_some() && self.members.len() == 1 => return Ok(()),
            Some(key) => match envelope::find(&self.members, padded, key) {
                None => return Ok(()),
                found => found,
            },
            None => stated_type.map(|at| self.members[at].value.clone()),
        };
        let name = match named.as_ref().map(|name| name.text(padded, &mut scratch)) {
            Some(Ok(name)) => name,
            Some(Err(_)) => return Ok(()),
            None => chosen.or(element).unwrap_or("Event"),
        };
        let values = self.types.entry(name, TYPES_MAX).ok_or_else(|| too_many_types(&quote(name)))?;
        let text =
            Text { padded, is_foreign: stated_time.is_none(), is_xml: self.is_xml, mark: self.options.text.decimal };
        let members = values.members.get_or_insert_default();
        members.add(&self.members, text, 0);
        if members.has_overflowed {
            return Err(Fault::line(
                frame.line,
                format!("events of type {} have more than {KEYS_MAX} keys", quote(name)),
            ));
        }
        Ok(())
    }

    pub fn schemas(self) -> Vec<Schema> {
        let Self { options, is_xml, times, types, .. } = self;
        let type_key = options.text.type_field.as_deref().filter(|_| options.event_type.is_none());
        let left_out: Vec<&str> = times.keys().chain(type_key).chain(["@time", "@type", "@id", "@causes"]).collect();
        let type_name =
            |name: &str| if name.contains('`') || name.is_empty() { field_name(name) } else { name.to_owned() };
        let taken = types.in_order.iter().map(|(name, _)| type_name(name)).collect();
        let mut writer = Writer { is_xml, taken, schemas: Vec::new() };
        for (name, values) in types.in_order {
            let mut members = values.members.unwrap_or_default().in_order;
            members.retain(|(key, _)| !left_out.contains(&key.as_str()));
            writer.schema(type_name(&name), members);
        }
        writer.schemas
    }
}

struct Writer {
    is_xml: bool,
    taken: HashSet<String>,
    schemas: Vec<Schema>,
}

impl Writer {
    fn schema(&mut self, name: String, members: Vec<(String, Values)>) -> &Schema {
        let mut schema = Schema::new::<String>(name, []);
        for (key, values) in members {
            // Where two keys come to one name, the decoder says so.
            let name = if is_field_name(&key) { key } else { field_name(&key) };
            if schema.field(&name).is_none() {
                self.push(&mut schema, &name, values);
            }
        }
        self.schemas.push(schema);
        self.schemas.last().expect("it was just pushed")
    }

    fn push(&mut self, schema: &mut Schema, name: &str, mut values: Values) {
        let mut is_array = false;
        if self.is_xml {
            is_array = values.elements.take().is_some();
            // An element that has attributes only at times is a nested event at all times.
            if let Some(members) = values.members.as_mut().filter(|_| values.plain != Kinds::NONE) {
                let plain = std::mem::take(&mut values.plain);
                members.entry(XML_TEXT, usize::MAX).into_iter().for_each(|own| own.plain |= plain);
            }
        } else if values.plain == Kinds::NONE && values.members.is_none() && !values.is_too_deep {
            values = values.elements.take().inspect(|_| is_array = true).map_or(values, |elements| *elements);
        }
        let is_mixed = values.is_too_deep
            || values.elements.is_some()
            || (values.members.is_some() && values.plain != Kinds::NONE);
        let plain_type = values.plain_type();
        let is_regular = |members: &Members| {
            let has_field_names = self.is_xml || members.in_order.iter().all(|(key, _)| is_field_name(key));
            has_field_names && !members.has_overflowed && !members.in_order.is_empty()
        };
        match values.members {
            _ if is_mixed => schema.push(name, Type::Object, Contents::Value),
            Some(members) if is_regular(&members) => {
                let mut event_type = format!("{}_{name}", schema.name);
                while !self.taken.insert(event_type.clone()) {
                    event_type.push('_');
                }
                let nested = self.schema(event_type.clone(), members.in_order);
                if is_array {
                    schema.push(name, Type::Object, Contents::Events { event_type })
                } else {
                    schema.push_event(name, nested)
                }
            }
            Some(_) => schema.push(name, Type::Object, if is_array { Contents::Value } else { Contents::Map }),
            None if is_array && plain_type != Type::Object => {
                schema.push(name, Type::Object, Contents::Array(plain_type))
            }
            None => schema.push(name, plain_type, Contents::Value),
        }
    }
}

pub(crate) fn schemas(probe: &mut Probe, mut framing: Framing, sample_len: u64) -> Result<Vec<Schema>, Fault> {
    let (mut tally, charset) = (Tally::new(&probe.options, false), Charset::new(probe.options.text.encoding.is_some()));
    probe.source.sample(|window| {
        while window.offset < sample_len {
            match framing.next(window) {
                Ok(Found::Object(frame)) => match charset.recode(&frame.padded[..frame.len]) {
                    Some(padded) => tally.add(Frame { padded: &padded, len: padded.len() - PADDING, ..frame }, None)?,
                    None => tally.add(frame, None)?,
                },
                Ok(Found::Chatter(..)) => {}
                Ok(Found::Nothing) => return Ok(false),
                Err(_) => break,
            }
        }
        Ok(true)
    })?;
    Ok(tally.schemas())
}
