//! Event types. There is one handle for each distinct schema, which lasts as long as the process.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};

use followby_kernel::{EventType, Program, Schema};

use crate::buffer::fb_span;
use crate::handle::{self, Handle, Kind};
use crate::literal::{fb_type, type_code};
use crate::pointers::{item, put};
use crate::status::*;

/// An event type. It serves every program that has the same schema, so it outlasts a swap. It is never freed.
pub struct fb_event_type {
    pub(crate) id: EventType,
    pub(crate) schema: Schema,
}

impl Handle for fb_event_type {
    const KIND: Kind = Kind::EventType;
}

type Namesakes = Vec<(EventType, AtomicPtr<fb_event_type>)>;

static BY_NAME: Mutex<BTreeMap<String, Namesakes>> = Mutex::new(BTreeMap::new());

impl fb_event_type {
    pub(crate) fn handle(program: &Program, id: EventType) -> *const Self {
        let schema = program.schema(id);
        let mut by_name = BY_NAME.lock().unwrap_or_else(PoisonError::into_inner);
        let namesakes = by_name.entry(schema.name.clone()).or_default();
        // An engine finds a type soonest where it has the same position.
        if let Some((_, known)) = namesakes.iter().find(|(known, _)| *known == id && known.index() == id.index()) {
            return known.load(Ordering::Relaxed);
        }
        let handle = handle::new_lasting(Self { id, schema: schema.clone() });
        namesakes.push((id, AtomicPtr::new(handle)));
        handle
    }
}

#[repr(C)]
pub struct fb_event_type_info {
    pub name: fb_span,
    pub fields: usize,
}

/// A field, a column or a variable.
#[repr(C)]
pub struct fb_field_info {
    pub name: fb_span,
    pub r#type: fb_type,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_event_type_describe(
    event_type: *const fb_event_type,
    info: *mut fb_event_type_info,
) -> fb_status {
    guard(|| {
        let schema = &handle::get(event_type)?.schema;
        put(info, fb_event_type_info { name: fb_span::of(&schema.name), fields: schema.fields.len() })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_event_type_field(
    event_type: *const fb_event_type,
    field: usize,
    info: *mut fb_field_info,
) -> fb_status {
    guard(|| {
        let field = item(&handle::get(event_type)?.schema.fields, field, "field")?;
        put(info, fb_field_info { name: fb_span::of(&field.name), r#type: type_code(field.ty) })
    })
}
