//! Copies events that were decoded for one catalog into a chunk of another. Types and fields go by name.

use std::ops::Range;
use std::sync::Arc;

use crate::binding::{self, Binding};
use crate::catalog::Catalog;
use crate::chunk::{Chunk, Step};
use crate::error::quote;

enum Plan {
    Unused,
    Same(usize),
    Rebuilt(usize, Vec<Binding>),
}

pub struct Translator {
    from: Arc<Catalog>,
    to: Arc<Catalog>,
    /// For each type of `from`.
    plans: Vec<Plan>,
    is_needed: bool,
}

impl Translator {
    pub fn new(from: &Arc<Catalog>, to: &Arc<Catalog>) -> Self {
        let plans = from.types().iter().map(|own| match to.find_used(own.schema.name.as_bytes()) {
            None => Plan::Unused,
            Some(ty) if *to.schema(ty) == own.schema => Plan::Same(ty),
            Some(ty) => {
                let names: Vec<&str> = own.schema.fields.iter().map(|field| field.name.as_str()).collect();
                Plan::Rebuilt(ty, binding::bind(&names, to, ty, &mut Vec::new()).unwrap_or_default())
            }
        });
        Self { plans: plans.collect(), is_needed: from.types() != to.types(), from: from.clone(), to: to.clone() }
    }

    pub fn is_from(&self, catalog: &Arc<Catalog>) -> bool {
        Arc::ptr_eq(&self.from, catalog)
    }

    /// If not, a chunk of the one catalog is a chunk of the other.
    pub fn is_needed(&self) -> bool {
        self.is_needed
    }

    /// Adds these items to `out`. An event with a value that doesn't fit its new field is skipped, and counted.
    pub fn translate(&self, chunk: &Chunk, items: Range<usize>, out: &mut Chunk) {
        for step in chunk.steps_in(items) {
            match step {
                Step::Clock(time) => out.add_clock(time),
                Step::Events { ty, start, end } => (start..end).for_each(|index| self.copy(chunk, ty, index, out)),
            }
        }
    }

    fn copy(&self, chunk: &Chunk, ty: usize, index: usize, out: &mut Chunk) {
        let (store, own, reads_links) = (&chunk.stores[ty], self.from.schema(ty), self.to.reads_links());
        let record = store.record(index);
        match &self.plans[ty] {
            Plan::Unused => {
                if reads_links {
                    record.type_name(own).clone_into(&mut out.unused_name);
                }
                out.add_unused(record.time());
            }
            Plan::Same(ty) => out.add_copy(*ty, record),
            Plan::Rebuilt(ty, bindings) => {
                let target = (&*self.to, *ty);
                let added = out.add(*ty, record.time(), |event| binding::rebuild(event, target, bindings, own, record));
                if let Err(cause) = added {
                    return out.skip(|| format!("skipped the {} at time {}: {cause}", quote(&own.name), record.time()));
                }
            }
        }
        if reads_links {
            out.link_last(store.links.get(index));
        }
    }
}
