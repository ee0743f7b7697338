//! The outputs of a run that has a checkpoint.
//!
//! Text grows in place. Parquet and Arrow can't, so their rows gather in a journal, from which the file is written
//! whenever the run ends.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use followby_formats::RowFile;
use followby_kernel::{Program, Row};

use super::digest::Digest;
use super::folder::{Folder, in_use, open_locked};
use super::tail::Tail;
use crate::cli::failure::Failure;
use crate::cli::outfile::{OutFile, cannot_write, named, sync_folder_of};
use crate::cli::row_files::FilePlan;

struct Growing {
    path: PathBuf,
    rows: RowFile,
    tail: Tail,
}

pub struct Files<'a> {
    program: &'a Program,
    plan: &'a FilePlan,
    growing: Vec<Growing>,
}

/// The file that grows for the output at this position.
fn growing_path(plan: &FilePlan, folder: &Folder, position: usize) -> PathBuf {
    if plan.format.can_grow() { plan.files[position].0.clone() } else { folder.journal(position) }
}

impl<'a> Files<'a> {
    /// With no digests, it empties the files.
    pub fn open(
        program: &'a Program,
        plan: &'a FilePlan,
        folder: &Folder,
        written: Option<&[Digest]>,
    ) -> Result<Self, Failure> {
        let mut growing = Vec::new();
        for (position, (output, rules)) in plan.files.iter().enumerate() {
            if !plan.format.can_grow() {
                // Whether it can be written is better known now than at the end.
                OutFile::replacing(output).map_err(|error| cannot_write(output, &error))?;
            }
            let path = growing_path(plan, folder, position);
            let failure = |error| cannot_write(&path, &error);
            let changed = || folder.refusal(&path, "it no longer holds the rows that the checkpoint counts on");
            let start = written.map_or(Digest::default(), |written| written[position]);
            if start.len > 0 && !path.exists() {
                return Err(changed());
            }
            let file = open_locked(&path).map_err(failure)?.ok_or_else(|| in_use(&path))?;
            if written.is_none() {
                file.set_len(0).and_then(|()| sync_folder_of(&path)).map_err(failure)?;
            }
            let tail = Tail::open(file, start).map_err(failure)?.ok_or_else(changed)?;
            let rows = RowFile::growing(plan.format, program, rules, start.len > 0, tail.clone()).map_err(failure)?;
            growing.push(Growing { path, rows, tail });
        }
        Ok(Self { program, plan, growing })
    }

    pub fn write(&mut self, row: &Row<'_>) -> io::Result<()> {
        let Some(file) = self.plan.file_of[row.rule()].map(|position| &mut self.growing[position]) else {
            return Ok(());
        };
        file.rows.write(row, &[]).map_err(|error| named(&file.path, &error))
    }

    fn each<T>(&mut self, act: impl Fn(&mut Growing) -> io::Result<T>) -> io::Result<Vec<T>> {
        self.growing.iter_mut().map(|file| act(file).map_err(|error| named(&file.path, &error))).collect()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.each(|file| file.rows.flush()).map(drop)
    }

    /// Puts all the rows so far on the disk.
    pub fn sync(&mut self) -> io::Result<Vec<Digest>> {
        self.each(|file| file.rows.flush().and_then(|()| file.tail.sync()))
    }

    /// Leaves each output whole, with just the rows so far.
    pub fn finish(&mut self) -> io::Result<Vec<Digest>> {
        let written = self.sync()?;
        self.each(|file| file.tail.cut())?;
        if self.plan.format.can_grow() {
            return Ok(written);
        }
        let outputs = self.plan.files.iter().zip(&self.growing);
        let copy = |(output, rules): &(PathBuf, Vec<usize>), journal: &Path| {
            let ((out, file), journal) = (OutFile::replacing(output)?, BufReader::new(File::open(journal)?));
            RowFile::from_journal(self.plan.format, self.program, rules, journal, file.try_clone()?)?;
            file.sync_all()?;
            out.commit()?;
            sync_folder_of(output)?;
            Digest::of_file(output)
        };
        outputs.map(|(file, growing)| copy(file, &growing.path).map_err(|error| named(&file.0, &error))).collect()
    }
}

/// For a run that has finished.
pub fn remove_journals(plan: &FilePlan, folder: &Folder) {
    (0..plan.files.len()).for_each(|position| _ = fs::remove_file(folder.journal(position)));
}
