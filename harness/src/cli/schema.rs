//! `followby schema`: the `create schema` statements that fit some inputs.

use std::collections::HashSet;
use std::path::PathBuf;

use followby::ReplayError;
use followby_formats::{Input, ReadOptions, printable};
use followby_kernel::{Contents, Field, Schema, Type};

use super::args::{Zone, zone};
use super::failure::{Failure, Status};
use super::input::InputOptions;
use super::inputs::Inputs;
use super::text::{print, warn};

const LINE_LEN_MAX: usize = 120;

#[derive(Debug, clap::Args)]
pub struct SourceArgs {
    /// A file in any format that `run` reads; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The time zone of text times with no offset, such as Europe/London [default: UTC]
    #[arg(long, value_parser = zone, help_heading = "Input")]
    pub zone: Option<Zone>,
    #[command(flatten)]
    options: InputOptions,
}

impl SourceArgs {
    pub fn inputs(&self) -> Inputs {
        Inputs::new(&self.inputs, self.options.read_options(self.zone.as_ref()))
    }
}

pub fn schema(args: &SourceArgs) -> Result<Status, Failure> {
    let (mut inputs, options) = args.inputs().open()?;
    let statements: Vec<String> = fitting(&mut inputs, &options)?.iter().filter_map(statement).collect();
    if statements.is_empty() {
        warn("the input has no events");
        return Ok(Status::Done);
    }
    print(&statements.join("\n"))
}

/// The types that fit all the inputs.
pub fn fitting(inputs: &mut [Input], options: &ReadOptions) -> Result<Vec<Schema>, Failure> {
    let mut all: Vec<Schema> = Vec::new();
    for input in inputs {
        for schema in input.schemas(options).map_err(ReplayError::Input)? {
            match all.iter_mut().find(|known| known.name == schema.name) {
                Some(known) => widen(known, schema)?,
                None => all.push(schema),
            }
        }
    }
    Ok(all)
}

/// Makes a type fit another input's events too.
fn widen(known: &mut Schema, other: Schema) -> Result<(), Failure> {
    let is_plain = |field: &Field| field.contents == Contents::Value && field.ty != Type::Object;
    let is_flat = known.fields.iter().chain(&other.fields).all(is_plain);
    if !is_flat && *known != other {
        let name = printable(&known.name);
        return Err(Failure::usage(format!(
            "the inputs differ in the nested fields of `{name}`; take them one at a time"
        )));
    }
    for field in other.fields {
        let Some(own) = known.fields.iter_mut().find(|own| own.name == field.name) else {
            known.fields.push(field);
            continue;
        };
        own.ty = match (own.ty, field.ty) {
            (one, other) if one == other => one,
            (Type::Int | Type::Long, Type::Int | Type::Long) => Type::Long,
            (Type::Int | Type::Long | Type::Double, Type::Int | Type::Long | Type::Double) => Type::Double,
            _ => Type::Text,
        };
    }
    Ok(())
}

/// Backquotes take any other name.
fn can_be_spelled(name: &str) -> bool {
    let can = !name.is_empty() && !name.contains('`') && printable(name) == name;
    if !can {
        warn(&format!("no rule can spell the name \"{}\", so it is left out", printable(name)));
    }
    can
}

/// Any name but a plain word that isn't reserved gets backquotes.
fn spelling(name: &str) -> String {
    let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let is_plain = is_word && followby_compiler::compile(&format!("create schema {name}(x int);")).is_ok();
    if is_plain { name.to_owned() } else { format!("`{name}`") }
}

fn statement(schema: &Schema) -> Option<String> {
    let mut seen = HashSet::new();
    let fields =
        schema.declared().map(|(_, field)| field).filter(|it| can_be_spelled(&it.name) && seen.insert(&it.name));
    let fields = fields.map(|field| {
        let ty = match &field.contents {
            Contents::Event { event_type, .. } => spelling(event_type),
            Contents::Events { event_type } => spelling(event_type) + "[]",
            _ => field.type_name(),
        };
        format!("{} {ty}", spelling(&field.name))
    });
    let (name, fields) = (can_be_spelled(&schema.name).then(|| spelling(&schema.name))?, fields.collect::<Vec<_>>());
    let line = format!("create schema {name}({});", fields.join(", "));
    Some(if line.len() <= LINE_LEN_MAX {
        line
    } else {
        format!("create schema {name}(\n  {}\n);", fields.join(",\n  "))
    })
}
