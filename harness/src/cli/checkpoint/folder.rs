//! The folder of a run's checkpoint, which one process has at a time.
//!
//! A checkpoint is written under another name, synced, and then renamed. So at any moment the folder has a whole one.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::record::Record;
use crate::cli::failure::Failure;
use crate::cli::outfile::{cannot_write, named, sync_folder_of};
use crate::cli::text;

/// A process that has just been killed takes a moment to let go.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

pub struct Folder {
    path: PathBuf,
    /// The system unlocks it when the process ends, however that is.
    _lock: File,
}

/// Opens a file as it is, or makes it, and locks it. With none, another process has it.
pub fn open_locked(path: &Path) -> io::Result<Option<File>> {
    let (file, start) =
        (File::options().read(true).write(true).create(true).truncate(false).open(path)?, Instant::now());
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_PATIENCE => return Ok(None),
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PATIENCE / 50),
        }
    }
}

pub fn in_use(path: &Path) -> Failure {
    Failure::usage(format!("{}: another followby is using it", text::path(path)))
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let lock = fs::create_dir_all(path).and_then(|()| open_locked(&path.join("lock")));
        let lock = lock.and_then(|lock| sync_folder_of(path).map(|()| lock));
        let lock = lock.map_err(|error| cannot_write(path, &error))?.ok_or_else(|| in_use(path))?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.path.join("checkpoint")
    }

    /// Of the output at this position.
    pub fn journal(&self, position: usize) -> PathBuf {
        self.path.join(format!("rows-{position}.journal"))
    }

    /// Says why the run can't go on from here. `file` is the one at fault.
    pub fn refusal(&self, file: &Path, cause: &str) -> Failure {
        Failure::usage(format!("{}: {cause}; to start again, remove {}", text::path(file), text::path(&self.path)))
    }

    pub fn read(&self) -> Result<Option<Record>, Failure> {
        let path = self.checkpoint();
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Failure::usage(format!("{}: cannot read it: {error}", text::path(&path)))),
            Ok(bytes) => Record::decode(&bytes).map(Some).map_err(|cause| self.refusal(&path, &cause)),
        }
    }

    /// After an error, the last checkpoint stands.
    pub fn write(&self, record: &Record) -> io::Result<()> {
        let (path, next) = (self.checkpoint(), self.path.join("checkpoint.part"));
        let write = || {
            let (mut file, (head, snapshot)) = (File::create(&next)?, record.encode());
            file.write_all(&head)?;
            file.write_all(snapshot)?;
            file.sync_all()?;
            fs::rename(&next, &path)?;
            sync_folder_of(&path)
        };
        write().inspect_err(|_| _ = fs::remove_file(&next)).map_err(|error| named(&path, &error))
    }
}
