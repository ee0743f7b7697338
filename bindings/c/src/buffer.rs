//! Bytes and text that the library gives out.

use std::ffi::c_char;

use crate::handle::{self, Handle, Kind};
use crate::pointers::put;
use crate::status::*;

/// Borrowed bytes or UTF-8 text. No zero need follow.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct fb_span {
    pub data: *const c_char,
    pub len: usize,
}

impl fb_span {
    pub(crate) fn of(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        let bytes = bytes.as_ref();
        // An empty slice's pointer may dangle, which C's own functions don't allow.
        Self { data: if bytes.is_empty() { c"".as_ptr() } else { bytes.as_ptr().cast() }, len: bytes.len() }
    }
}

/// Bytes that the caller owns: an image, a snapshot, or text.
pub struct fb_buffer(pub(crate) Vec<u8>);

impl Handle for fb_buffer {
    const KIND: Kind = Kind::Buffer;
}

/// The bytes last as long as the buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_buffer_bytes(buffer: *const fb_buffer, bytes: *mut fb_span) -> fb_status {
    guard(|| put(bytes, fb_span::of(&handle::get(buffer)?.0)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_buffer_free(buffer: *mut fb_buffer) -> fb_status {
    handle::free(buffer)
}
