//! C's pointers as references, with null refused.
//!
//! # Safety
//! For each function, a pointer that isn't null is aligned, and valid for its length until the call from C returns.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::status::*;

/// Where a result goes.
#[inline(always)]
pub(crate) unsafe fn out<'a, T>(pointer: *mut T) -> Result<&'a mut MaybeUninit<T>, Failed> {
    pointer.cast::<MaybeUninit<T>>().as_mut().ok_or_else(|| fail(FB_ERROR_ARGUMENT, "the pointer for a result is null"))
}

#[inline(always)]
pub(crate) unsafe fn put<T>(pointer: *mut T, value: T) -> Result<(), Failed> {
    out(pointer)?.write(value);
    Ok(())
}

#[inline(always)]
pub(crate) unsafe fn given<'a, T>(pointer: *const T, what: &str) -> Result<&'a T, Failed> {
    pointer.as_ref().ok_or_else(|| fail(FB_ERROR_ARGUMENT, format_args!("the {what} is null")))
}

/// With a length of zero, the pointer may be null.
#[inline(always)]
pub(crate) unsafe fn slice<'a, T>(pointer: *const T, len: usize) -> Result<&'a [T], Failed> {
    if pointer.is_null() {
        std::hint::cold_path();
        return if len == 0 {
            Ok(&[])
        } else {
            Err(fail(FB_ERROR_ARGUMENT, "a pointer is null, and its length isn't zero"))
        };
    }
    if len > isize::MAX as usize / size_of::<T>() {
        return Err(fail(FB_ERROR_ARGUMENT, "a length is negative, or past all memory"));
    }
    Ok(std::slice::from_raw_parts(pointer, len))
}

pub(crate) unsafe fn string<'a>(pointer: *const c_char, what: &str) -> Result<&'a str, Failed> {
    given(pointer, what)?;
    CStr::from_ptr(pointer).to_str().map_err(|_| fail(FB_ERROR_ARGUMENT, format_args!("the {what} is not UTF-8")))
}

/// The item at `index`, or an error that says how many there are.
#[inline(always)]
pub(crate) fn item<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T, Failed> {
    items.get(index).ok_or_else(|| missing(what, index, items.len()))
}

#[cold]
#[inline(never)]
fn missing(what: &str, index: usize, len: usize) -> Failed {
    fail(FB_ERROR_NOT_FOUND, format_args!("there is no {what} {index}: there are {len}"))
}

pub(crate) fn unknown(what: &str, value: u32) -> Failed {
    fail(FB_ERROR_ARGUMENT, format_args!("{value} is not an {what}"))
}
