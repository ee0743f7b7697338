//! The caller's own functions, for rules to call.

use std::ffi::{c_char, c_void};

use followby_kernel::limits::ARGUMENTS_MAX;
use followby_kernel::{Functions, Literal, Type, Value};

use crate::handle::{self, Handle, Kind};
use crate::literal::*;
use crate::pointers::{slice, string, unknown};
use crate::row::fb_value;
use crate::status::*;

/// Functions that rules may call. An image that calls some must be loaded with functions of the same names and types.
pub struct fb_functions(Functions);

impl Handle for fb_functions {
    const KIND: Kind = Kind::Functions;
}

impl fb_functions {
    /// Null stands for none.
    pub(crate) unsafe fn read(functions: *const Self) -> Result<Functions, Failed> {
        Ok(if functions.is_null() { Functions::new() } else { handle::get(functions)?.0.clone() })
    }
}

/// Works out a value from the arguments alone, any of which may be null. It runs on the thread of each engine that
/// calls it, perhaps more than once for one event.
///
/// `*result` starts with the declared type: fill it in, or make its type FB_NULL. A result that doesn't fit the
/// declared type is null. Text must last until the function is next called on that thread.
pub type fb_function = Option<
    unsafe extern "C" fn(arguments: *const fb_value, count: usize, result: *mut fb_literal, context: *mut c_void),
>;

struct Foreign {
    function: unsafe extern "C" fn(*const fb_value, usize, *mut fb_literal, *mut c_void),
    context: *mut c_void,
    result: fb_type,
}

// SAFETY: the header says that a function runs on any engine's thread, so its context is the caller's to guard.
unsafe impl Send for Foreign {}
// SAFETY: as for `Send`.
unsafe impl Sync for Foreign {}

impl Foreign {
    fn call<T>(&self, arguments: &[Value<'_>], take: impl FnOnce(Literal<'_>) -> Option<T>) -> Option<T> {
        let values: [fb_value; ARGUMENTS_MAX] =
            std::array::from_fn(|index| fb_value::new("", arguments.get(index).copied().unwrap_or(Value::Null)));
        let mut result = fb_literal::empty(self.result);
        // SAFETY: the caller of `fb_functions_add` vouches for the function, its context and the text that it gives.
        unsafe {
            (self.function)(values.as_ptr(), arguments.len(), &raw mut result, self.context);
            take(result.read().ok()?)
        }
    }
}

fn plain_type(code: fb_type) -> Result<Type, Failed> {
    let plain = [Type::Bool, Type::Int, Type::Long, Type::Double, Type::Text];
    plain.into_iter().find(|&ty| type_code(ty) == code).ok_or_else(|| unknown("fb_type from FB_BOOL to FB_TEXT", code))
}

fn long(result: Literal<'_>) -> Option<i64> {
    if let Literal::Long(value) = result { Some(value) } else { None }
}

fn add(functions: Functions, name: &str, parameters: &[Type], foreign: Foreign) -> Functions {
    match foreign.result {
        FB_BOOL => functions.scalar(name, parameters, move |arguments| {
            foreign.call(arguments, |result| if let Literal::Bool(value) = result { Some(value) } else { None })
        }),
        FB_INT => {
            functions.scalar(name, parameters, move |arguments| i32::try_from(foreign.call(arguments, long)?).ok())
        }
        FB_LONG => functions.scalar(name, parameters, move |arguments| foreign.call(arguments, long)),
        FB_DOUBLE => functions.scalar(name, parameters, move |arguments| {
            foreign.call(arguments, |result| if let Literal::Double(value) = result { Some(value) } else { None })
        }),
        _ => functions.text(name, parameters, move |arguments, out| {
            foreign.call(
                arguments,
                |result| if let Literal::Text(text) = result { out.write_str(text).ok() } else { None },
            )
        }),
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_functions_new(functions: *mut *mut fb_functions) -> fb_status {
    handle::create(functions, || Ok(fb_functions(Functions::new())))
}

/// The types are from FB_BOOL to FB_TEXT. `context` must outlast every program and engine that has the function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_functions_add(
    functions: *mut fb_functions,
    name: *const c_char,
    parameters: *const fb_type,
    count: usize,
    result: fb_type,
    function: fb_function,
    context: *mut c_void,
) -> fb_status {
    guard(|| {
        if count > ARGUMENTS_MAX {
            return Err(fail(FB_ERROR_ARGUMENT, format_args!("a function takes up to {ARGUMENTS_MAX} arguments")));
        }
        let parameters: Vec<Type> =
            slice(parameters, count)?.iter().copied().map(plain_type).collect::<Result<_, _>>()?;
        let function = function.ok_or_else(|| fail(FB_ERROR_ARGUMENT, "the function is null"))?;
        let (name, _) = (string(name, "name")?, plain_type(result)?);
        handle::with(functions, |functions| {
            functions.0 =
                add(std::mem::take(&mut functions.0), name, &parameters, Foreign { function, context, result });
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_functions_free(functions: *mut fb_functions) -> fb_status {
    handle::free(functions)
}
