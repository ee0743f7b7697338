//! Recognises the text formats.

use std::sync::Arc;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use followby_kernel::Schema;

use super::{FORMATS, SIGNATURE_LEN};
use crate::catalog::Catalog;
use crate::csv::layout::Layout;
use crate::csv::split::Splitter;
use crate::csv::{self, Csv};
use crate::error::{Fault, Position};
use crate::format::{Format, Probe};
use crate::jsonl::frame::Framing;
use crate::jsonl::{self, JsonLines};
use crate::lobster::{self, Lobster};
use crate::reader::Decoder;
use crate::text::Encoding;
use crate::text::charset::UTF8_MARK;
use crate::text::start::{self, Start};
use crate::xml::{self, XmlFile};

/// The source has taken off any compression. This takes off UTF-16, so that all after it see plain bytes.
pub(super) fn unwrap(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    let encoding = match probe.peek(SIGNATURE_LEN)?[..] {
        [0xFF, 0xFE, 0, 0, ..] => None,
        [0xFF, 0xFE, ..] | [9..=126, 0, 9..=126, 0, 9..=126, 0, 9..=126, 0] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 9..=126, 0, 9..=126, 0, 9..=126, 0, 9..=126] => Some(UTF_16BE),
        _ => None,
    };
    if let Some(encoding) = encoding {
        transcode(probe, encoding);
    }
    probe.is_plain_file &= probe.source.is_plain();
    Ok(None)
}

fn transcode(probe: &mut Probe, encoding: &'static encoding_rs::Encoding) {
    if encoding != UTF_8 {
        probe.source.transcode(encoding);
        probe.is_plain_file = false;
    }
    probe.options.text.encoding = Some(Encoding(UTF_8));
}

/// A byte-order mark overrules the option, and that an XML declaration.
fn settle_encoding(probe: &mut Probe) -> Result<(), Fault> {
    let head = probe.peek(SIGNATURE_LEN)?;
    if head.starts_with(UTF8_MARK) {
        probe.source.scan(|window| window.advance(UTF8_MARK.len(), 0));
        transcode(probe, UTF_8);
    } else if let Some(Encoding(stated)) = probe.options.text.encoding {
        transcode(probe, stated);
    } else if head.starts_with(b"<?xml") {
        let declared = probe.source.scan_until(|window| {
            Ok(memchr::memchr(b'>', window.bytes()).map(|end| xml::declared_encoding(&window.bytes()[..=end])))
        })?;
        // A declaration of UTF-16 that can be read as ASCII is left over from an earlier form.
        transcode(probe, declared.flatten().filter(|it| it.is_ascii_compatible()).unwrap_or(UTF_8));
    }
    Ok(())
}

pub(super) fn recognise(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    settle_encoding(probe)?;
    if probe.options.reference.is_some() {
        return Ok(Some(Box::new(TableRows)));
    }
    let fields = probe.options.untimed_fields.clone().unwrap_or_default();
    start::find(probe, &Vec::from_iter(fields.iter().map(String::as_str)))?
        .map(|start| format(start, probe))
        .transpose()
}

fn format(start: Start, probe: &mut Probe) -> Result<Box<dyn Format>, Fault> {
    match start {
        Start::Json(framing) => Ok(Box::new(JsonLinesFile(framing))),
        Start::Xml => Ok(Box::new(XmlFile)),
        Start::Table(layout) => {
            let is_lobster = probe.source.scan(|window| {
                let mut splitter = Splitter::new(layout.separator);
                let first = splitter.next(&mut { *window }).ok().flatten();
                first.is_some_and(if layout.has_header { lobster::is_header } else { lobster::is_message })
            });
            let is_lobster = is_lobster && probe.options.text.columns.is_empty();
            Ok(Box::new(Delimited { layout, is_lobster }))
        }
        Start::Binary(offset) => {
            Err(Fault::at(Position::Byte(offset), format!("this is binary data in no known format; {FORMATS}")))
        }
    }
}

/// Text that is to fill a table. Its header is known by the table's fields, so it is looked at only with the catalog.
struct TableRows;

impl Format for TableRows {
    fn name(&self) -> &'static str {
        "text"
    }

    fn holds_tables(&self) -> bool {
        true
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        let fields = probe.options.reference.iter().flat_map(|&ty| &catalog.schema(ty).fields);
        let fields: Vec<&str> = fields.map(|field| field.name.as_str()).collect();
        match start::find(probe, &fields)?.unwrap_or(Start::Json(Framing::Lines)) {
            Start::Table(layout) => Ok(Box::new(Csv::new(probe, &Layout { has_header: true, ..layout }, catalog)?)),
            Start::Xml => Err(Fault::whole("this is XML, but a table's rows are CSV or JSON Lines")),
            other => format(other, probe)?.decoder(probe, catalog),
        }
    }
}

struct JsonLinesFile(Framing);

impl Format for JsonLinesFile {
    fn name(&self) -> &'static str {
        jsonl::NAME
    }

    fn schemas(&mut self, probe: &mut Probe, sample_len: u64) -> Result<Vec<Schema>, Fault> {
        jsonl::infer::schemas(probe, self.0, sample_len)
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        Ok(Box::new(JsonLines::new(probe, self.0, catalog)?))
    }
}

/// CSV or LOBSTER, at its header or first row.
struct Delimited {
    layout: Layout,
    is_lobster: bool,
}

impl Format for Delimited {
    fn name(&self) -> &'static str {
        if self.is_lobster { lobster::NAME } else { csv::NAME }
    }

    fn offered(&self) -> Vec<Schema> {
        if self.is_lobster { lobster::schemas() } else { Vec::new() }
    }

    fn schemas(&mut self, probe: &mut Probe, sample_len: u64) -> Result<Vec<Schema>, Fault> {
        if self.is_lobster { Ok(self.offered()) } else { csv::schemas(probe, &self.layout, sample_len) }
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        let chosen = catalog.chosen(&probe.options)?;
        // With a header, a LOBSTER file is also plain CSV, and is read as that by rules that have a type of their own.
        let mut used = self.offered().into_iter().filter_map(|schema| catalog.find_used(schema.name.as_bytes()));
        let wants_orders = used.any(|ty| chosen.is_none_or(|chosen| chosen == ty));
        self.is_lobster &= wants_orders || !self.layout.has_header;
        if !self.is_lobster {
            return Ok(Box::new(Csv::new(probe, &self.layout, catalog)?));
        }
        let Probe { source, path, options, warnings, .. } = probe;
        let mut splitter = Splitter::new(self.layout.separator);
        if self.layout.has_header {
            source.scan(|window| splitter.next(window).map(drop))?;
        }
        warnings.extend(self.layout.warning());
        Ok(Box::new(Lobster::new(splitter, path.as_deref(), catalog, options, warnings)?))
    }
}
