//! The event types that fit a CSV file. The time, its date and the type are not among their fields.

use foldhash::HashMap;
use followby_kernel::{Schema, Type};

use super::asides::{self, Aside};
use super::header::{Header, Roles};
use super::layout::Layout;
use super::split::{Record, Splitter};
use crate::error::{Fault, quote};
use crate::format::Probe;
use crate::text::DecimalMark::{self, Comma, Point};
use crate::text::charset::lenient;
use crate::text::kinds::Kinds;
use crate::text::names::field_name;
use crate::text::numbers::{Evidence, Spelled, is_null_word};
use crate::text::types::{TYPES_MAX, too_many_types};

const MARKS: [DecimalMark; 2] = [Point, Comma];

#[derive(Clone, Copy, Debug, Default)]
struct Column {
    /// What it has held, if the decimal mark is each of `MARKS`.
    kinds: [Kinds; 2],
    /// A number in it can have only that mark.
    says: [bool; 2],
    /// A number in it can have either.
    is_doubtful: bool,
    currency: Option<char>,
}

impl Column {
    #[inline]
    fn add(&mut self, record: Record<'_>, column: usize) {
        if self.kinds.iter().all(|kinds| kinds.has(Kinds::TEXT)) {
            return;
        }
        match Kinds::of_plain(record.token(column)) {
            Some(Kinds::FRACTION) if self.says[0] => self.kinds[0] |= Kinds::FRACTION,
            Some(kind) if kind != Kinds::FRACTION => self.kinds.iter_mut().for_each(|kinds| *kinds |= kind),
            _ => match record.text(column) {
                Ok(text) => self.add_text(text.trim()),
                Err(_) => self.add_text(lenient(record.trimmed(column)).trim()),
            },
        }
    }

    fn add_text(&mut self, text: &str) {
        let spelled = Spelled::new(text);
        let evidence = spelled.evidence();
        let is_other_currency = spelled.currency.is_some_and(|own| *self.currency.get_or_insert(own) != own);
        self.is_doubtful |= matches!(evidence, Evidence::Either(_));
        for (index, mark) in MARKS.into_iter().enumerate() {
            self.says[index] |= evidence == Evidence::Says(mark);
            self.kinds[index] |= match spelled.plain(mark) {
                _ if text.is_empty() => Kinds::NONE,
                _ if is_other_currency => Kinds::TEXT,
                Some(plain) => Kinds::of_text(&plain),
                None if is_null_word(text) => Kinds::NULL_WORD,
                None if evidence == Evidence::NotANumber => Kinds::of_text(text),
                None => Kinds::TEXT,
            };
        }
    }

    /// With no mark known, a doubtful column is a `double`, which holds both readings: the decoder then chooses or asks.
    fn ty(&self, mark: Option<DecimalMark>) -> Type {
        let [point, comma] = self.kinds.map(Kinds::ty);
        match mark {
            None if self.is_doubtful && point != Type::Text => Type::Double,
            Some(Comma) => comma,
            _ => point,
        }
    }
}

struct Tally {
    header: Header,
    roles: Roles,
    /// The columns of each type, in the order in which they came.
    types: Vec<(String, Vec<Column>)>,
    by_name: HashMap<Box<[u8]>, usize>,
    /// A row that starts with `Total`, which counts only if another follows.
    held: Option<Vec<String>>,
}

impl Tally {
    /// Rows of the wrong width are the decoder's to report.
    fn add(&mut self, record: Record<'_>, is_first: bool) -> Result<(), Fault> {
        if self.header.check_width(record).is_err() {
            return Ok(());
        }
        let starts_with_digit = |column| record.trimmed(column).first().is_some_and(u8::is_ascii_digit);
        if !self.roles.time.is_some_and(starts_with_digit)
            && Aside::of(record, &self.header, self.roles, is_first).is_some()
        {
            return Ok(());
        }
        let ty = match self.roles.event_type.map(|column| record.trimmed(column)) {
            None => 0,
            Some([]) => return Ok(()),
            Some(name) => match self.by_name.get(name) {
                Some(&ty) => ty,
                None if self.types.len() == TYPES_MAX => return Err(too_many_types(&quote(name))),
                None => {
                    self.types
                        .push((field_name(lenient(name).trim()), vec![Column::default(); self.header.names.len()]));
                    *self.by_name.entry(name.into()).or_insert(self.types.len() - 1)
                }
            },
        };
        let columns = &mut self.types[ty].1;
        if let Some(held) = self.held.take() {
            columns.iter_mut().zip(&held).for_each(|(column, text)| column.add_text(text));
        }
        if !is_first
            && self.roles.event_type.is_none()
            && asides::starts_with_total(record.token(0).first_word())
            && asides::is_total(record)
        {
            self.held = Some((0..record.len()).map(|column| lenient(record.trimmed(column)).into_owned()).collect());
            return Ok(());
        }
        for (index, column) in columns.iter_mut().enumerate().filter(|&(index, _)| !self.roles.has(index)) {
            column.add(record, index);
        }
        Ok(())
    }

    /// The mark that makes numbers of the most columns.
    fn mark(&self, separator: u8) -> Option<DecimalMark> {
        let votes = [0, 1].map(|index| {
            let columns = self.types.iter().flat_map(|(_, columns)| columns);
            columns.filter(|column| column.says[index] && column.kinds[index].ty() != Type::Text).count()
        });
        match votes {
            [0, 0] => None,
            [point, comma] if comma > point || (comma == point && separator == b';') => Some(Comma),
            _ => Some(Point),
        }
    }
}

pub(crate) fn schemas(probe: &mut Probe, layout: &Layout, sample_len: u64) -> Result<Vec<Schema>, Fault> {
    let header = super::header(probe, layout)?;
    let mut roles = header.roles(&probe.options, None)?;
    let left_out = roles;
    let mut types = Vec::new();
    if probe.options.event_type.is_some() || roles.event_type.is_none() {
        roles.event_type = None;
        types.push((probe.type_name().to_owned(), vec![Column::default(); header.names.len()]));
    }
    let mut tally = Tally { header, roles, types, by_name: HashMap::default(), held: None };
    let (mut splitter, mut is_first) = (Splitter::new(layout.separator), true);
    probe.source.sample(|window| {
        while window.offset < sample_len {
            match splitter.next(window) {
                Ok(Some(record)) => tally.add(record, std::mem::take(&mut is_first))?,
                Ok(None) => return Ok(false),
                Err(_) => {}
            }
        }
        Ok(true)
    })?;
    let mark = probe.options.text.decimal.or(tally.mark(layout.separator));
    let Tally { header, types, .. } = tally;
    // A column that a type never fills belongs to another type, or is only a separator at the end of each row.
    let is_named =
        |index: usize| roles.event_type.is_none() && header.first_row.is_none() && !header.names[index].is_empty();
    let schema = |(name, columns): (String, Vec<Column>)| {
        let is_field =
            |&index: &usize| !left_out.has(index) && (is_named(index) || columns[index].kinds[0] != Kinds::NONE);
        let fields = (0..columns.len()).filter(is_field);
        Schema::new(name, fields.map(|index| (header.field_names[index].clone(), columns[index].ty(mark))))
    };
    Ok(types.into_iter().map(schema).collect())
}
