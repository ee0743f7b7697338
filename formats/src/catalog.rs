//! What a reader is told beforehand: the event types, and the user's options.

use foldhash::HashSet;
use followby_kernel::tables::OTHER_TYPE;
use followby_kernel::{Contents, Schema, Type};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::error::{Fault, list, quote};
use crate::names::Names;
use crate::number::Token;
use crate::order::ORDER_EVENT;
use crate::skip::OnError;
use crate::text::TextOptions;
use crate::time::TimeUnit;
use crate::timing::TimeOrder;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputType {
    pub schema: Schema,
    /// Events of a type that is not used are not decoded: they only move the clock.
    pub is_used: bool,
    /// A derived type's events are made from other events, so an input holds them only if it says so.
    pub is_derived: bool,
}

/// The event types that inputs may hold. Each is known by its position.
#[derive(Clone, Debug)]
pub struct Catalog {
    types: Vec<InputType>,
    by_name: Names,
    /// For each type, whether some rule reads each field. A field that it leaves out counts as read.
    read_fields: Vec<Vec<bool>>,
    /// The type of records with none stated, if an earlier catalog settled it.
    inherited_default: Option<usize>,
}

impl Catalog {
    pub fn new(types: impl IntoIterator<Item = InputType>) -> Self {
        let types: Vec<_> = types.into_iter().collect();
        let by_name = Names::new(types.iter().map(|ty| ty.schema.name.as_str()));
        Self { types, by_name, read_fields: Vec::new(), inherited_default: None }
    }

    /// For inputs that have been read by `earlier`: records with no stated type keep the one that they had.
    pub fn following(self, earlier: &Self) -> Self {
        let default = earlier.only_candidate().ok().map(|ty| earlier.schema(ty).name.as_bytes());
        Self { inherited_default: default.and_then(|name| self.by_name.find(name)), ..self }
    }

    /// The type of records with none stated, if only `following` gives them one.
    pub fn inherited_type(&self) -> Option<&Schema> {
        self.inherited_default.filter(|_| self.candidates().len() > 1).map(|ty| self.schema(ty))
    }

    /// Lets readers leave null the fields that no rule reads.
    pub fn with_read_fields(self, read_fields: Vec<Vec<bool>>) -> Self {
        Self { read_fields, ..self }
    }

    pub(crate) fn is_field_read(&self, ty: usize, field: usize) -> bool {
        self.read_fields.get(ty).is_none_or(|fields| fields[field])
    }

    /// The type that stands for all the unused ones, where rules track causes.
    pub(crate) fn other_type(&self) -> Option<usize> {
        self.by_name.find(OTHER_TYPE.as_bytes())
    }

    /// Whether the events' `@id` and `@causes` are wanted.
    pub fn reads_links(&self) -> bool {
        self.other_type().is_some()
    }

    /// For reading every field of every type, and the ids. Each type comes with whether it is derived.
    pub fn whole(types: impl IntoIterator<Item = (Schema, bool)>) -> Self {
        let named = types.into_iter().filter(|(schema, _)| schema.name != OTHER_TYPE);
        let named = named.map(|(schema, is_derived)| InputType { schema, is_used: true, is_derived });
        let schema = Schema::new(OTHER_TYPE, [("type", Type::Text)]);
        Self::new(named.chain([InputType { schema, is_used: false, is_derived: true }]))
    }

    /// For reading all of an input, with the types that were found to fit it.
    pub fn fitting(schemas: Vec<Schema>) -> Self {
        let mut catalog = Self::whole(schemas.into_iter().map(|schema| (schema, false)));
        for ty in catalog.nested_types() {
            catalog.types[ty].is_derived = true;
        }
        catalog
    }

    /// The types that others' fields hold.
    pub fn nested_types(&self) -> HashSet<usize> {
        let nested = self.types.iter().flat_map(|ty| &ty.schema.fields).filter_map(|field| match &field.contents {
            Contents::Event { event_type, .. } | Contents::Events { event_type } => {
                self.by_name.find(event_type.as_bytes())
            }
            _ => None,
        });
        nested.collect()
    }

    pub fn types(&self) -> &[InputType] {
        &self.types
    }

    pub(crate) fn schema(&self, ty: usize) -> &Schema {
        &self.types[ty].schema
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Schema> {
        self.by_name.find(name.as_bytes()).map(|ty| self.schema(ty))
    }

    #[inline]
    pub(crate) fn find_used(&self, name: &[u8]) -> Option<usize> {
        self.by_name.find(name).filter(|&ty| self.types[ty].is_used)
    }

    #[inline(always)]
    pub(crate) fn find_used_token(&self, name: Token<'_>) -> Option<usize> {
        self.by_name.find_token(name).filter(|&ty| self.types[ty].is_used)
    }

    /// The types that a record with no stated type could have. The order feeds' type is always on offer, so it counts
    /// only where it is used or alone, and so does a type that is nested in another.
    fn candidates(&self) -> Vec<usize> {
        let mut found: Vec<usize> = (0..self.types.len()).filter(|&ty| !self.types[ty].is_derived).collect();
        if found.len() > 1 {
            let nested = self.nested_types();
            found.retain(|&ty| self.types[ty].is_used || self.schema(ty).name != ORDER_EVENT && !nested.contains(&ty));
        }
        found
    }

    /// The type that the user named, if any.
    pub(crate) fn chosen(&self, options: &ReadOptions) -> Result<Option<usize>, Fault> {
        let find = |name: &String| {
            self.by_name.find(name.as_bytes()).ok_or_else(|| {
                let known = list(self.types.iter().map(|ty| &ty.schema.name));
                Fault::usage(format!("--type {} is not one of the rules' types: {known}", quote(name)))
            })
        };
        options.event_type.as_ref().map(find).transpose()
    }

    /// The only type that a record with no stated type could have, or why there is none.
    pub(crate) fn only_candidate(&self) -> Result<usize, String> {
        match self.inherited_default.map_or_else(|| self.candidates(), |ty| vec![ty])[..] {
            [only] => Ok(only),
            [] => Err("the rules insert into every type that they declare; name one with --type".to_owned()),
            ref many => {
                let names = list(many.iter().map(|&ty| &self.schema(ty).name));
                Err(format!("the type could be any of {names}; name one with --type"))
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The type of a CSV file's events, and of JSON lines with no `@type`.
    pub event_type: Option<String>,
    /// The column or key that holds the time.
    pub time_column: Option<String>,
    pub time_unit: Option<TimeUnit>,
    /// The day of times that count from midnight.
    pub date: Option<Date>,
    /// The zone of text times that carry no offset. The default is UTC.
    pub zone: Option<TimeZone>,
    pub on_error: OnError,
    pub text: TextOptions,
    pub order: TimeOrder,
    /// The input is reference data of this type. Its rows have no time, so each gets its line in place of one.
    pub(crate) reference: Option<usize>,
    /// The caller will stamp the events, so the times in text are not read, and need not be there. A CSV header is
    /// known by these names of fields instead.
    pub untimed_fields: Option<Vec<String>>,
    /// A longer block of a tape is refused unread.
    pub block_bytes_max: Option<usize>,
}
