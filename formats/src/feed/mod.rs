//! What the market feeds share: their types as the rules declare them, messages of a fixed layout, and order books.

pub(crate) mod book;
pub(crate) mod wire;

use followby_kernel::{Contents, Schema};

use crate::catalog::Catalog;
use crate::error::{Fault, list, quote};

/// One of a feed's types, as the rules declare it: any of the fields, in any order.
#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub ty: usize,
    pub fields: Vec<DeclaredField>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DeclaredField {
    /// In the rules' schema.
    pub position: usize,
    /// In the feed's schema.
    pub index: usize,
    pub is_read: bool,
}

impl Declared {
    /// `None` if no rule reads the type.
    pub fn find(catalog: &Catalog, feed: &str, offered: &Schema) -> Result<Option<Self>, Fault> {
        let Some(ty) = catalog.find_used(offered.name.as_bytes()) else { return Ok(None) };
        let fields = catalog.schema(ty).fields.iter().enumerate().map(|(position, field)| {
            let declared = || format!("the rules declare {} in `{}`", quote(&field.name), offered.name);
            let Some(index) = offered.field(&field.name) else {
                let names = list(offered.fields.iter().map(|field| &field.name));
                return Err(Fault::usage(format!("{}, but {feed} supplies only {names}", declared())));
            };
            let supplied = offered.fields[index].ty;
            if field.ty != supplied || field.contents != Contents::Value {
                let (declared, ty) = (declared(), field.type_name());
                return Err(Fault::usage(format!("{declared} as {ty}, but {feed} supplies it as {supplied}")));
            }
            Ok(DeclaredField { position, index, is_read: catalog.is_field_read(ty, position) })
        });
        Ok(Some(Self { ty, fields: fields.collect::<Result<_, _>>()? }))
    }

    /// The position in the rules' schema, and then in the feed's, of each field that some rule reads.
    pub fn read_fields(&self) -> impl Iterator<Item = (usize, usize)> {
        self.fields.iter().filter(|field| field.is_read).map(|field| (field.position, field.index))
    }
}

/// Counts something that is worth one warning at the end, however often it happens.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    count: u64,
    first: String,
}

impl Tally {
    pub fn add(&mut self, count: u64, place: impl FnOnce() -> String) {
        if self.count == 0 {
            self.first = place();
        }
        self.count += count;
    }

    /// Gives the count in place of a warning, and starts again.
    pub fn take(&mut self) -> u64 {
        std::mem::take(&mut self.count)
    }

    /// Gives the warning, once. `what` follows the count and the noun, whatever their number.
    pub fn report(&mut self, noun: &str, what: &str, warnings: &mut Vec<String>) {
        match std::mem::take(self) {
            Self { count: 0, .. } => {}
            Self { count: 1, first } => warnings.push(format!("1 {noun} {what}, at {first}")),
            Self { count, first } => warnings.push(format!("{count} {noun}s {what}, the first at {first}")),
        }
    }
}

/// The first schema of each name.
pub(crate) fn distinct(schemas: impl IntoIterator<Item = Schema>) -> Vec<Schema> {
    let mut kept: Vec<Schema> = Vec::new();
    for schema in schemas {
        if kept.iter().all(|earlier| earlier.name != schema.name) {
            kept.push(schema);
        }
    }
    kept
}
