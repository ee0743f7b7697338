//! Writes events as JSON Lines. A null field is left out.

use std::io::{self, Write};

use followby_kernel::{Id, Schema};

use super::{EventWriter, own_fields};
use crate::catalog::Catalog;
use crate::links::Ids;
use crate::record::Record;
use crate::rows::{write_long, write_text};

const BUFFER_LEN: usize = 64 << 10;

/// The parts of a type's lines that never change.
struct Template {
    /// Up to the time's digits.
    opening: Vec<u8>,
    schema: Schema,
    /// Each declared field's position, and its comma, key and colon.
    keys: Vec<(usize, Vec<u8>)>,
}

pub(super) struct JsonEvents<W> {
    out: W,
    templates: Vec<Template>,
    other_type: Option<usize>,
    buffer: Vec<u8>,
}

impl<W: Write> JsonEvents<W> {
    pub fn new(catalog: &Catalog, out: W) -> Self {
        let templates = catalog.types().iter().map(|ty| Template {
            opening: around(b"{\"@type\":", &ty.schema.name, b",\"@time\":"),
            schema: ty.schema.clone(),
            keys: own_fields(&ty.schema).map(|(at, field)| (at, around(b",", &field.name, b":"))).collect(),
        });
        Self { out, templates: templates.collect(), other_type: catalog.other_type(), buffer: Vec::new() }
    }

    fn end_line(&mut self) -> io::Result<()> {
        self.buffer.extend_from_slice(b"}\n");
        if self.buffer.len() >= BUFFER_LEN { self.flush() } else { Ok(()) }
    }
}

impl<W: Write> EventWriter for JsonEvents<W> {
    fn event(&mut self, ty: usize, record: Record<'_>, links: &[u8]) -> io::Result<()> {
        let Template { opening, schema, keys } = &self.templates[ty];
        let fields = &schema.fields;
        if self.other_type == Some(ty) {
            self.buffer.extend(around(b"{\"@type\":", record.type_name(schema), b",\"@time\":"));
        } else {
            self.buffer.extend_from_slice(opening);
        }
        write_long(&mut self.buffer, record.time());
        let (id, causes) = Ids::split(links);
        if let Some(id) = id {
            self.buffer.extend_from_slice(b",\"@id\":");
            write_id(&mut self.buffer, id);
        }
        if causes.clone().next().is_some() {
            self.buffer.extend_from_slice(b",\"@causes\":");
            write_ids(&mut self.buffer, causes);
        }
        for (field, key) in keys.iter().filter(|(field, _)| !record.is_null(fields, *field)) {
            self.buffer.extend_from_slice(key);
            record.write_json(&mut self.buffer, fields, *field);
        }
        self.end_line()
    }

    fn clock(&mut self, time: i64) -> io::Result<()> {
        self.buffer.extend_from_slice(b"{\"@time\":");
        write_long(&mut self.buffer, time);
        self.end_line()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        self.out.flush()
    }

    fn finish(mut self: Box<Self>) -> io::Result<Vec<String>> {
        self.flush().map(|()| Vec::new())
    }
}

fn around(before: &[u8], name: &str, after: &[u8]) -> Vec<u8> {
    let mut out = before.to_vec();
    write_text(&mut out, name);
    out.extend_from_slice(after);
    out
}

fn write_id(out: &mut Vec<u8>, id: Id<'_>) {
    match id {
        Id::Number(number) => write_long(out, number),
        text => write_text(out, &text.to_string()),
    }
}

pub(super) fn write_ids(out: &mut Vec<u8>, ids: Ids<'_>) {
    out.push(b'[');
    for (index, id) in ids.enumerate() {
        out.extend((index > 0).then_some(b','));
        write_id(out, id);
    }
    out.push(b']');
}
