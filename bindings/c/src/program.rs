//! Programs: loading them, and what they hold.

use std::ffi::{c_char, c_void};
use std::fs::File;

use followby_kernel::{ColumnType, Functions, Program};

use crate::buffer::{fb_buffer, fb_span};
use crate::event_type::{fb_event_type, fb_field_info};
use crate::functions::fb_functions;
use crate::handle::{self, Handle, Kind};
use crate::literal::{FB_EVENT, FB_LIST, FB_OBJECT, type_code};
use crate::pointers::{item, out, put, slice, string};
use crate::status::*;

/// Compiled rules. They are immutable, and any number of engines may run them.
pub struct fb_program(pub(crate) Program);

impl Handle for fb_program {
    const KIND: Kind = Kind::Program;
}

#[repr(C)]
pub struct fb_program_info {
    pub rules: usize,
    pub event_types: usize,
    /// Those that can be set.
    pub variables: usize,
    /// The text that it was compiled from.
    pub source: fb_span,
}

#[repr(C)]
pub struct fb_rule_info {
    pub name: fb_span,
    pub columns: usize,
    /// Whether its rows reach the callback. They do if it has a `@name`, or if no statement has one.
    pub outputs: bool,
    /// Whether it is marked `@never`.
    pub never: bool,
}

fn load(image: &[u8], functions: &Functions) -> Result<fb_program, String> {
    let program = match Program::from_image_with(image, functions) {
        #[cfg(feature = "compiler")]
        Err(followby_kernel::ImageError::OtherTables) => {
            let (compiler, source) = followby_compiler::Compiler::of_image(image).map_err(|error| error.to_string())?;
            let compiled = compiler.functions(functions.clone()).compile(&source);
            compiled.map_err(|errors| errors.render("the image's rules", &source, false))?.program
        }
        loaded => loaded.map_err(|error| error.to_string())?,
    };
    Ok(fb_program(program))
}

/// Verifies an image, as `followby compile` writes it, and loads it. The bytes are not needed afterwards.
/// `functions` may be null. If another version's tables differ from this one's, libfollowby compiles the source in the
/// image again, and libfollowby_runtime gives FB_ERROR_IMAGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_load(
    image: *const c_void,
    len: usize,
    functions: *const fb_functions,
    program: *mut *mut fb_program,
) -> fb_status {
    handle::create(program, || {
        load(slice(image.cast(), len)?, &fb_functions::read(functions)?).map_err(|error| fail(FB_ERROR_IMAGE, error))
    })
}

/// As fb_program_load, from a file that it maps. Nothing may write to the file meanwhile: replace an image by renaming.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_load_file(
    path: *const c_char,
    functions: *const fb_functions,
    program: *mut *mut fb_program,
) -> fb_status {
    handle::create(program, || {
        let path = string(path, "path")?;
        let image = File::open(path).and_then(|file| memmap2::Mmap::map(&file));
        let image = image.map_err(|error| fail(FB_ERROR_FILE, format_args!("{path}: {error}")))?;
        load(&image, &fb_functions::read(functions)?)
            .map_err(|error| fail(FB_ERROR_IMAGE, format_args!("{path}: {error}")))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_image(program: *const fb_program, image: *mut *mut fb_buffer) -> fb_status {
    handle::create(image, || Ok(fb_buffer(handle::get(program)?.0.to_image())))
}

/// The text in this and in the other descriptions lasts as long as the program's handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_describe(program: *const fb_program, info: *mut fb_program_info) -> fb_status {
    guard(|| {
        let program = &handle::get(program)?.0;
        let (event_types, variables) = (program.event_types().count(), program.variables().count());
        let source = fb_span::of(program.source());
        put(info, fb_program_info { rules: program.rules().len(), event_types, variables, source })
    })
}

/// Rules are numbered from 0, in the order of their statements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_rule(
    program: *const fb_program,
    rule: usize,
    info: *mut fb_rule_info,
) -> fb_status {
    guard(|| {
        let rule = item(handle::get(program)?.0.rules(), rule, "rule")?;
        let (name, columns) = (fb_span::of(&rule.name), rule.columns.len());
        put(info, fb_rule_info { name, columns, outputs: rule.outputs, never: rule.never })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_find_rule(
    program: *const fb_program,
    name: *const c_char,
    rule: *mut usize,
) -> fb_status {
    guard(|| {
        let name = string(name, "name")?;
        let found = handle::get(program)?.0.rules().iter().position(|rule| rule.name == name);
        put(rule, found.ok_or_else(|| fail(FB_ERROR_NOT_FOUND, format_args!("there is no rule `{name}`")))?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_column(
    program: *const fb_program,
    rule: usize,
    column: usize,
    info: *mut fb_field_info,
) -> fb_status {
    guard(|| {
        let column = item(&item(handle::get(program)?.0.rules(), rule, "rule")?.columns, column, "column")?;
        let r#type = match column.ty {
            ColumnType::Value(ty) => type_code(ty),
            ColumnType::Event(_) => FB_EVENT,
            ColumnType::List(_) => FB_LIST,
            _ => FB_OBJECT,
        };
        put(info, fb_field_info { name: fb_span::of(&column.name), r#type })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_variable(
    program: *const fb_program,
    index: usize,
    info: *mut fb_field_info,
) -> fb_status {
    guard(|| {
        let variables: Vec<_> = handle::get(program)?.0.variables().collect();
        let &(name, ty) = item(&variables, index, "variable")?;
        put(info, fb_field_info { name: fb_span::of(name), r#type: type_code(ty) })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_event_type(
    program: *const fb_program,
    index: usize,
    event_type: *mut *const fb_event_type,
) -> fb_status {
    guard(|| {
        let result = out(event_type)?.write(std::ptr::null());
        let program = &handle::get(program)?.0;
        let types: Vec<_> = program.event_types().collect();
        *result = fb_event_type::handle(program, *item(&types, index, "event type")?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_find_event_type(
    program: *const fb_program,
    name: *const c_char,
    event_type: *mut *const fb_event_type,
) -> fb_status {
    guard(|| {
        let result = out(event_type)?.write(std::ptr::null());
        let (program, name) = (&handle::get(program)?.0, string(name, "name")?);
        let missing = || fail(FB_ERROR_NOT_FOUND, format_args!("there is no event type `{name}`"));
        *result = fb_event_type::handle(program, program.event_type(name).ok_or_else(missing)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_program_free(program: *mut fb_program) -> fb_status {
    handle::free(program)
}
