//! `run --output`: one file for all the rows, or one for each rule.

use std::io;
use std::path::{Path, PathBuf};

use followby::trace::Provenance;
use followby_formats::{OutputFormat, RowFile, printable};
use followby_kernel::{Program, Row};

use super::args::RunArgs;
use super::failure::Failure;
use super::outfile::{OutFile, cannot_write, named};
use super::text;

const RULE_MARK: &str = "{rule}";

/// Which rules' rows go to which files.
pub struct FilePlan {
    pub format: OutputFormat,
    pub files: Vec<(PathBuf, Vec<usize>)>,
    /// For each rule, its file.
    pub file_of: Vec<Option<usize>>,
}

impl FilePlan {
    pub fn new(path: &Path, program: &Program, wanted: &[bool]) -> Result<Self, Failure> {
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
        let mut file_of = vec![None; wanted.len()];
        for (position, (_, rules)) in groups.iter().enumerate() {
            rules.iter().for_each(|&rule| file_of[rule] = Some(position));
        }
        Ok(Self { format, files: groups, file_of })
    }
}

pub struct RowFiles {
    files: Vec<(RowFile, OutFile)>,
    file_of: Vec<Option<usize>>,
}

impl RowFiles {
    /// The text files of a live run are written in place, so that they can be followed.
    pub fn create(plan: FilePlan, run: &RunArgs, program: &Program, is_live: bool) -> Result<Self, Failure> {
        let (sources, notes) = (run.replay.sources(), if run.provenance { &Provenance::KEYS[..] } else { &[] });
        let create = |(path, rules): &(PathBuf, Vec<usize>)| {
            let (out, file) = OutFile::create(path, &sources, is_live && plan.format.can_grow())?;
            Ok((RowFile::new(plan.format, program, rules, notes, file).map_err(|it| cannot_write(path, &it))?, out))
        };
        Ok(Self { files: plan.files.iter().map(create).collect::<Result<_, Failure>>()?, file_of: plan.file_of })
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

/// A rule's name is the user's text, and must not lead out of the folder.
fn file_name(rule: &str) -> String {
    printable(rule).replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "_")
}
