//! Finds event types by what other people's files call them.

use foldhash::HashMap;

use super::names::{field_name, loose};
use crate::catalog::Catalog;
use crate::error::{Fault, list, quote};

/// A column that was wrongly taken for the type may hold any number of names.
pub(crate) const TYPES_MAX: usize = 1000;

pub(crate) fn too_many_types(last: &str) -> Fault {
    Fault::usage(format!("it has more than {TYPES_MAX} event types, such as {last}; --type reads them all as one"))
}

/// The names that are not exactly those of used types.
#[derive(Clone, Debug)]
pub(crate) struct TypeNames {
    /// `l2_update` may stand for `L2Update`. In `@type` it only gets a warning.
    is_loose: bool,
    seen: HashMap<Box<[u8]>, Option<usize>>,
}

impl TypeNames {
    pub fn new(is_loose: bool) -> Self {
        Self { is_loose, seen: HashMap::default() }
    }

    #[inline(never)]
    pub fn find_used(&mut self, name: &[u8], catalog: &Catalog, warnings: &mut Vec<String>) -> Option<usize> {
        if let Some(&known) = self.seen.get(name) {
            return known;
        }
        let text = String::from_utf8_lossy(name);
        let near = resembled(&text, catalog).filter(|&ty| catalog.types()[ty].is_used);
        let found = near.filter(|&ty| {
            self.is_loose || catalog.schema(ty).name == field_name(&text) || catalog.schema(ty).name == text
        });
        if self.seen.len() < TYPES_MAX {
            self.seen.insert(name.into(), found);
            if let (Some(ty), None) = (near, found) {
                let declared = quote(&catalog.schema(ty).name);
                warnings.push(format!("events of type {} are not read: the rules spell it {declared}", quote(name)));
            }
        }
        found
    }

    /// What to say, once, of an input in which no event was used.
    pub fn all_unused(&mut self) -> Option<String> {
        let mut names: Vec<_> = std::mem::take(&mut self.seen).into_keys().collect();
        names.sort();
        (self.is_loose && !names.is_empty()).then(|| {
            let names = list(names);
            format!("no rule reads any of its types, which are {names}; --type reads all its events as one type")
        })
    }
}

/// The type with this name, or else the only one whose name is loosely the same.
pub(crate) fn resembled(name: &str, catalog: &Catalog) -> Option<usize> {
    let names = || catalog.types().iter().map(|ty| ty.schema.name.as_str());
    names().position(|declared| declared == name || declared == field_name(name)).or_else(|| {
        let wanted = loose(name);
        let mut near = names().enumerate().filter(|(_, declared)| loose(declared) == wanted);
        near.next().filter(|_| near.next().is_none()).map(|(ty, _)| ty)
    })
}
