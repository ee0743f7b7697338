//! All that decides a run's rows, by which a checkpoint knows its own run.
//!
//! Files go by their contents, so that a run can move to another folder or machine. Checkpoints hold these keys and
//! values, so they are a format.

use std::collections::BTreeMap;
use std::path::Path;

use clap::CommandFactory;
use clap::parser::ValueSource;
use followby_formats::Input;

use super::digest::Digest;
use crate::cli::args::{Args, RunArgs};
use crate::cli::failure::Failure;
use crate::cli::text;

/// These change no row. Any other option that is given counts, so a new one needs no code here.
const FREE_OPTIONS: [&str; 7] = ["batch", "checkpoint", "checkpoint-every", "isa", "memory", "speed", "threads"];
const RULES: &str = "the rules";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity(pub BTreeMap<String, Vec<String>>);

fn contents(digest: Digest) -> String {
    format!("{} bytes with CRC-32 {:08x}", digest.len, digest.crc)
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The name counts too, since it may give a symbol or a format.
fn file(path: &Path) -> Result<Vec<String>, Failure> {
    let digest = Digest::of_file(path)
        .map_err(|error| Failure::bad_input(&format!("{}: cannot read it: {error}", text::path(path))))?;
    Ok(vec![name(path), contents(digest)])
}

/// The options of this process's `run`, as they were spelt.
fn options() -> BTreeMap<String, Vec<String>> {
    let grammar = Args::command();
    let given = grammar.clone().get_matches();
    let (grammar, given) = grammar.find_subcommand("run").zip(given.subcommand_matches("run")).expect("this is a run");
    let options = grammar.get_arguments().filter_map(|option| {
        let (id, long) = (option.get_id().as_str(), option.get_long().filter(|long| !FREE_OPTIONS.contains(long))?);
        let values = given.get_raw(id).filter(|_| given.value_source(id) != Some(ValueSource::DefaultValue))?;
        Some((format!("--{long}"), values.map(|value| value.to_string_lossy().into_owned()).collect()))
    });
    options.collect()
}

impl Identity {
    /// It reads the inputs whole.
    pub fn of(run: &RunArgs, output: &Path, rules: &[u8]) -> Result<Self, Failure> {
        let mut parts = options();
        parts.insert(RULES.to_owned(), vec![contents(Digest::default().and(rules))]);
        parts.insert("--output".to_owned(), vec![name(output)]);
        for (number, path) in (1..).zip(&run.replay.inputs) {
            parts.insert(format!("input {number}"), file(path)?);
            if let Some(companion) = Input::companion(path) {
                parts.insert(format!("the file beside input {number}"), file(&companion)?);
            }
        }
        parts.remove("--load");
        for (table, path) in &run.replay.options.load {
            parts.entry(format!("--load {table}")).or_default().extend(file(path)?);
        }
        Ok(Self(parts))
    }

    /// The first way in which it differs from an earlier run's.
    pub fn change_from(&self, earlier: &Self) -> Option<String> {
        let key = earlier.0.keys().chain(self.0.keys()).find(|&key| earlier.0.get(key) != self.0.get(key))?;
        let [then, now] = [earlier, self].map(|run| run.0.get(key).map_or("not given".to_owned(), |it| it.join(", ")));
        Some(if key == RULES {
            "the rules have changed".to_owned()
        } else {
            format!("{key} was {then}, and is now {now}")
        })
    }
}
