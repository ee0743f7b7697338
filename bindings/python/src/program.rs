//! Compiled rules, and the choices that an engine for them starts with.

use std::num::NonZeroUsize;

use followby::{EngineOptions, Load};
use followby_compiler::{Compiled, Compiler, Diagnostics};
use followby_formats::{feed_schemas, order_event_schema};
use followby_kernel::{self as kernel, Schema};
use pyo3::prelude::*;

use crate::errors::{RulesError, raised};
use crate::source::{Source, read_options};

#[pyclass(frozen, module = "followby._native")]
pub struct Program {
    program: kernel::Program,
    /// The compiler's, as it renders them. Empty if it has none.
    #[pyo3(get)]
    warnings: String,
}

#[pymethods]
impl Program {
    /// `rules` is text or an image. It may leave out the types that the sources bring.
    #[new]
    fn new(py: Python<'_>, rules: &[u8], name: &str, zone: Option<String>, sources: Vec<Py<Source>>) -> PyResult<Self> {
        let zone = read_options(&Vec::from_iter(zone.map(|zone| ("zone".to_owned(), zone))))?.zone;
        let zone = zone.as_ref().and_then(|zone| zone.iana_name());
        py.detach(|| {
            let (result, text) = if kernel::Program::is_image(rules) {
                let opened = Compiler::of_image(rules);
                let (compiler, text) = opened.map_err(|error| RulesError::new_err(format!("{name}: {error}")))?;
                (compiler.compile(&text), text)
            } else {
                let text = str::from_utf8(rules).map_err(|_| {
                    RulesError::new_err(format!("{name}: rules must be UTF-8 text or a compiled image"))
                })?;
                let text = text.strip_prefix('\u{feff}').unwrap_or(text);
                (compile(text, zone, &sources)?, text.to_owned())
            };
            let render = |diagnostics: &Diagnostics| diagnostics.render(name, &text, false).trim_end().to_owned();
            let compiled = result.map_err(|errors| RulesError::new_err(render(&errors)))?;
            Ok(Self { warnings: render(&compiled.warnings), program: compiled.program })
        })
    }

    /// The name and the type of each variable that can be set.
    fn variables(&self) -> Vec<(&str, String)> {
        self.program.variables().map(|(name, ty)| (name, ty.to_string())).collect()
    }
}

/// As for the command, other types are offered only to rules that need them.
fn compile(text: &str, zone: Option<&str>, sources: &[Py<Source>]) -> PyResult<Result<Compiled, Diagnostics>> {
    let compile_with = |offered: Vec<Schema>| {
        let compiler = zone.into_iter().fold(Compiler::new(), Compiler::zone);
        offered.into_iter().fold(compiler, Compiler::schema).compile(text)
    };
    let result = compile_with(vec![order_event_schema()]);
    let Err(errors) = &result else { return Ok(result) };
    let lacks_type = errors.iter().any(|error| error.message().contains("there is no event type"));
    let mut offered = Vec::new();
    for source in sources.iter().map(Py::get) {
        let mut held = source.held();
        let Some((input, _)) = held.as_mut().filter(|(input, _)| lacks_type || input.is_file()) else { continue };
        match input.offered(&source.options) {
            Ok(schemas) => offered.extend(schemas),
            Err(error) if lacks_type => return Err(raised(error)),
            Err(_) => {}
        }
    }
    Ok(if lacks_type || !offered.is_empty() { compile_with([offered, feed_schemas()].concat()) } else { result })
}

#[pyclass(frozen, module = "followby._native")]
pub struct Setup {
    pub program: kernel::Program,
    pub options: EngineOptions,
    /// The rules whose rows are given.
    pub outputs: Vec<usize>,
}

#[pymethods]
impl Setup {
    #[new]
    fn new(
        program: &Bound<'_, Program>,
        only: Vec<String>,
        skip: Vec<String>,
        variables: Vec<(String, String)>,
        tables: Vec<(String, Py<Source>)>,
        memory: Option<usize>,
        horizon: Option<usize>,
    ) -> PyResult<Self> {
        let (py, program) = (program.py(), program.get().program.clone());
        let mut options = EngineOptions::default();
        (options.choices.only, options.choices.skip, options.choices.set) = (only, skip, variables);
        options.memory = memory.unwrap_or(options.memory);
        options.horizon = horizon.and_then(NonZeroUsize::new).map_or(options.horizon, Into::into);
        for (table, source) in &tables {
            let (input, _) = source.get().take()?;
            options.loads.push(py.detach(|| Load::read(&program, table, input)).map_err(raised)?.into());
        }
        let wanted = options.choices.wanted(&program).map_err(raised)?;
        let outputs = (0..wanted.len()).filter(|&rule| wanted[rule] && program.rules()[rule].outputs).collect();
        Ok(Self { program, options, outputs })
    }

    /// The names of the rules whose rows are given.
    fn rules(&self) -> Vec<&str> {
        self.outputs.iter().map(|&rule| self.name(rule)).collect()
    }

    /// Those of them that cannot be sharded, each with the reason.
    fn unsharded(&self) -> PyResult<Vec<(&str, &str)>> {
        let reasons = self.options.unsharded(&self.program).map_err(raised)?.into_iter();
        let shown = reasons.filter(|(rule, _)| self.outputs.binary_search(rule).is_ok());
        Ok(shown.map(|(rule, reason)| (self.name(rule), reason)).collect())
    }
}

impl Setup {
    pub fn name(&self, rule: usize) -> &str {
        &self.program.rules()[rule].name
    }
}
