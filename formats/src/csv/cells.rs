//! Cells into fields. Plain spellings are read where they lie, and all others out of line.

use followby_kernel::{RecordWriter, Schema, Type};

use super::bind::{Binding, Bindings};
use super::split::Record;
use crate::catalog::Catalog;
use crate::chunk::set_text_word;
use crate::error::{Fault, quote};
use crate::jsonl::nested;
use crate::number::{self, NO_MARK};
use crate::text::numbers::{Doubt, Numbers, Spelled, Trouble, is_null_word, refuse_rounded};

/// As programs write them, and spreadsheets in English, German, French, Spanish, Italian and Dutch.
const TRUE_WORDS: [&str; 10] = ["true", "1", "yes", "t", "y", "wahr", "vrai", "verdadero", "vero", "waar"];
const FALSE_WORDS: [&str; 9] = ["false", "0", "no", "f", "n", "falsch", "faux", "falso", "onwaar"];

/// What a column's cells have shown so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Habit {
    currency: Option<char>,
    has_null_words: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Cells {
    pub numbers: Numbers,
    habits: Vec<Habit>,
    /// The last fault was only a doubt, over a number in this column.
    pub doubt: Option<(Doubt, usize)>,
    /// Held here while the chunk is lent out.
    pub warnings: Vec<String>,
}

impl Cells {
    pub fn new(numbers: Numbers, width: usize) -> Self {
        Self { numbers, habits: vec![Habit::default(); width], doubt: None, warnings: Vec::new() }
    }

    /// All that the cells so far have taught it.
    pub fn lessons(&self) -> impl PartialEq + use<> {
        (self.numbers.mark, self.habits.clone())
    }

    #[inline(always)]
    pub fn mark(&self) -> u8 {
        self.numbers.mark.map_or(NO_MARK, |mark| mark as u8)
    }

    #[inline(always)]
    pub fn fill(
        &mut self,
        event: &mut RecordWriter<'_>,
        (catalog, ty): (&Catalog, usize),
        bindings: &Bindings,
        record: Record<'_>,
    ) -> Result<(), Fault> {
        for &binding in &bindings.plain {
            if set_plain(event, binding, record, self.mark()).is_none() {
                self.set_unusual(event, catalog.schema(ty), binding, record)?;
            }
        }
        if bindings.nested.is_empty() && bindings.owners.is_empty() {
            return Ok(());
        }
        set_nested(event, (catalog, catalog.schema(ty)), bindings, record)
    }

    #[inline(never)]
    fn set_unusual(
        &mut self,
        event: &mut RecordWriter<'_>,
        schema: &Schema,
        binding: Binding,
        record: Record<'_>,
    ) -> Result<(), Fault> {
        let name = &schema.fields[binding.field].name;
        self.set(event, name, binding, record).map_err(|trouble| match trouble {
            Trouble::Bad(cause) => blame(record, name, &cause),
            Trouble::Doubt(doubt) => {
                self.doubt = Some((doubt, binding.column));
                blame(record, name, "the decimal mark is not known; give --decimal")
            }
        })
    }

    fn set(
        &mut self,
        event: &mut RecordWriter<'_>,
        name: &str,
        Binding { column, field, ty }: Binding,
        record: Record<'_>,
    ) -> Result<(), Trouble> {
        let text = record.text(column)?;
        let text = if ty == Type::Text { text } else { text.trim() };
        let is_any = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        let describe = |misfit: number::Misfit| misfit.describe(text.as_bytes(), ty);
        match ty {
            _ if text.is_empty() => {}
            Type::Text => event.set_text(field, text).map_err(|error| error.to_string())?,
            _ if is_null_word(text) || (ty != Type::Double && is_any(&["nan"])) => {
                if !std::mem::replace(&mut self.habits[column].has_null_words, true) {
                    let (line, name, word) = (record.line, quote(name), quote(text));
                    self.warnings.push(format!("line {line}: field {name}: {word} is read as null, here and after"));
                }
            }
            Type::Long => event.set_long(field, number::long(&self.number(text, column, true)?).map_err(describe)?),
            Type::Int => event.set_int(field, number::int(&self.number(text, column, true)?).map_err(describe)?),
            Type::Double => {
                event.set_double(field, number::double(&self.number(text, column, false)?).map_err(describe)?)
            }
            Type::Bool if is_any(&TRUE_WORDS) => event.set_bool(field, true),
            Type::Bool if is_any(&FALSE_WORDS) => event.set_bool(field, false),
            Type::Bool => return Err(format!("{} is not true, false, 1 or 0", quote(text)).into()),
            _ => return Err(format!("{} cannot hold the type {ty}", super::NAME).into()),
        }
        Ok(())
    }

    /// The number as programs spell it.
    fn number<'t>(
        &mut self,
        text: &'t str,
        column: usize,
        is_whole: bool,
    ) -> Result<std::borrow::Cow<'t, str>, Trouble> {
        let spelled = Spelled::new(text);
        let plain = self.numbers.plain(text, &spelled, is_whole)?;
        if let Some(own) = spelled.currency {
            let first = *self.habits[column].currency.get_or_insert(own);
            if own != first {
                return Err(format!("{} is in another currency than the {first} above it", quote(text)).into());
            }
        }
        if is_whole {
            refuse_rounded(&plain)?;
        }
        Ok(plain)
    }
}

fn blame(record: Record<'_>, field: &str, cause: &str) -> Fault {
    Fault::line(record.line, format!("field {}: {cause}", quote(field))).skippable()
}

#[inline(always)]
fn set_plain(event: &mut RecordWriter<'_>, binding: Binding, record: Record<'_>, mark: u8) -> Option<()> {
    let (token, field) = (record.token(binding.column), binding.field);
    match binding.ty {
        Type::Long => event.set_long(field, token.plain_long()?),
        Type::Int => event.set_int(field, token.plain_long()?.try_into().ok()?),
        Type::Double => event.set_double(field, token.plain_double_with(mark)?),
        Type::Text => set_text_word(event, field, token.plain_text_word().filter(|&word| word as u8 != b'=')?),
        _ => return None,
    }
    Some(())
}

#[inline(never)]
fn set_nested(
    event: &mut RecordWriter<'_>,
    (catalog, schema): (&Catalog, &Schema),
    bindings: &Bindings,
    record: Record<'_>,
) -> Result<(), Fault> {
    let is_filled = |column: usize| !record.trimmed(column).is_empty();
    bindings.owners.iter().filter(|(column, _)| is_filled(*column)).for_each(|&(_, owner)| event.set_event(owner));
    for &Binding { column, field, .. } in bindings.nested.iter().filter(|binding| is_filled(binding.column)) {
        let set = record.text(column).and_then(|json| nested::set_from_text(catalog, event, (schema, field), json));
        set.map_err(|cause| blame(record, &schema.fields[field].name, &cause))?;
    }
    Ok(())
}
