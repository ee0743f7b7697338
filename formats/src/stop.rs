//! A request to stop, which reaches a reader even while it waits for a pipe.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Another thread or a signal handler sets the flag. By default there is none.
#[derive(Clone, Debug, Default)]
pub struct Stop(Option<Arc<AtomicBool>>);

impl Stop {
    pub fn on(flag: Arc<AtomicBool>) -> Self {
        Self(Some(flag))
    }

    pub fn is_asked(&self) -> bool {
        self.0.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// The error is not of the kind `Interrupted`, since readers try again after those.
    pub(crate) fn check(&self) -> io::Result<()> {
        if self.is_asked() { Err(io::Error::other("the reading was stopped")) } else { Ok(()) }
    }

    pub(crate) fn pipe(&self, file: File) -> Box<dyn Read + Send> {
        #[cfg(unix)]
        if self.0.is_some() {
            return Box::new(Pipe { file, stop: self.clone() });
        }
        Box::new(file)
    }

    pub(crate) fn standard_input(&self) -> Box<dyn Read + Send> {
        // `Stdin` has a buffer, which `poll` can't see.
        #[cfg(unix)]
        if let (Some(_), Ok(own)) = (&self.0, std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()) {
            return self.pipe(own.into());
        }
        Box::new(io::stdin())
    }
}

#[cfg(unix)]
struct Pipe {
    file: File,
    stop: Stop,
}

#[cfg(unix)]
impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        while let Ok(0) | Err(rustix::io::Errno::INTR) =
            poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&PATIENCE))
        {
            self.stop.check()?;
        }
        let count = self.file.read(buffer)?;
        // Ctrl-C ends the writer too, perhaps within a line, which must not pass for the input's last.
        if count == 0 { self.stop.check().map(|()| 0) } else { Ok(count) }
    }
}
