//! Turns JSON objects into events. XML comes this way too.

use std::sync::Arc;

use followby_kernel::{RecordWriter, Schema, Type};

use super::envelope::{self, Times};
use super::frame::Frame;
use super::nested::{self, Nested};
use super::scalar::{self, Dialect, check_ignored};
use super::scan::{self, Member, Piece, Shape};
use super::{key_bytes, links, token};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::{Chunk, set_text_word};
use crate::error::{Fault, quote};
use crate::names::Names;
use crate::text::names::{field_name, is_field_name};
use crate::text::types::TypeNames;

/// Finds the fields of one event type by their keys.
#[derive(Clone)]
struct Keys {
    by_name: Names,
    /// For each field, the number of the last object that gave it.
    last_object: Vec<u64>,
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
            last_object: vec![0; count],
            unwarned: (0..count).collect(),
            has_nested: schema.fields.iter().any(nested::is_nested),
        }
    }

    /// A key that no field could be named for fills the field with the nearest name.
    #[inline(never)]
    fn find_odd(&mut self, key: &[u8], schema: &Schema, warnings: &mut Vec<String>) -> Option<usize> {
        let is_near = |&field: &usize| schema.fields[field].name.as_bytes().eq_ignore_ascii_case(key);
        if let Some(index) = self.unwarned.iter().position(is_near) {
            let field = quote(&schema.fields[self.unwarned.swap_remove(index)].name);
            warnings.push(format!("the key {} is ignored: the field {field} differs in letter case", quote(key)));
        }
        let key = str::from_utf8(key).ok().filter(|key| !is_field_name(key))?;
        self.by_name.find(field_name(key).as_bytes())
    }
}

#[derive(Clone)]
pub(crate) struct Objects {
    catalog: Arc<Catalog>,
    /// The type of an object with no `@type`, or why there is none.
    default_type: Result<usize, String>,
    /// The key that names the type, unless `--type` does.
    type_key: Option<String>,
    type_names: TypeNames,
    /// The type of every object, if they are reference data.
    reference: Option<usize>,
    /// Objects have their line in place of a time.
    is_untimed: bool,
    pub(super) times: Times,
    /// How objects with no `@time` are read.
    foreign: Dialect,
    /// By event type, made when the type is first met.
    keys: Vec<Option<Keys>>,
    members: Vec<Member>,
    /// Room for an event's `@id` and `@causes`, if those are wanted.
    links: Option<Vec<u8>>,
    count: u64,
    scratch: String,
    /// Held here while the chunk is lent out.
    warnings: Vec<String>,
}

impl Objects {
    pub fn new(catalog: &Arc<Catalog>, options: &ReadOptions, is_xml: bool, is_live: bool) -> Result<Self, Fault> {
        let chosen = catalog.chosen(options)?;
        Ok(Self {
            catalog: Arc::clone(catalog),
            default_type: chosen.map_or_else(|| catalog.only_candidate(), Ok),
            type_key: options.text.type_field.clone().filter(|_| chosen.is_none()),
            type_names: TypeNames::new(is_xml || options.text.type_field.is_some()),
            reference: options.reference,
            is_untimed: options.reference.is_some() || options.untimed_fields.is_some(),
            times: Times::new(options, !is_live),
            foreign: Dialect { is_foreign: true, is_xml, mark: options.text.decimal },
            keys: catalog.types().iter().map(|_| None).collect(),
            members: Vec::new(),
            links: catalog.reads_links().then(Vec::new),
            count: 0,
            scratch: String::new(),
            warnings: Vec::new(),
        })
    }

