//! XML: each event is an element, whose attributes and children are its fields.
//!
//! An event is written as a JSON object and read as one, so that values, times and inferred types follow one set of rules.

mod events;
mod tree;

use std::sync::Arc;

use followby_kernel::Schema;

use self::events::{Events, pass};
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::Fault;
use crate::format::{Format, Probe};
use crate::jsonl::infer::Tally;
use crate::jsonl::objects::Objects;
use crate::reader::Decoder;
use crate::source::Window;
use crate::text::survey::{Sight, Survey};

/// The encoding that a document's declaration names, if any.
pub(crate) fn declared_encoding(head: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    let Ok(quick_xml::events::Event::Decl(declaration)) = quick_xml::Reader::from_reader(head).read_event() else {
        return None;
    };
    encoding_rs::Encoding::for_label_no_replacement(declaration.encoding()?.ok()?.as_bytes())
}

pub(crate) struct XmlFile;

impl Format for XmlFile {
    fn name(&self) -> &'static str {
        "XML"
    }

    fn schemas(&mut self, probe: &mut Probe, sample_len: u64) -> Result<Vec<Schema>, Fault> {
        let (mut events, mut tally) = (Events::new(&probe.options, None), Tally::new(&probe.options, true));
        let mut fault = None;
        probe.source.sample(|window| {
            while window.offset < sample_len && fault.is_none() {
                match events.next(window) {
                    Ok(Some((element, len))) => {
                        tally.add(element.frame(), Some(&element.name))?;
                        pass(window, len);
                    }
                    Ok(None) => return Ok(false),
                    Err(bad) => fault = Some(bad),
                }
            }
            Ok(true)
        })?;
        // A fault after some events is the decoder's to report, once it has given those.
        match (tally.schemas(), fault) {
            (none, Some(fault)) if none.is_empty() => Err(fault),
            (none, None) if none.is_empty() && !events.warnings.is_empty() => {
                Err(Fault::whole(events.warnings.remove(0)))
            }
            (schemas, _) => Ok(schemas),
        }
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        Ok(Box::new(Xml {
            events: Events::new(&probe.options, Some(catalog)),
            objects: Objects::new(catalog, &probe.options, true, probe.is_live())?,
            chosen_type: probe.options.event_type.clone(),
            doubted: None,
            survey: Survey::default(),
        }))
    }
}

struct Xml {
    events: Events,
    objects: Objects,
    /// From `--type`, in place of each element's name.
    chosen_type: Option<String>,
    /// The fault that stands unless the events to come settle a doubt, and the walk over those.
    doubted: Option<(Fault, Events)>,
    survey: Survey,
}

impl Xml {
    /// `false` means that it must wait for more bytes.
    fn look_ahead(&mut self, window: &Window<'_>, chunk: &mut Chunk) -> Result<bool, Fault> {
        let Some((_, events)) = &mut self.doubted else { return Ok(true) };
        let is_done = self.survey.run(window, |ahead| match events.next(ahead) {
            Ok(Some((element, len))) if !self.objects.observe(element.frame()) => {
                pass(ahead, len);
                Sight::More
            }
            Ok(None) => Sight::Nothing,
            _ => Sight::Enough,
        });
        match self.doubted.take_if(|_| is_done) {
            Some((fault, _)) if !self.objects.conclude(false, &mut chunk.warnings) => Err(fault),
            _ => Ok(is_done),
        }
    }
}

impl Decoder for Xml {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() && self.look_ahead(window, chunk)? {
            let next = self.events.next(window);
            chunk.warnings.append(&mut self.events.warnings);
            let Some((element, len)) = next? else {
                chunk.warnings.extend(window.is_last.then(|| self.objects.all_unused()).flatten());
                break;
            };
            let (frame, ty) = (element.frame(), self.chosen_type.as_ref().unwrap_or(&element.name));
            let added = self.objects.add(frame, Some(ty), chunk);
            match added.map_err(|cause| Fault::line(frame.line, format!("in `<{}>`: {cause}", element.name))) {
                Err(fault) if self.objects.is_in_doubt() => self.doubted = Some((fault, self.events.clone())),
                added => {
                    pass(window, len);
                    added.map_err(Fault::skippable)?;
                }
            }
        }
        Ok(())
    }

    fn supplies(&self, _ty: usize) -> bool {
        true
    }
}
