//! A file that a command writes. It takes its name only once it is whole, and never replaces what the command reads.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use super::failure::Failure;
use super::text;

pub struct OutFile {
    path: PathBuf,
    /// Where it is being written, and where it is to go, unless it is written in place.
    pending: Option<(TempPath, PathBuf)>,
}

impl OutFile {
    /// One that `grows` is written in place, so that it can be read meanwhile. So is a pipe or a device.
    pub fn create(path: &Path, sources: &[&Path], grows: bool) -> Result<(Self, File), Failure> {
        let existing = fs::metadata(path).ok();
        if let Some(source) =
            sources.iter().find(|source| existing.as_ref().is_some_and(|it| is_same(source, path, it)))
        {
            let source =
                if *source == Path::new("-") { "standard input's file".to_owned() } else { text::path(source) };
            return Err(Failure::usage(format!(
                "{}: the output would overwrite {source}; give it another name",
                text::path(path)
            )));
        }
        let create = || {
            if grows || existing.as_ref().is_some_and(|it| !it.is_file()) {
                return Ok((None, File::create(path)?));
            }
            // Through a link, it is the linked file that is replaced.
            let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
            let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let made =
                Builder::new().prefix(".followby-").suffix(".part").make_in(folder, |path| File::create_new(path));
            let (file, temporary) = made?.into_parts();
            existing.as_ref().map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            Ok((Some((temporary, target)), file))
        };
        let (pending, file) = create().map_err(|error| cannot_write(path, &error))?;
        Ok((Self { path: path.to_owned(), pending }, file))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives the file its name. If it is dropped instead, it is removed.
    pub fn commit(self) -> io::Result<()> {
        self.pending.map_or(Ok(()), |(temporary, target)| temporary.persist(target).map_err(|error| error.error))
    }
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