    /// Goes on with the same times, for other types.
    pub fn rebind(&mut self, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(), Fault> {
        *self = Self { times: self.times.clone(), ..Self::new(catalog, options, self.foreign.is_xml, true)? };
        Ok(())
    }

    /// `element` is the name that gives the type, unless `--type-field` does.
    #[inline(always)]
    pub fn add(&mut self, frame: Frame<'_>, element: Option<&str>, chunk: &mut Chunk) -> Result<(), String> {
        if !scan::members(frame.padded, frame.len, &mut self.members)? {
            return Ok(());
        }
        let added = match self.links {
            None => self.add_event(frame, element, chunk),
            Some(_) => self.add_linked(frame, element, chunk),
        };
        if !self.warnings.is_empty() {
            chunk.warnings.append(&mut self.warnings);
        }
        added
    }

    /// Whether the last fault may be mended by a look at the objects to come: see `observe` and `conclude`.
    pub fn is_in_doubt(&self) -> bool {
        self.times.wants_first || self.times.parser.is_in_doubt()
    }

    /// Takes in an object that lies ahead. `true` means that it has settled the doubt.
    pub fn observe(&mut self, frame: Frame<'_>) -> bool {
        scan::members(frame.padded, frame.len, &mut self.members) == Ok(true)
            && self.times.observe(&self.members, frame)
    }

    /// Ends the look ahead. `true` means that the object at hand can now be read.
    pub fn conclude(&mut self, is_logged: bool, warnings: &mut Vec<String>) -> bool {
        self.times.conclude(is_logged, warnings)
    }

    /// What to say at the end of an input in which no event was used.
    pub fn all_unused(&mut self) -> Option<String> {
        self.type_names.all_unused().filter(|_| self.count == 0)
    }

    #[inline(never)]
    fn add_linked(&mut self, frame: Frame<'_>, element: Option<&str>, chunk: &mut Chunk) -> Result<(), String> {
        let name = envelope::find(&self.members, frame.padded, self.type_key.as_deref().unwrap_or("@type"));
        let name = name.as_ref().and_then(|name| name.text(frame.padded, &mut self.scratch).ok());
        name.or(element).unwrap_or_default().clone_into(&mut chunk.unused_name);
        let mut links = self.links.take().unwrap_or_default();
        let added = links::read(&self.members, frame.padded, &mut links)
            .and_then(|()| chunk.add_linked(&links, |chunk| self.add_event(frame, element, chunk)));
        self.links = Some(links);
        added
    }

    #[inline(always)]
    fn add_event(&mut self, frame: Frame<'_>, element: Option<&str>, chunk: &mut Chunk) -> Result<(), String> {
        let padded = frame.padded;
        let marks @ [stated_type, stated_time] = envelope::marks(&self.members, padded, &mut self.scratch)?;
        let (time, dialect) = match stated_time {
            None if self.is_untimed && self.reference.is_none() => (frame.line as i64, self.foreign),
            _ if self.is_untimed => (frame.line as i64, Dialect::NATIVE),
            Some(at) => (self.times.stated(&self.members[at].value, padded, &mut self.warnings)?, Dialect::NATIVE),
            None => {
                (self.times.foreign(&self.members, frame, stated_type.is_some(), &mut self.warnings)?, self.foreign)
            }
        };
        let ty = match stated_type.map(|at| self.members[at].value.clone()) {
            Some(name) if self.type_key.is_none() => self.named_type(&name, padded)?,
            None if self.reference.is_some() => self.reference,
            None if element.is_none() && self.members.len() == 1 && self.is_time(&self.members[0], padded) => {
                chunk.add_clock(time);
                return Ok(());
            }
            _ => self.unstated_type(padded, element)?,
        };
        if let Some(table) = self.reference.filter(|&table| ty != Some(table)) {
            let table = quote(&self.catalog.schema(table).name);
            return Err(format!("`@type` is not {table}, which the file is to fill"));
        }
        let Some(ty) = ty else {
            self.members.iter().try_for_each(|member| check_ignored(&member.value, padded))?;
            chunk.add_unused(time);
            return Ok(());
        };
        let schema = self.catalog.schema(ty);
        let keys = self.keys[ty].get_or_insert_with(|| Keys::new(schema));
        self.count += 1;
        chunk.add(ty, time, |event| {
            for (index, Member { key, value }) in self.members.iter().enumerate() {
                if marks.contains(&Some(index)) {
                    continue;
                }
                let known = match key.shape {
                    Shape::Text => keys.by_name.find_token(token(key, padded)),
                    _ => keys.by_name.find(key_bytes(key, padded, &mut self.scratch)?),
                };
                let field = match known {
                    None => keys.find_odd(key_bytes(key, padded, &mut self.scratch)?, schema, &mut self.warnings),
                    known => known,
                };
                let Some(field) = field else {
                    check_ignored(value, padded)?;
                    continue;
                };
                if std::mem::replace(&mut keys.last_object[field], self.count) == self.count {
                    return Err(format!("the key {} comes twice", quote(&schema.fields[field].name)));
                }
                if keys.has_nested || set_plain(event, field, schema.fields[field].ty, value, padded).is_none() {
                    let reader = Nested { catalog: &self.catalog, padded, dialect };
                    set_unusual(reader, event, (schema, field), value, &mut self.scratch)?;
                }
            }
            Ok(())
        })
    }

    fn is_time(&self, member: &Member, padded: &[u8]) -> bool {
        let key = &padded[member.key.range.clone()];
        key == b"@time" || self.times.keys().any(|time| time.as_bytes() == key)
    }

    #[inline(always)]
    fn named_type(&mut self, name: &Piece, padded: &[u8]) -> Result<Option<usize>, String> {
        if name.shape == Shape::Text
            && let Some(ty) = self.catalog.find_used_token(token(name, padded))
        {
            return Ok(Some(ty));
        }
        if !name.is_text() && (self.type_key.is_none() || name.shape == Shape::Nested) {
            let key = quote(self.type_key.as_deref().unwrap_or("@type"));
            return Err(format!("{key} must be a string, not {}", quote(&padded[name.range.clone()])));
        }
        Ok(self.type_names.find_used(key_bytes(name, padded, &mut self.scratch)?, &self.catalog, &mut self.warnings))
    }

    fn unstated_type(&mut self, padded: &[u8], element: Option<&str>) -> Result<Option<usize>, String> {
        if let Some(key) = &self.type_key {
            let name = envelope::find(&self.members, padded, key);
            let name = name.ok_or_else(|| format!("the line has no {}, which names the type", quote(key)))?;
            return self.named_type(&name, padded);
        }
        if let Some(name) = element {
            return Ok(self.type_names.find_used(name.as_bytes(), &self.catalog, &mut self.warnings));
        }
        let no_type = |why| format!("the line has no `@type`, and {why}, or its key with --type-field");
        let ty = *self.default_type.as_ref().map_err(no_type)?;
        Ok(self.catalog.types()[ty].is_used.then_some(ty))
    }
}

#[inline(always)]
fn set_plain(event: &mut RecordWriter<'_>, field: usize, ty: Type, value: &Piece, padded: &[u8]) -> Option<()> {
    let token = token(value, padded);
    match (ty, value.shape) {
        (Type::Long, Shape::Bare | Shape::Text) => event.set_long(field, token.plain_long()?),
        (Type::Int, Shape::Bare | Shape::Text) => event.set_int(field, token.plain_long()?.try_into().ok()?),
        (Type::Double, Shape::Bare) => event.set_double(field, token.plain_double()?),
        (Type::Text, Shape::Text) => set_text_word(event, field, token.plain_text_word()?),
        _ => return None,
    }
    Some(())
}

#[inline(never)]
fn set_unusual(
    reader: Nested<'_>,
    event: &mut RecordWriter<'_>,
    (schema, field): (&Schema, usize),
    value: &Piece,
    scratch: &mut String,
) -> Result<(), String> {
    let declared = &schema.fields[field];
    if declared.name.contains('.') && !value.is_null(reader.padded) {
        nested::owners(schema, field).into_iter().for_each(|owner| event.set_event(owner));
    }
    let set = if nested::is_nested(declared) {
        reader.set(event, schema, field, value)
    } else {
        scalar::read(declared.ty, value, reader.padded, reader.dialect, scratch).and_then(|it| it.set(event, field))
    };
    set.map_err(|cause| format!("field {}: {cause}", quote(&declared.name)))
}
