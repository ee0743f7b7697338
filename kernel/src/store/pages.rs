//! Asks the system, at start-up, to back memory with huge pages and to keep it resident.
#![cfg_attr(unix, expect(unsafe_code, reason = "calls the system about pages, and never reads or writes them"))]

use std::io;

/// The room that a vector has reserved.
#[derive(Clone, Copy)]
pub struct Pages {
    address: usize,
    bytes: usize,
}

impl Pages {
    pub fn of<T>(items: &Vec<T>) -> Self {
        Self { address: items.as_ptr().addr(), bytes: items.capacity() * size_of::<T>() }
    }

    /// It must come before the pages are touched. A system with no huge pages refuses, which is no fault.
    pub fn prefer_huge(self) {
        #[cfg(target_os = "linux")]
        {
            const HUGE_PAGE_BYTES: usize = 2 << 20;
            let start = self.address.next_multiple_of(HUGE_PAGE_BYTES);
            let bytes = (self.address + self.bytes).saturating_sub(start) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
            if bytes > 0 {
                // SAFETY: this advice changes no content, whatever the range.
                unsafe { libc::madvise(start as *mut _, bytes, libc::MADV_HUGEPAGE) };
            }
        }
    }

    #[cfg(unix)]
    pub fn lock(self) -> io::Result<Locked> {
        // SAFETY: locking changes no content, whatever the range.
        let failed = self.bytes > 0 && unsafe { libc::mlock(self.address as *const _, self.bytes) } != 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(Locked(self)) }
    }

    #[cfg(not(unix))]
    pub fn lock(self) -> io::Result<Locked> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Unlocks the pages when it is dropped, which must be before they are freed.
pub struct Locked(Pages);

#[cfg(unix)]
impl Drop for Locked {
    fn drop(&mut self) {
        if self.0.bytes > 0 {
            // SAFETY: unlocking changes no content, whatever the range.
            unsafe { libc::munlock(self.0.address as *const _, self.0.bytes) };
        }
    }
}
