//! Waits that another thread can end, and the few system calls that the standard library lacks.

use std::io::{self, ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// It is set once, and then ends every wait on it.
pub struct Latch {
    is_set: AtomicBool,
    bell: UnixStream,
    ear: UnixStream,
}

impl Latch {
    pub fn new() -> io::Result<Self> {
        UnixStream::pair().map(|(bell, ear)| Self { is_set: AtomicBool::new(false), bell, ear })
    }

    pub fn set(&self) {
        self.is_set.store(true, Ordering::SeqCst);
        _ = self.bell.shutdown(Shutdown::Write);
    }

    pub fn is_set(&self) -> bool {
        self.is_set.load(Ordering::SeqCst)
    }

    /// `false` means that the latch is set.
    pub fn sleep(&self, time: Duration) -> bool {
        poll(&[], 0, Some(self), time);
        !self.is_set()
    }

    /// Whether one of these can be read, or has ended, before the latch is set or the time is up.
    pub fn readable(&self, files: &[BorrowedFd<'_>], time: Duration) -> bool {
        poll(files, libc::POLLIN, Some(self), time)
    }

    /// Writes to a file that doesn't block. Gives how much was written, and why that is not all.
    pub fn write(&self, mut out: impl Write + AsFd, bytes: &[u8]) -> (usize, io::Result<()>) {
        let mut written = 0;
        while written < bytes.len() {
            let result = match out.write(&bytes[written..]) {
                Ok(0) => Err(ErrorKind::WriteZero.into()),
                Ok(count) => {
                    written += count;
                    Ok(())
                }
                Err(error) if is_transient(&error) => self.writable(out.as_fd()),
                Err(error) => Err(error),
            };
            if result.is_err() {
                return (written, result);
            }
        }
        (written, Ok(()))
    }

    /// Fails if the latch is set first.
    pub fn writable(&self, file: BorrowedFd<'_>) -> io::Result<()> {
        if poll(&[file], libc::POLLOUT, Some(self), Duration::MAX) { Ok(()) } else { Err(out_of_time()) }
    }
}

pub fn out_of_time() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "the time to drain has run out")
}

pub fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Whether it can be read, or has ended, within this time.
pub fn readable(file: BorrowedFd<'_>, time: Duration) -> bool {
    poll(&[file], libc::POLLIN, None, time)
}

#[allow(unsafe_code)]
fn poll(files: &[BorrowedFd<'_>], events: i16, latch: Option<&Latch>, time: Duration) -> bool {
    let entry = |file: &BorrowedFd<'_>, events| libc::pollfd { fd: file.as_raw_fd(), events, revents: 0 };
    let ear = latch.map(|latch| entry(&latch.ear.as_fd(), libc::POLLIN));
    let mut entries: Vec<_> = files.iter().map(|file| entry(file, events)).chain(ear).collect();
    let start = Instant::now();
    loop {
        let millis = time.saturating_sub(start.elapsed()).as_nanos().div_ceil(1_000_000).try_into().unwrap_or(-1);
        // SAFETY: the pointer and the count are those of `entries`, and each descriptor in it is borrowed for the call.
        let count = unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as libc::nfds_t, millis) };
        if count >= 0 || !is_transient(&io::Error::last_os_error()) {
            return entries[..files.len()].iter().any(|entry| entry.revents != 0);
        }
    }
}

/// How many datagrams the system has dropped, for want of room in this socket's buffer. Only Linux says.
#[allow(unsafe_code)]
pub fn dropped_datagrams(_socket: BorrowedFd<'_>) -> u32 {
    #[cfg(target_os = "linux")]
    {
        const SO_MEMINFO: libc::c_int = 55;
        let mut counts = [0_u32; libc::SK_MEMINFO_DROPS as usize + 1];
        let (socket, mut len) = (_socket.as_raw_fd(), size_of_val(&counts) as libc::socklen_t);
        // SAFETY: the system writes at most `len` bytes, which is the size of `counts`. The descriptor is borrowed.
        unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, SO_MEMINFO, counts.as_mut_ptr().cast(), &mut len) };
        counts[libc::SK_MEMINFO_DROPS as usize]
    }
    #[cfg(not(target_os = "linux"))]
    0
}

/// How many of the bytes written to a TCP socket its peer has yet to acknowledge. Only Linux says.
#[allow(unsafe_code)]
pub fn unacknowledged_bytes(socket: BorrowedFd<'_>) -> usize {
    let mut bytes: libc::c_int = 0;
    if cfg!(target_os = "linux") {
        // SAFETY: this request writes one `int`, to where the pointer leads. The descriptor is borrowed.
        unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut bytes) };
    }
    bytes.try_into().unwrap_or(0)
}
