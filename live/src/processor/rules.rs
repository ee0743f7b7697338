//! A processor's rule file, compiled, and checked against what the network's file says of it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use followby_compiler::Compiler;
use followby_formats::{Catalog, Input, ReferenceData, feed_schemas, order_event_schema};
use followby_kernel::{Engine, EngineBuilder, EventType, ImageError, Literal, Program};

use crate::config::{At, Processor, Setting};
use crate::part::log_lines;
use crate::stream::catalog_of;
use crate::{Error, list};

const FILE_BYTES_MAX: u64 = 1 << 30;

pub struct Rules {
    pub program: Program,
    pub catalog: Arc<Catalog>,
    /// The program's name for each of the catalog's types.
    pub types: Vec<EventType>,
    /// For each rule, the positions among `outputs` of the streams that its rows go to.
    pub routes: Vec<Vec<usize>>,
    /// Each table that is loaded, with its rule and its rows.
    tables: Vec<(EventType, usize, At<ReferenceData>)>,
}

/// The streams that it writes to, each once.
pub fn outputs(config: &Processor) -> Vec<&str> {
    let mut outputs: Vec<_> = config.outputs().map(|(stream, _)| stream).collect();
    outputs.sort_unstable();
    outputs.dedup();
    outputs
}

pub fn read(file: &At<impl AsRef<Path>>) -> Result<Vec<u8>, Error> {
    let (path, mut bytes) = (file.value.as_ref(), Vec::new());
    let read = File::open(path).and_then(|file| match file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)? as u64 {
        ..=FILE_BYTES_MAX => Ok(bytes),
        _ => Err(io::Error::other("it is past the limit of 1 GB")),
    });
    read.map_err(|error| Error::new(&file.place, format!("cannot read {}: {error}", path.display())))
}

/// The bytes are EPL text or an image.
fn compile(name: &str, bytes: &[u8], zone: Option<&str>) -> Result<Program, Error> {
    let refused = |error: ImageError| Error::new(name, error);
    let (result, source) = match Program::from_image(bytes) {
        Ok(program) => return Ok(program),
        Err(ImageError::OtherTables) => {
            let (compiler, source) = Compiler::of_image(bytes).map_err(refused)?;
            (compiler.compile(&source), source)
        }
        Err(ImageError::NotAnImage) => {
            let text = str::from_utf8(bytes).map_err(|_| Error::new(name, "rules must be UTF-8 text or an image"))?;
            let text = text.strip_prefix('\u{feff}').unwrap_or(text);
            let plain = zone.into_iter().fold(Compiler::new().schema(order_event_schema()), Compiler::zone);
            // The feeds' types are offered only to rules that need them, so that others may use their names.
            let result = plain.compile(text).or_else(|errors| {
                let lacks_type = errors.iter().any(|error| error.message().contains("there is no event type"));
                if lacks_type {
                    feed_schemas().into_iter().fold(plain, Compiler::schema).compile(text)
                } else {
                    Err(errors)
                }
            });
            (result, text.to_owned())
        }
        Err(error) => return Err(refused(error)),
    };
    let compiled = result.map_err(|errors| Error(errors.render(name, &source, false).trim_end().to_owned() + "\n"))?;
    if !compiled.warnings.is_empty() {
        log_lines(&format!("{}\n", compiled.warnings.render(name, &source, false).trim_end()));
    }
    Ok(compiled.program)
}

impl Rules {
    pub fn new(config: &Processor, bytes: &[u8], zone: Option<&str>) -> Result<Self, Error> {
        let name = config.rules.value.display().to_string();
        let program = compile(&name, bytes, zone)?;
        // An editor may empty a file before it writes it, and a swap to no rules would drop all state.
        if program.rules().is_empty() {
            return Err(Error::new(&name, "it has no rules"));
        }
        let (catalog, types) = (catalog_of(&program), Vec::from_iter(program.event_types()));
        let tables = config.load.iter().map(|(table, file)| {
            let found = program.event_type(table).and_then(|ty| Some((ty, program.table_rule(ty)?)));
            let (ty, rule) = found.ok_or_else(|| {
                let tables =
                    types.iter().filter(|&&ty| program.is_table(ty)).map(|&ty| program.schema(ty).name.as_str());
                Error::new(&file.place, format!("{name} has no table `{table}`; its tables are {}", list(tables)))
            })?;
            let data = Input::open(&file.value).and_then(|input| ReferenceData::read(input, &catalog, ty.index()));
            let value = data.map_err(|error| Error::new(&file.place, error))?;
            Ok((ty, rule, At { value, place: file.place.clone() }))
        });
        let tables = tables.collect::<Result<_, Error>>()?;
        Ok(Self { routes: routes(config, &program)?, program, catalog, types, tables })
    }

    pub fn builder(&self, config: &Processor) -> EngineBuilder {
        config.horizon.into_iter().fold(Engine::builder(&self.program), EngineBuilder::horizon)
    }

    /// Fills the tables whose rules are not among those `kept`, and lets their rows go.
    pub fn load_tables(&mut self, engine: &mut Engine, kept: &[usize]) -> Result<(), Error> {
        for (ty, rule, data) in self.tables.drain(..).filter(|(_, rule, _)| !kept.contains(rule)) {
            for (line, row) in data.value.rows() {
                let cause = match engine.load(ty, row) {
                    Err(error) => error.describe(&self.program),
                    Ok(()) if engine.rule_counters(rule).lost > 0 => {
                        "the table has this key, or is at its cap".to_owned()
                    }
                    Ok(()) => continue,
                };
                return Err(Error::new(&data.place, format!("{}, line {line}: {cause}", data.value.input())));
            }
        }
        Ok(())
    }
}

fn routes(config: &Processor, program: &Program) -> Result<Vec<Vec<usize>>, Error> {
    let names = || program.rules().iter().filter(|rule| rule.outputs).map(|rule| rule.name.as_str());
    if let Some((rule, streams)) = config.routes.iter().find(|(rule, _)| names().all(|name| name != rule)) {
        let cause = format!("{} has no rule `{rule}`; its rules are {}", config.rules.value.display(), list(names()));
        return Err(Error::new(&streams.place, cause));
    }
    let outputs = outputs(config);
    let route = |rule: &followby_kernel::RuleInfo| {
        let own = config.routes.iter().find(|(name, _)| *name == rule.name).map(|(_, streams)| streams);
        match own.or(config.to.as_ref()) {
            Some(streams) => {
                Ok((0..outputs.len()).filter(|&at| streams.value.iter().any(|it| it == outputs[at])).collect())
            }
            None if !rule.outputs || rule.columns.is_empty() => Ok(Vec::new()),
            None => {
                let cause = format!("the rows of rule `{}` have nowhere to go; add `to`, or a route", rule.name);
                Err(Error::new(&config.name.place, cause))
            }
        }
    };
    program.rules().iter().map(route).collect()
}

pub fn set_variables(config: &Processor, engine: &mut Engine) -> Result<(), Error> {
    config.set.iter().try_for_each(|(name, setting)| {
        let value = match &setting.value {
            Setting::Bool(value) => Literal::Bool(*value),
            Setting::Long(value) => Literal::Long(*value),
            Setting::Double(value) => Literal::Double(*value),
            Setting::Text(value) => Literal::Text(value),
        };
        engine.set_variable(name, value).map_err(|error| Error::new(&setting.place, format!("`{name}`: {error}")))
    })
}
