//! JSON Lines: one object on each line, with `@type`, `@time` and the fields, in any order.
//!
//! A missing field is null. Any other key is ignored, `@id` and `@causes` among them.

pub(crate) mod nested;
mod scan;

use std::sync::Arc;

use followby_kernel::{RecordWriter, Schema, Type};

use self::nested::Nested;
use self::scan::{Member, Piece, Shape};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::{Chunk, set_text_word};
use crate::error::{Fault, quote};
use crate::names::Names;
use crate::number::{self, Misfit, Token};
use crate::reader::Decoder;
use crate::source::Window;
use crate::time::TimeParser;

pub(crate) const NAME: &str = "JSON Lines";

/// Finds the fields of one event type by their keys.
struct Keys {
    by_name: Names,
    /// For each field, the last line that gave it.
    last_line: Vec<u64>,
    /// The fields that no key has yet spelled in another letter case.
    unwarned: Vec<usize>,
    has_nested: bool,
}

impl Keys {
    fn new(schema: &Schema) -> Self {
        let count = schema.fields.len();
        let by_name = Names::new(schema.fields.iter().map(|field| field.name.as_str()));
        Self {
            by_name,
            last_line: vec![0; count],
            unwarned: (0..count).collect(),
            has_nested: schema.fields.iter().any(nested::is_nested),
        }
    }

    fn note_unknown(&mut self, key: &[u8], schema: &Schema, warnings: &mut Vec<String>) {
        let is_near = |&field: &usize| schema.fields[field].name.as_bytes().eq_ignore_ascii_case(key);
        if let Some(index) = self.unwarned.iter().position(is_near) {
            let field = quote(&schema.fields[self.unwarned.swap_remove(index)].name);
            warnings.push(format!("the key {} is ignored: the field {field} differs in letter case", quote(key)));
        }
    }
}

pub(crate) struct JsonLines {
    catalog: Arc<Catalog>,
    /// The type of a line with no `@type`, or why there is none.
    default_type: Result<usize, String>,
    /// The type of every line, if they are reference data.
    reference: Option<usize>,
    /// The key that gives the time of a line with no `@time`.
    time_key: Option<String>,
    times: TimeParser,
    /// An option that a numeric `@time` overrules, until that has been said.
    overruled_option: Option<&'static str>,
    /// By event type, made when the type is first met.
    keys: Vec<Option<Keys>>,
    members: Vec<Member>,
    scratch: String,
    /// Held here while the chunk is lent out.
    warnings: Vec<String>,
}

