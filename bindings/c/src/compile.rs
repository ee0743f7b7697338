//! The calls that need the compiler.

use std::ffi::c_char;
use std::ptr::null_mut;

use followby_compiler::{Compiler, Diagnostics};

use crate::buffer::fb_buffer;
use crate::functions::fb_functions;
use crate::handle;
use crate::pointers::string;
use crate::program::fb_program;
use crate::status::*;

/// Compiles EPL. `zone` is the time zone of a `timer:at` that names none, or null for UTC. `functions` may be null.
/// Unless `messages` is null, it gets the errors or the warnings as text, or null if there are none: free it
/// also after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_compile(
    source: *const c_char,
    zone: *const c_char,
    functions: *const fb_functions,
    program: *mut *mut fb_program,
    messages: *mut *mut fb_buffer,
) -> fb_status {
    if !messages.is_null() {
        messages.write(null_mut());
    }
    handle::create(program, || {
        let source = string(source, "source")?;
        let compiler = if zone.is_null() { Compiler::new() } else { Compiler::new().zone(string(zone, "zone")?) };
        let report = |diagnostics: &Diagnostics| {
            let text = diagnostics.render("rules", source, false);
            if !messages.is_null() && !diagnostics.is_empty() {
                messages.write(handle::new(fb_buffer(text.clone().into_bytes())));
            }
            text
        };
        match compiler.functions(fb_functions::read(functions)?).compile(source) {
            Ok(compiled) => {
                report(&compiled.warnings);
                Ok(fb_program(compiled.program))
            }
            Err(errors) => Err(fail(FB_ERROR_COMPILE, report(&errors).trim_end())),
        }
    })
}

/// What `followby explain` prints: for each rule, what it matches and what bounds its memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_explain(
    program: *const fb_program,
    functions: *const fb_functions,
    text: *mut *mut fb_buffer,
) -> fb_status {
    handle::create(text, || {
        let image = handle::get(program)?.0.to_image();
        let (compiler, source) = Compiler::of_image(&image).map_err(|error| fail(FB_ERROR_IMAGE, error))?;
        let compiler = compiler.functions(fb_functions::read(functions)?);
        let compiled = compiler.compile(&source).map_err(|errors| fail(FB_ERROR_COMPILE, errors))?;
        Ok(fb_buffer(compiled.explain().into_bytes()))
    })
}
