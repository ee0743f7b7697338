//! Plays a tape's blocks. Records that are as the rules want them are lent to the chunk where they lie.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use followby_kernel::tables::OTHER_TYPE;

use super::block::{CLOCK, EVENTS, TYPES};
use super::blocks::Blocks;
use super::events::{Events, Section};
use super::index::Index;
use super::types::{self, TapeType};
use crate::binding::{self, Binding};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{Fault, Position, quote};
use crate::format::UNNAMED_TYPE;
use crate::reader::Decoder;
use crate::record::{Record, Shape};
use crate::skip::Skips;
use crate::source::Source;

/// What becomes of the records of one of the tape's types.
enum Plan {
    Unused,
    Same(usize),
    /// The rules declare other fields, or the same with other types.
    Rebuilt(usize, Vec<Binding>),
}

pub(super) struct TapeDecoder {
    blocks: Blocks,
    index: Index,
    types: Vec<TapeType>,
    /// For each of `types`, made when it is first met.
    plans: Vec<Option<Plan>>,
    catalog: Arc<Catalog>,
    /// The type of events that were converted from a file with no name for them.
    unnamed_type: Option<usize>,
    reads_links: bool,
}

fn unnamed_type(catalog: &Catalog, options: &ReadOptions) -> Result<Option<usize>, Fault> {
    let known = || catalog.named(UNNAMED_TYPE).is_none().then(|| catalog.only_candidate().ok())?;
    Ok(catalog.chosen(options)?.or_else(known).filter(|&ty| catalog.types()[ty].is_used))
}

impl TapeDecoder {
    pub fn new(
        (blocks, index, types): (Blocks, Index, Vec<TapeType>),
        catalog: &Arc<Catalog>,
        options: &ReadOptions,
    ) -> Result<Self, Fault> {
        Ok(Self {
            blocks,
            index,
            types,
            plans: Vec::new(),
            catalog: Arc::clone(catalog),
            unnamed_type: unnamed_type(catalog, options)?,
            reads_links: catalog.reads_links(),
        })
    }

    fn target(&self, ty: &TapeType) -> Option<usize> {
        if ty.schema.name == OTHER_TYPE {
            return None;
        }
        let unnamed_type = self.unnamed_type.filter(|_| ty.schema.name == UNNAMED_TYPE);
        unnamed_type.or_else(|| self.catalog.find_used(ty.schema.name.as_bytes()))
    }

    fn plan(&self, own: &TapeType, warnings: &mut Vec<String>) -> Result<Plan, Fault> {
        let Some(ty) = self.target(own) else { return Ok(Plan::Unused) };
        let schema = self.catalog.schema(ty);
        if own.schema.fields == schema.fields && own.shape == Shape::native(schema) {
            return Ok(Plan::Same(ty));
        }
        let names: Vec<&str> = own.schema.fields.iter().map(|field| field.name.as_str()).collect();
        Ok(Plan::Rebuilt(ty, binding::bind(&names, &self.catalog, ty, warnings).map_err(Fault::whole)?))
    }

    fn play(&mut self, events: &Events, offset: u64, chunk: &mut Chunk, skips: &mut Skips) -> Result<(), Fault> {
        self.plans.resize_with(self.types.len(), || None);
        let mut targets = Vec::new();
        for number in events.sections.iter().filter(|section| section.ty != CLOCK).map(|section| section.ty as usize) {
            if self.plans[number].is_none() {
                self.plans[number] = Some(self.plan(&self.types[number], &mut chunk.warnings)?);
            }
            if let Some(Plan::Same(ty) | Plan::Rebuilt(ty, _)) = self.plans[number] {
                targets.push(ty);
            }
        }
        // A store can borrow only all of its records.
        targets.sort_unstable();
        let lends = chunk.steps.is_empty() && targets.windows(2).all(|pair| pair[0] != pair[1]);
        let mut played = vec![0; events.sections.len()];
        for run in events.runs() {
            let (section, played) = (&events.sections[usize::from(run.section)], &mut played[usize::from(run.section)]);
            let range = *played..*played + usize::from(run.count);
            *played = range.end;
            match self.plans.get(section.ty as usize).and_then(Option::as_ref) {
                None => {
                    section.records.as_chunks().0[range].iter().for_each(|&it| chunk.add_clock(i64::from_le_bytes(it)))
                }
                Some(&Plan::Same(ty)) if lends && (section.links.is_empty() || !self.reads_links) => {
                    if range.start == 0 {
                        chunk.lend(ty, section.records.clone(), section.text.clone());
                    }
                    chunk.add_run(ty, range);
                }
                Some(plan) => self.copy(plan, section, range, offset, chunk, skips)?,
            }
        }
        Ok(())
    }

    fn copy(
        &self,
        plan: &Plan,
        section: &Section<Bytes>,
        range: Range<usize>,
        offset: u64,
        chunk: &mut Chunk,
        skips: &mut Skips,
    ) -> Result<(), Fault> {
        let (own, reads_links) = (&self.types[section.ty as usize], self.reads_links);
        for index in range {
            let bytes = &section.records[index * own.shape.size..][..own.shape.size];
            let record = Record { shape: &own.shape, bytes, text: &section.text };
            match plan {
                Plan::Unused => {
                    if reads_links {
                        chunk.unused_name = record.type_name(&own.schema).to_owned();
                    }
                    chunk.add_unused(record.time());
                }
                Plan::Same(ty) => chunk.add_copy(*ty, record),
                Plan::Rebuilt(ty, bindings) => {
                    let added = chunk.add(*ty, record.time(), |event| {
                        binding::rebuild(event, (&self.catalog, *ty), bindings, &own.schema, record)
                    });
                    if let Err(cause) = added {
                        let cause = format!("the {} at time {}: {cause}", quote(&own.schema.name), record.time());
                        skips.pass(Fault::at(Position::Byte(offset), cause).skippable(), chunk)?;
                        continue;
                    }
                }
            }
            if reads_links {
                chunk.link_last(section.links(index));
            }
        }
        Ok(())
    }
}

impl Decoder for TapeDecoder {
    fn reads_for_itself(&self) -> bool {
        true
    }

    fn fill(&mut self, source: &mut Source, chunk: &mut Chunk, skips: &mut Skips) -> Result<(), Fault> {
        while !chunk.has_grown()
            && let Some((header, body)) = self.blocks.next(source, &mut chunk.warnings)?
        {
            let fault = |cause: String| Fault::at(Position::Byte(header.offset), cause);
            let malformed = || fault("the tape is damaged: a block is malformed".to_owned());
            match header.kind {
                TYPES => types::read(&body, &mut self.types).ok_or_else(malformed)?,
                EVENTS => {
                    self.play(&Events::read(&body, &self.types).ok_or_else(malformed)?, header.offset, chunk, skips)?
                }
                kind if kind.is_ascii_uppercase() => {
                    return Err(fault(format!("a block of the kind `{}` needs a newer followby", char::from(kind))));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn progress(&self) -> Option<u64> {
        self.blocks.mapped.as_ref().map(|_| self.blocks.offset)
    }

    fn skip_before(&mut self, time: i64) {
        self.blocks.from = time;
        self.blocks.offset = self.blocks.offset.max(self.index.start_for(time).unwrap_or(0));
    }

    fn rebind(&mut self, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(), Fault> {
        self.unnamed_type = unnamed_type(catalog, options)?;
        (self.catalog, self.reads_links) = (Arc::clone(catalog), catalog.reads_links());
        self.plans.clear();
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        self.types.iter().any(|own| self.target(own) == Some(ty))
    }
}