impl JsonLines {
    pub fn new(catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<Self, Fault> {
        Ok(Self {
            catalog: Arc::clone(catalog),
            default_type: catalog.chosen(options)?.map_or_else(|| catalog.only_candidate(), Ok),
            reference: options.reference,
            time_key: options.time_column.clone(),
            times: TimeParser::new(options, options.time_column.as_deref().unwrap_or_default().as_bytes()),
            overruled_option: options.time_unit.map(|_| "--time-unit").or(options.date.map(|_| "--date")),
            keys: catalog.types().iter().map(|_| None).collect(),
            members: Vec::new(),
            scratch: String::new(),
            warnings: Vec::new(),
        })
    }

    /// The positions of `@type` and `@time` among the members.
    #[inline]
    fn envelope(&mut self, padded: &[u8]) -> Result<[Option<usize>; 2], String> {
        let mut found = [None, None];
        for (index, member) in self.members.iter().enumerate() {
            let key = key_bytes(&member.key, padded, &mut self.scratch)?;
            if (key == b"@type" || key == b"@time") && found[usize::from(key == b"@time")].replace(index).is_some() {
                return Err(format!("the key {} comes twice", quote(key)));
            }
        }
        Ok(found)
    }

    #[inline]
    fn time(&mut self, stated: Option<Piece>, padded: &[u8]) -> Result<i64, String> {
        let Some(value) = stated else { return self.time_from_key(padded) };
        if value.shape == Shape::Bare {
            if let Some(option) = self.overruled_option.take() {
                self.warnings.push(format!("{option} does not apply to `@time`, which is plain nanoseconds"));
            }
            if let Some(time) = token(&value, padded).plain_long() {
                return Ok(time);
            }
        }
        let text = value.text(padded, &mut self.scratch)?;
        match value.shape {
            Shape::Text | Shape::EscapedText if text.contains([':', '-']) => self.times.parse_text(text, None),
            _ => number::long(text)
                .map_err(|_| format!("{} is not a whole number of nanoseconds that fits a long", quote(text))),
        }
        .map_err(|cause| format!("`@time`: {cause}"))
    }

    fn time_from_key(&mut self, padded: &[u8]) -> Result<i64, String> {
        let key = self
            .time_key
            .as_deref()
            .ok_or("the line has no `@time`; if another key holds the time, name it with --time")?;
        let is_time = |member: &&Member| key_bytes(&member.key, padded, &mut self.scratch) == Ok(key.as_bytes());
        let member = self.members.iter().find(is_time).ok_or_else(|| format!("the line has no {}", quote(key)))?;
        let text = member.value.text(padded, &mut self.scratch)?;
        self.times
            .parse(text, None, &mut self.warnings)
            .map_err(|cause| format!("the time, in {}: {cause}", quote(key)))
    }

    #[inline]
    fn add(&mut self, padded: &[u8], line: u64, chunk: &mut Chunk) -> Result<(), String> {
        let envelope = self.envelope(padded)?;
        let [type_name, stated_time] = envelope.map(|index| index.map(|index| self.members[index].value.clone()));
        let time = if self.reference.is_some() { line as i64 } else { self.time(stated_time, padded)? };
        let ty = match type_name {
            Some(name) if name.shape == Shape::Text => self.catalog.find_used_token(token(&name, padded)),
            Some(name) if name.shape == Shape::EscapedText => {
                self.catalog.find_used(key_bytes(&name, padded, &mut self.scratch)?)
            }
            Some(other) => return Err(format!("`@type` must be a string, not {}", quote(&padded[other.range]))),
            None if self.reference.is_some() => self.reference,
            None if self.members.len() == 1 => {
                chunk.add_clock(time);
                return Ok(());
            }
            None => {
                let ty = *self.default_type.as_ref().map_err(|why| format!("the line has no `@type`, and {why}"))?;
                self.catalog.types()[ty].is_used.then_some(ty)
            }
        };
        if let Some(table) = self.reference.filter(|&table| ty != Some(table)) {
            return Err(format!(
                "`@type` is not {}, which the file is to fill",
                quote(&self.catalog.schema(table).name)
            ));
        }
        let Some(ty) = ty else {
            self.members.iter().try_for_each(|member| check_ignored(&member.value, padded))?;
            chunk.add_unused(time);
            return Ok(());
        };
        let schema = self.catalog.schema(ty);
        let keys = self.keys[ty].get_or_insert_with(|| Keys::new(schema));
        chunk.add(ty, time, |event| {
            for (index, Member { key, value }) in self.members.iter().enumerate() {
                if envelope.contains(&Some(index)) {
                    continue;
                }
                let field = match key.shape {
                    Shape::Text => keys.by_name.find_token(token(key, padded)),
                    _ => keys.by_name.find(key_bytes(key, padded, &mut self.scratch)?),
                };
                let Some(field) = field else {
                    keys.note_unknown(key_bytes(key, padded, &mut self.scratch)?, schema, &mut self.warnings);
                    check_ignored(value, padded)?;
                    continue;
                };
                if std::mem::replace(&mut keys.last_line[field], line) == line {
                    return Err(format!("the key {} comes twice", quote(&schema.fields[field].name)));
                }
                let ty = schema.fields[field].ty;
                let blame = |cause| format!("field {}: {cause}", quote(&schema.fields[field].name));
                if keys.has_nested {
                    set_nested(Nested { catalog: &self.catalog, padded }, event, schema, field, value)
                        .map_err(blame)?;
                } else if set_plain(event, field, ty, value, padded).is_none() {
                    set_unusual(event, field, ty, value, padded, &mut self.scratch).map_err(blame)?;
                }
            }
            Ok(())
        })
    }
}

#[inline(always)]
fn token<'a>(piece: &Piece, padded: &'a [u8]) -> Token<'a> {
    Token::new(padded, piece.range.start, piece.range.end)
}

