//! A file that a command writes. It takes its name only once it is whole, and never replaces what the command reads.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use super::failure::Failure;
use super::text;

const PART: &str = ".part";

pub struct OutFile {
    path: PathBuf,
    /// Where it is being written, and where it is to go, unless it is written in place.
    pending: Option<(TempPath, PathBuf)>,
}

/// Refuses an output that is one of the files that the command reads.
pub fn spare_sources(path: &Path, sources: &[&Path]) -> Result<(), Failure> {
    let existing = fs::metadata(path).ok();
    let Some(source) = sources.iter().find(|source| existing.as_ref().is_some_and(|it| is_same(source, path, it)))
    else {
        return Ok(());
    };
    let source = if *source == Path::new("-") { "standard input's file".to_owned() } else { text::path(source) };
    Err(Failure::usage(format!("{}: the output would overwrite {source}; give it another name", text::path(path))))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Puts a file's name on the disk, where the system has a way to.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder_of(&fs::canonicalize(path)?))?.sync_all() } else { Ok(()) }
}

impl OutFile {
    /// One that `grows` is written in place, so that it can be read meanwhile. So is a pipe or a device.
    pub fn create(path: &Path, sources: &[&Path], grows: bool) -> Result<(Self, File), Failure> {
        spare_sources(path, sources)?;
        let made = if grows || fs::metadata(path).is_ok_and(|it| !it.is_file()) {
            File::create(path).map(|file| (Self { path: path.to_owned(), pending: None }, file))
        } else {
            Self::beside(path, Builder::new().prefix(".followby-"))
        };
        made.map_err(|error| cannot_write(path, &error))
    }

    /// Its temporary name is always the same, so it takes the place of one that a killed run has left.
    pub fn replacing(path: &Path) -> io::Result<(Self, File)> {
        let prefix =
            format!(".followby-{:08x}", crc32fast::hash(path.file_name().unwrap_or_default().as_encoded_bytes()));
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        _ = fs::remove_file(folder_of(&target).join(format!("{prefix}{PART}")));
        Self::beside(path, Builder::new().prefix(&prefix).rand_bytes(0))
    }

    fn beside(path: &Path, names: &mut Builder<'_, '_>) -> io::Result<(Self, File)> {
        // Through a link, it is the linked file that is replaced.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let (file, temporary) =
            names.suffix(PART).make_in(folder_of(&target), |path| File::create_new(path))?.into_parts();
        fs::metadata(path).map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        Ok((Self { path: path.to_owned(), pending: Some((temporary, target)) }, file))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives the file its name. If it is dropped instead, it is removed.
    pub fn commit(self) -> io::Result<()> {
        self.pending.map_or(Ok(()), |(temporary, target)| temporary.persist(target).map_err(|error| error.error))
    }
}

pub fn named(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", text::path(path)))
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    if error.kind() == io::ErrorKind::BrokenPipe {
        return followby::ReplayError::Output(error.kind().into()).into();
    }
    Failure::usage(format!("{}: cannot write it: {error}", text::path(path)))
}

#[cfg(unix)]
fn is_same(source: &Path, _: &Path, output: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    let source = fs::metadata(if source == Path::new("-") { Path::new("/dev/stdin") } else { source });
    output.is_file() && source.is_ok_and(|source| (source.dev(), source.ino()) == (output.dev(), output.ino()))
}

#[cfg(not(unix))]
fn is_same(source: &Path, output: &Path, _: &Metadata) -> bool {
    fs::canonicalize(source).is_ok_and(|source| fs::canonicalize(output).is_ok_and(|output| output == source))
}
