//! `run --output`: one file for all the rows, or one for each rule.

use std::io;
use std::path::{Path, PathBuf};

use followby::trace::Provenance;
use followby_formats::{OutputFormat, RowFile, printable};
use followby_kernel::{Program, Row};

use super::args::RunArgs;
use super::failure::Failure;
use super::outfile::{OutFile, cannot_write};
use super::text;

const RULE_MARK: &str = "{rule}";

pub struct RowFiles {
    files: Vec<(RowFile, OutFile)>,
    /// For each rule, its file.
    file_of: Vec<Option<usize>>,
}

impl RowFiles {
    /// The text files of a live run are written in place, so that they can be followed.
    pub fn create(
        path: &Path,
        run: &RunArgs,
        program: &Program,
        wanted: &[bool],
        is_live: bool,
    ) -> Result<Self, Failure> {
        let format = OutputFormat::of_path(path).filter(|&format| format != OutputFormat::Tape).ok_or_else(|| {
            Failure::usage(format!(
                "--output {}: its name must end in .jsonl, .csv, .parquet or .arrow",
                text::path(path)
            ))
        })?;
        let rules = (0..wanted.len()).filter(|&rule| wanted[rule] && program.rules()[rule].outputs);
        let mut groups: Vec<(PathBuf, Vec<usize>)> = Vec::new();
        match path.to_str().filter(|name| name.contains(RULE_MARK)) {
            None => groups.push((path.to_owned(), rules.collect())),
            Some(pattern) => {
                for rule in rules {
                    let path = PathBuf::from(pattern.replace(RULE_MARK, &file_name(&program.rules()[rule].name)));
                    // Some file systems ignore letter case, so such rules share a file on all.
                    match groups.iter_mut().find(|(known, _)| known.as_os_str().eq_ignore_ascii_case(&path)) {
                        Some((_, rules)) => rules.push(rule),
                        None => groups.push((path, vec![rule])),
                    }
                }
            }
        }
        let (sources, notes) = (run.replay.sources(), if run.provenance { &Provenance::KEYS[..] } else { &[] });
        let mut made = Self { files: Vec::new(), file_of: vec![None; wanted.len()] };
        for (path, rules) in groups {
            let (out, file) = OutFile::create(&path, &sources, is_live && format.can_grow())?;
            rules.iter().for_each(|&rule| made.file_of[rule] = Some(made.files.len()));
            made.files.push((
                RowFile::new(format, program, &rules, notes, file).map_err(|it| cannot_write(&path, &it))?,
                out,
            ));
        }
        Ok(made)
    }

    pub fn write(&mut self, row: &Row<'_>, notes: &[Vec<u8>]) -> io::Result<()> {
        let Some(index) = self.file_of[row.rule()] else { return Ok(()) };
        let (file, out) = &mut self.files[index];
        file.write(row, notes).map_err(|error| named(out.path(), &error))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.files.iter_mut().try_for_each(|(file, out)| file.flush().map_err(|error| named(out.path(), &error)))
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.files.drain(..).try_for_each(|(file, out)| {
            let path = out.path().to_owned();
            file.finish().and_then(|()| out.commit()).map_err(|error| named(&path, &error))
        })
    }
}

fn named(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", text::path(path)))
}

/// A rule's name is the user's text, and must not lead out of the folder.
fn file_name(rule: &str) -> String {
    printable(rule).replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "_")
}
