//! The event types of a stream: all that its processors declare, each with all the fields that any of them gives it.
//!
//! Every field is decoded, read or not, so that a recording is whole and a swap can start to read any.

use std::sync::{Arc, Mutex, MutexGuard};

use followby_formats::{Catalog, InputType};
use followby_kernel::Program;
use followby_kernel::tables::OTHER_TYPE;

use crate::{list, lock};

/// A program's types, in its order.
pub fn catalog_of(program: &Program) -> Arc<Catalog> {
    let types = program.event_types().map(|ty| InputType {
        schema: program.schema(ty).clone(),
        is_used: program.is_read(ty),
        is_derived: program.is_inserted(ty),
    });
    let read = Catalog::new(types);
    let nested = read.nested_types();
    let types = read.types().iter().enumerate().map(|(index, ty)| {
        let is_input = !ty.is_derived && !nested.contains(&index) && ty.schema.name != OTHER_TYPE;
        InputType { is_used: ty.is_used || is_input, ..ty.clone() }
    });
    Arc::new(Catalog::new(types))
}

/// A processor's name, and its types.
type Reader = (String, Arc<Catalog>);

pub struct Types {
    current: Mutex<Arc<Catalog>>,
    /// Held while a swap is under way.
    readers: Mutex<Vec<Reader>>,
    /// Each source that names its type, and that type.
    named: Vec<(String, String)>,
}

/// The types that a stream would have after a swap. No other swap on the stream can begin while this lasts.
pub struct Proposal<'a> {
    readers: MutexGuard<'a, Vec<Reader>>,
    next: Vec<Reader>,
    pub catalog: Arc<Catalog>,
}

impl Proposal<'_> {
    pub fn accept(mut self) {
        *self.readers = self.next;
    }
}

impl Types {
    pub fn new(readers: Vec<Reader>, named: Vec<(String, String)>) -> Result<Self, String> {
        Ok(Self { current: Mutex::new(Arc::new(united(&readers, &named)?)), readers: Mutex::new(readers), named })
    }

    pub fn current(&self) -> Arc<Catalog> {
        lock(&self.current).clone()
    }

    pub fn set(&self, catalog: Arc<Catalog>) {
        *lock(&self.current) = catalog;
    }

    pub fn propose(&self, reader: usize, catalog: &Arc<Catalog>) -> Result<Proposal<'_>, String> {
        let readers = lock(&self.readers);
        let (mut next, current) = (readers.clone(), self.current());
        next[reader].1 = catalog.clone();
        let all = united(&next, &self.named)?.following(&current);
        Ok(Proposal { readers, next, catalog: if all.types() == current.types() { current } else { Arc::new(all) } })
    }
}

fn united(readers: &[Reader], named: &[(String, String)]) -> Result<Catalog, String> {
    // Each type, the first processor that has it, and whether any nests it in another.
    let mut all: Vec<(InputType, &str, bool)> = Vec::new();
    for (reader, catalog) in readers {
        let nested = catalog.nested_types();
        for (index, ty) in catalog.types().iter().enumerate() {
            let Some((known, first, is_nested)) = all.iter_mut().find(|it| it.0.schema.name == ty.schema.name) else {
                all.push((ty.clone(), reader, nested.contains(&index)));
                continue;
            };
            *is_nested |= nested.contains(&index);
            let mut wider = known.clone();
            match widen(&mut wider, ty, *is_nested) {
                Ok(()) => *known = wider,
                // What a processor makes for itself is its own affair.
                Err(_) if ty.is_derived && !*is_nested => {}
                Err(_) if known.is_derived && !*is_nested => (*known, *first) = (ty.clone(), reader),
                Err(cause) => {
                    let name = &ty.schema.name;
                    return Err(format!("processors `{first}` and `{reader}` disagree on the type `{name}`: {cause}"));
                }
            }
        }
    }
    let names = || all.iter().map(|(ty, ..)| ty.schema.name.as_str());
    if let Some((source, ty)) = named.iter().find(|(_, ty)| names().all(|name| name != ty)) {
        return Err(format!("source `{source}` has the `type` `{ty}`, but the rules' types are {}", list(names())));
    }
    Ok(Catalog::new(all.into_iter().map(|(ty, ..)| ty)))
}

fn widen(known: &mut InputType, other: &InputType, is_nested: bool) -> Result<(), String> {
    if is_nested && known.schema != other.schema {
        return Err("it is nested in another, so both must give it the same fields".to_owned());
    }
    for (index, field) in other.schema.declared() {
        let fields = &other.schema.fields[index..][..field.width()];
        match known.schema.field(&field.name) {
            None => known.schema.fields.extend_from_slice(fields),
            Some(at) if known.schema.fields[at..].starts_with(fields) => {}
            Some(at) => {
                let (name, first, second) = (&field.name, known.schema.fields[at].type_name(), field.type_name());
                return Err(format!("its field `{name}` is {first} in one and {second} in the other"));
            }
        }
    }
    known.is_used |= other.is_used;
    known.is_derived &= other.is_derived;
    Ok(())
}