#[inline(always)]
fn key_bytes<'a>(key: &Piece, padded: &'a [u8], scratch: &'a mut String) -> Result<&'a [u8], String> {
    if key.shape == Shape::Text { Ok(&padded[key.range.clone()]) } else { key.text(padded, scratch).map(str::as_bytes) }
}

/// A value that nothing reads must still be JSON, or a damaged line could pass for a sound one.
fn check_ignored(value: &Piece, padded: &[u8]) -> Result<(), String> {
    let token = token(value, padded);
    let is_sound = value.shape != Shape::Bare
        || token.plain_double().is_some()
        || matches!(token.bytes(), b"true" | b"false" | b"null")
        || str::from_utf8(token.bytes()).is_ok_and(|text| text.parse::<f64>().is_ok());
    if is_sound { Ok(()) } else { Err(format!("{} is not a JSON value", quote(token.bytes()))) }
}

#[inline(always)]
fn set_plain(event: &mut RecordWriter<'_>, field: usize, ty: Type, value: &Piece, padded: &[u8]) -> Option<()> {
    let token = token(value, padded);
    match (ty, value.shape) {
        (Type::Long, Shape::Bare) => event.set_long(field, token.plain_long()?),
        (Type::Int, Shape::Bare) => event.set_int(field, token.plain_long()?.try_into().ok()?),
        (Type::Double, Shape::Bare) => event.set_double(field, token.plain_double()?),
        (Type::Text, Shape::Text) => set_text_word(event, field, token.plain_text_word()?),
        _ => return None,
    }
    Some(())
}

/// Sets any field of a type that has nested ones.
#[inline(never)]
fn set_nested(
    reader: Nested<'_>,
    event: &mut RecordWriter<'_>,
    schema: &Schema,
    field: usize,
    value: &Piece,
) -> Result<(), String> {
    if schema.fields[field].name.contains('.') && !reader.is_null(value) {
        nested::owners(schema, field).into_iter().for_each(|owner| event.set_event(owner));
    }
    reader.set(event, schema, field, value)
}

#[inline(never)]
fn set_unusual(
    event: &mut RecordWriter<'_>,
    field: usize,
    ty: Type,
    value: &Piece,
    padded: &[u8],
    scratch: &mut String,
) -> Result<(), String> {
    let text = value.text(padded, scratch)?;
    let describe = |misfit: Misfit| misfit.describe(text.as_bytes(), ty);
    match (ty, value.shape, text) {
        (_, Shape::Bare, "null") => {}
        (Type::Text, Shape::Text | Shape::EscapedText, _) => {
            event.set_text(field, text).map_err(|error| error.to_string())?
        }
        (Type::Bool, Shape::Bare, "true" | "false") => event.set_bool(field, text == "true"),
        (Type::Long, Shape::Bare, _) => event.set_long(field, number::long(text).map_err(describe)?),
        (Type::Int, Shape::Bare, _) => event.set_int(field, number::int(text).map_err(describe)?),
        (Type::Double, Shape::Bare, _) | (Type::Double, Shape::Text, "NaN" | "Infinity" | "-Infinity") => {
            event.set_double(field, number::double(text).map_err(describe)?);
        }
        (_, Shape::Text | Shape::EscapedText, _) => {
            return Err(format!("the string {} does not fit the type {ty}", quote(text)));
        }
        _ => return Err(format!("{} does not fit the type {ty}", quote(text))),
    }
    Ok(())
}

impl Decoder for JsonLines {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() && window.len() > 0 {
            let (len, ending) = match memchr::memchr(b'\n', window.bytes()) {
                Some(len) => (len, 1),
                None if window.is_last => (window.len(), 0),
                None => break,
            };
            let Window { padded, line, .. } = *window;
            window.advance(len + ending, 1);
            let fault = |cause| Fault::line(line, cause).skippable();
            if scan::members(padded, len, &mut self.members).map_err(fault)? {
                self.add(padded, line, chunk).map_err(fault)?;
                chunk.warnings.append(&mut self.warnings);
            }
        }
        Ok(())
    }

    fn supplies(&self, _ty: usize) -> bool {
        true
    }
}
