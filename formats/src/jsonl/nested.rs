//! JSON values into fields that hold nested events, arrays, maps and objects.

use followby_kernel::{Contents, Field, RecordWriter, Schema, Type, ValueWriter};

use super::scalar::{self, Dialect, XML_TEXT};
use super::scan::{self, Piece, Shape};
use crate::catalog::Catalog;
use crate::error::quote;
use crate::source::PADDING;
use crate::text::names::field_name;

const DEPTH_MAX: usize = 100;

/// Whether the field holds more than one plain value.
pub(crate) fn is_nested(field: &Field) -> bool {
    field.ty == Type::Object || field.contents != Contents::Value
}

/// The fields of the nested events that this field belongs to. An event is there if any of its fields is.
pub(crate) fn owners(schema: &Schema, field: usize) -> Vec<usize> {
    (0..field).filter(|&owner| field < owner + schema.fields[owner].width()).collect()
}

/// Sets a field from the JSON in a cell of a table.
pub(crate) fn set_from_text(
    catalog: &Catalog,
    event: &mut RecordWriter<'_>,
    (schema, field): (&Schema, usize),
    json: &str,
) -> Result<(), String> {
    let padded = [b"[", json.as_bytes(), b"]", &[0; PADDING]].concat();
    let whole = Piece { shape: Shape::Nested, range: 0..json.len() + 2 };
    match scan::elements(&padded, &whole).as_deref() {
        Some([value]) => Nested { catalog, padded: &padded, dialect: Dialect::NATIVE }.set(event, schema, field, value),
        _ => Err(format!("{} is not one JSON value", quote(json))),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Nested<'a> {
    pub catalog: &'a Catalog,
    pub padded: &'a [u8],
    pub dialect: Dialect,
}

fn within(name: &str) -> impl Fn(String) -> String {
    move |cause| format!("in {}: {cause}", quote(name))
}

impl Nested<'_> {
    fn misfit(self, value: &Piece, wanted: &str) -> String {
        scalar::misfit(value, self.padded, wanted)
    }

    /// An object's members, sorted by key, so that equal maps have equal bytes.
    fn members(self, value: &Piece, wanted: &str) -> Result<Vec<(String, Piece)>, String> {
        if self.dialect.is_xml && value.is_text() {
            return Ok(vec![(XML_TEXT.to_owned(), value.clone())]);
        }
        let members = scan::inner_members(self.padded, value).ok_or_else(|| self.misfit(value, wanted))?;
        let named = |scan::Member { key, value }| Ok((key.text(self.padded, &mut String::new())?.to_owned(), value));
        let mut members = members.into_iter().map(named).collect::<Result<Vec<_>, String>>()?;
        members.sort_by(|a, b| a.0.cmp(&b.0));
        match members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(format!("the key {} comes twice", quote(&pair[0].0))),
            None => Ok(members),
        }
    }

    fn schema(&self, name: &str) -> Result<&Schema, String> {
        self.catalog.named(name).ok_or_else(|| format!("the event type {} is unknown", quote(name)))
    }

    pub fn set(self, event: &mut RecordWriter<'_>, schema: &Schema, field: usize, value: &Piece) -> Result<(), String> {
        let declared = &schema.fields[field];
        match &declared.contents {
            _ if value.is_null(self.padded) => Ok(()),
            Contents::Event { event_type, .. } => {
                event.set_event(field);
                let members = self.members(value, event_type)?;
                self.schema(event_type)?.declared().try_for_each(|(at, inner)| match find(&members, &inner.name) {
                    Some(value) => self.set(event, schema, field + 1 + at, value).map_err(within(&inner.name)),
                    None => Ok(()),
                })
            }
            _ if declared.ty == Type::Object => {
                event.set_object(field, |out| self.field(out, declared, value, 0)).map_err(|error| error.to_string())?
            }
            _ => scalar::read(declared.ty, value, self.padded, self.dialect, &mut String::new())?.set(event, field),
        }
    }

    fn field(self, out: ValueWriter<'_>, field: &Field, value: &Piece, depth: usize) -> Result<(), String> {
        match &field.contents {
            _ if value.is_null(self.padded) => Ok(()),
            Contents::Event { event_type, .. } => self.event(out, event_type, value, depth),
            Contents::Events { event_type } => {
                let is_field = |key: &str| self.catalog.named(event_type).is_some_and(|it| it.field(key).is_some());
                let value = &self.unwrapped(value, is_field);
                self.array(out, value, &field.type_name(), |out, value| self.event(out, event_type, value, depth + 1))
            }
            &Contents::Array(ty) => {
                let value = &self.unwrapped(value, |_| false);
                self.array(out, value, &field.type_name(), |out, value| self.plain(out, ty, value, depth + 1))
            }
            Contents::Map => self.map(out, value, depth),
            _ => self.plain(out, field.ty, value, depth),
        }
    }

    fn event(self, out: ValueWriter<'_>, event_type: &str, value: &Piece, depth: usize) -> Result<(), String> {
        if value.is_null(self.padded) {
            return Ok(());
        }
        let (members, schema) = (self.members(value, event_type)?, self.schema(event_type)?);
        out.map(|map| {
            schema.declared().try_for_each(|(_, field)| match (map.entry(&field.name), find(&members, &field.name)) {
                (out, Some(value)) => self.field(out, field, value, depth + 1).map_err(within(&field.name)),
                _ => Ok(()),
            })
        })
    }

    /// XML often wraps a list: `<tags><tag/><tag/></tags>`. An only child that is a field is no such list.
    fn unwrapped(self, value: &Piece, is_field: impl Fn(&str) -> bool) -> Piece {
        match self.dialect.is_xml.then(|| self.members(value, "")) {
            Some(Ok(members)) if members.len() == 1 && !value.is_text() && !is_field(&members[0].0) => {
                members[0].1.clone()
            }
            _ => value.clone(),
        }
    }

    fn array(
        self,
        out: ValueWriter<'_>,
        value: &Piece,
        wanted: &str,
        write: impl Fn(ValueWriter<'_>, &Piece) -> Result<(), String>,
    ) -> Result<(), String> {
        let elements = scan::elements(self.padded, value).or_else(|| self.dialect.is_xml.then(|| vec![value.clone()]));
        let elements = elements.ok_or_else(|| self.misfit(value, wanted))?;
        out.array(|array| elements.iter().try_for_each(|element| write(array.push(), element)))
    }

    fn map(self, out: ValueWriter<'_>, value: &Piece, depth: usize) -> Result<(), String> {
        let members = self.members(value, "Map")?;
        out.map(|map| {
            members.iter().try_for_each(|(key, value)| self.plain(map.entry(key), Type::Object, value, depth + 1))
        })
    }

    fn plain(self, out: ValueWriter<'_>, ty: Type, value: &Piece, depth: usize) -> Result<(), String> {
        if (ty, value.shape) == (Type::Object, Shape::Nested) {
            return match self.padded[value.range.start] {
                _ if depth >= DEPTH_MAX => Err(format!("it nests deeper than the limit of {DEPTH_MAX}")),
                b'{' => self.map(out, value, depth),
                _ => self.array(out, value, "object", |out, value| self.plain(out, ty, value, depth + 1)),
            };
        }
        scalar::read(ty, value, self.padded, self.dialect, &mut String::new()).map(|plain| plain.write(out))
    }
}

fn find<'m>(members: &'m [(String, Piece)], key: &str) -> Option<&'m Piece> {
    let exact = members.binary_search_by(|(known, _)| known.as_str().cmp(key)).ok();
    let renamed = || members.iter().position(|(known, _)| known.contains('.') && field_name(known) == key);
    exact.or_else(renamed).map(|at| &members[at].1)
}
