//! Loads a rule file, which is EPL text or an image.

use std::fs::File;
use std::io::Read;

use followby_compiler::{Compiled, Compiler, Diagnostics};
use followby_formats::{feed_schemas, order_event_schema};
use followby_kernel::{ImageError, Program, Schema};

use super::args::RulesArgs;
use super::failure::Failure;
use super::inputs::Inputs;
use super::text::{self, note};

/// Stops a tick file, given in the rules' place, from filling the memory.
const FILE_BYTES_MAX: u64 = 1 << 30;

pub struct RuleFile<'a> {
    args: &'a RulesArgs,
    name: String,
    pub bytes: Vec<u8>,
}

pub fn read(args: &RulesArgs) -> Result<RuleFile<'_>, Failure> {
    let (name, mut bytes) = (text::path(&args.rules), Vec::new());
    File::open(&args.rules)
        .and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
        .map_err(|error| Failure::usage(format!("{name}: cannot read the rules: {error}")))?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(Failure::usage(format!("{name}: the rules are past the limit of {} GB", FILE_BYTES_MAX >> 30)));
    }
    Ok(RuleFile { args, name, bytes })
}

/// The same rules, compiled so that a replay can follow each event and each partial match.
pub fn traced(program: &Program) -> Result<Program, Failure> {
    let render = |errors: Diagnostics| errors.render("the rules", program.source(), console::colors_enabled_stderr());
    followby_compiler::traced(program).map_err(|errors| Failure::bad_rules(render(errors)))
}

impl RuleFile<'_> {
    /// Loads the image, or compiles the text and prints its warnings. Another version's image is compiled again.
    pub fn program(&self) -> Result<Program, Failure> {
        self.program_for(&mut Inputs::default())
    }

    /// As `program`, for rules that may leave out the types that these inputs bring.
    pub fn program_for(&self, inputs: &mut Inputs) -> Result<Program, Failure> {
        match Program::from_image(&self.bytes) {
            Err(ImageError::NotAnImage | ImageError::OtherTables) => Ok(self.compile_for(inputs)?.program),
            Err(error) => Err(self.bad_image(&error)),
            Ok(program) => {
                self.warn_of_other_zone(&program);
                Ok(program)
            }
        }
    }

    /// An image's `timer:at` is bound to the zone that it was compiled with.
    fn warn_of_other_zone(&self, program: &Program) {
        let tables = program.tables();
        let compiled = tables.origin.zone.as_deref().unwrap_or("UTC");
        if self.args.zone.as_ref().is_some_and(|zone| zone.name != compiled) && !tables.zones.is_empty() {
            note(&format!(
                "warning: {}: --zone does not move this image's `timer:at`; compile the rules again with it\n",
                self.name
            ));
        }
    }

    /// Compiles the text, or the source that the image embeds.
    pub fn compile(&self) -> Result<Compiled, Failure> {
        self.compile_for(&mut Inputs::default())
    }

    fn compile_for(&self, inputs: &mut Inputs) -> Result<Compiled, Failure> {
        if Program::is_image(&self.bytes) {
            let (compiler, source) = Compiler::of_image(&self.bytes).map_err(|error| self.bad_image(&error))?;
            let compiled = self.report(compiler.compile(&source), &source)?;
            self.warn_of_other_zone(&compiled.program);
            return Ok(compiled);
        }
        let source = str::from_utf8(&self.bytes).map_err(|error| {
            let line = 1 + self.bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
            Failure::usage(format!("{}, line {line}: rules must be UTF-8 text or a compiled image", self.name))
        })?;
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        // Other types are offered only to rules that need them: `insert into Trade` is free to make a type of its own.
        let mut result = self.compiler(vec![order_event_schema()]).compile(source);
        if let Err(errors) = &result {
            let lacks_type = errors.render(&self.name, source, false).contains("there is no event type");
            let offered = inputs.offered(lacks_type)?;
            if lacks_type || !offered.is_empty() {
                result = self.compiler([offered, feed_schemas()].concat()).compile(source);
            }
        }
        self.report(result, source)
    }

    fn compiler(&self, offered: Vec<Schema>) -> Compiler {
        let compiler = offered.into_iter().fold(Compiler::new(), Compiler::schema);
        match &self.args.zone {
            Some(zone) => compiler.zone(&zone.name),
            None => compiler,
        }
    }

    fn bad_image(&self, error: &ImageError) -> Failure {
        Failure::usage(format!("{}: {error}", self.name))
    }

    fn report(&self, result: Result<Compiled, Diagnostics>, source: &str) -> Result<Compiled, Failure> {
        let render = |diagnostics: &Diagnostics| {
            diagnostics.render(&self.name, source, console::colors_enabled_stderr()).trim_end().to_owned() + "\n"
        };
        let compiled = result.map_err(|errors| Failure::bad_rules(render(&errors)))?;
        if !compiled.warnings.is_empty() {
            note(&(render(&compiled.warnings) + "\n"));
        }
        Ok(compiled)
    }
}
