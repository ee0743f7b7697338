//! `followby demo`: generates a day of order flow, and replays the surveillance example over it as `run` would.

mod incident;
mod market;
mod wire;

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind};
use std::path::Path;

use console::style;
use indicatif::HumanBytes;

use super::args::{DemoArgs, ReplayArgs, ReplayOptions, RulesArgs, RunArgs};
use super::failure::{Failure, Status};
use super::run;
use super::text::{self, note};

const RULES: &str = include_str!("../../../../examples/surveillance/rules.epl");

pub fn demo(args: &DemoArgs) -> Result<Status, Failure> {
    let cannot_write =
        |path: &Path, error: io::Error| Failure::usage(format!("{}: cannot write it: {error}", text::path(path)));
    let scratch;
    let folder = if let Some(folder) = &args.keep {
        fs::create_dir_all(folder).map_err(|error| cannot_write(folder, error))?;
        folder.as_path()
    } else {
        scratch = tempfile::tempdir().map_err(|error| cannot_write(&std::env::temp_dir(), error))?;
        scratch.path()
    };
    let (rules, orders) = (folder.join("surveillance.epl"), folder.join("demo.itch"));
    write_rules(&rules).map_err(|error| cannot_write(&rules, error))?;
    let size = write_orders(&orders, args.events).map_err(|error| cannot_write(&orders, error))?;

    let command = format!("followby run {} {}", text::path(&rules), text::path(&orders));
    let (size, planted) = (HumanBytes(size), incident::PLANTED.len());
    note(&format!("Made up a day of ITCH 5.0 order flow ({size}), with {planted} incidents planted.\n\n"));
    let replay =
        ReplayArgs { rules: RulesArgs { rules, zone: None }, inputs: vec![orders], options: ReplayOptions::default() };
    let (report, recovery) = Default::default();
    let status = run::run(&RunArgs { replay, output: None, provenance: false, profile: false, report, recovery })?;
    let advice = match args.keep {
        Some(_) => format!("To replay it again: {command}"),
        None => "To keep the file and edit the rules: followby demo --keep DIR".to_owned(),
    };
    note(&format!("\n{}\n", style(advice).for_stderr().dim()));
    Ok(status)
}

/// Never overwrites rules that the user has edited.
fn write_rules(path: &Path) -> io::Result<()> {
    match fs::read(path) {
        Ok(found) if found == RULES.as_bytes() => Ok(()),
        Ok(_) => {
            Err(io::Error::new(ErrorKind::AlreadyExists, "it holds other rules; move it, or choose another folder"))
        }
        Err(_) => fs::write(path, RULES),
    }
}

fn write_orders(path: &Path, events: u64) -> io::Result<u64> {
    let mut out = BufWriter::with_capacity(256 << 10, File::create(path)?);
    market::write_day(&mut out, events)?;
    Ok(out.into_inner()?.metadata()?.len())
}
