//! Compiles event patterns, written in Esper's EPL, into tables for `followby-kernel`.
//!
//! ```
//! let compiled = followby_compiler::compile(
//!     "create schema Tick(sym string, price double);
//!      @name('jump') select b.sym as sym from pattern [
//!        every a=Tick -> b=Tick(sym = a.sym, price > a.price * 1.1) where timer:within(1 sec)];",
//! )?;
//! assert_eq!(compiled.program.rules()[0].name, "jump");
//! # Ok::<(), followby_compiler::Diagnostics>(())
//! ```
//!
//! The passes are `process`, `syntax`, `check`, `plan` and `emit`. None knows of files, formats or run-time state.

mod causes;
mod check;
mod cron;
mod diagnostic;
mod emit;
mod explain;
mod identity;
mod lint;
mod plan;
mod process;
mod query;
mod regexp;
mod rule;
mod shard;
mod stack;
mod syntax;
mod term;

use causes::Tracking;
pub use diagnostic::{Diagnostic, Diagnostics};
use followby_kernel::tables::{Origin, Tables};
use followby_kernel::{Functions, ImageError, Program, Schema};
use syntax::ast::Statement;

/// Compiles with the default options.
pub fn compile(source: &str) -> Result<Compiled, Diagnostics> {
    Compiler::new().compile(source)
}

/// Compiles a program's source again, so that it tells an observer where each row comes from, and what each partial
/// match does. It gives the same rows, but has no image.
#[doc(hidden)]
pub fn traced(program: &Program) -> Result<Program, Diagnostics> {
    let (Origin { source, zone, schemas }, functions) =
        (program.tables().origin.clone(), program.tables().library.registry());
    let compiler = Compiler { schemas, zone, functions, tracking: Tracking::Trace };
    stack::with_room(|| compiler.compile_plain(&source)).map(|compiled| compiled.program)
}

/// The options of a compilation.
#[derive(Clone, Debug, Default)]
pub struct Compiler {
    schemas: Vec<Schema>,
    zone: Option<String>,
    functions: Functions,
    tracking: Tracking,
}

/// A program, and what the compiler has to say of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    pub program: Program,
    pub warnings: Diagnostics,
}

impl Compiler {
    pub fn new() -> Self {
        Self::default()
    }

    /// The options that an image of any version was compiled with, and its source.
    pub fn of_image(image: &[u8]) -> Result<(Self, String), ImageError> {
        let Origin { source, zone, schemas } = followby_kernel::image::origin(image)?;
        Ok((Self { schemas, zone, ..Self::default() }, source))
    }

    /// Offers an event type, which rules may use with no `create schema`. One that they declare takes its place.
    pub fn schema(mut self, schema: Schema) -> Self {
        self.schemas.push(schema);
        self
    }

    /// The time zone of a `timer:at` that names none. By default, UTC.
    pub fn zone(self, zone: &str) -> Self {
        Self { zone: Some(zone.to_owned()), ..self }
    }

    /// The users' functions and aggregates that rules may call.
    pub fn functions(self, functions: Functions) -> Self {
        Self { functions, ..self }
    }

    /// Works on a thread of its own, so rules at the nesting limit need no large stack from the caller.
    pub fn compile(&self, source: &str) -> Result<Compiled, Diagnostics> {
        stack::with_room(|| {
            let Some(expansion) = process::expand(source, &self.schemas)? else { return self.compile_plain(source) };
            let compiled = self.compile_plain(&expansion.text).map_err(|errors| expansion.trace_back(&errors))?;
            Ok(Compiled { warnings: expansion.trace_back(&compiled.warnings), ..compiled })
        })
    }

    fn compile_plain(&self, source: &str) -> Result<Compiled, Diagnostics> {
        let statements = syntax::parse(source)?;
        let Translation { rules, terms, mut tables } = self.translate(source, &statements, drop)?;
        let schemas: Vec<Schema> = tables.types.iter().map(|table| table.schema.clone()).collect();
        tables.statements =
            identity::statements(source, &statements, &schemas, self.zone.as_deref(), &mut tables.variables);
        for (statement, rules) in tables.statements.iter_mut().zip(rules.split_inclusive(|rule| !rule.is_feeder)) {
            statement.rules = rules.len() as u32;
        }
        tables.groups = shard::groups(&rules, &terms, &tables);
        identity::mark_members(&mut tables);
        let warnings = lint::warnings(source, &statements, &schemas).into();
        let origin = Origin { source: source.to_owned(), zone: self.zone.clone(), schemas: self.schemas.clone() };
        Ok(Compiled { program: Program::from_tables(Tables { origin, ..tables }), warnings })
    }

    fn translate(
        &self,
        source: &str,
        statements: &[Statement],
        noted: impl FnMut(emit::Notes),
    ) -> Result<Translation, Diagnostics> {
        let (mut terms, mut registers) = (term::Terms::default(), emit::Registers::default());
        let mut catalog = check::Catalog::new(self.schemas.clone(), self.zone.clone(), self.functions.clone());
        catalog.causality.tracking = self.tracking;
        let rules = check::rules(source, statements, &mut terms, &mut catalog, &mut registers)?;
        // One test of causes, anywhere, changes what the statements that insert must keep.
        if catalog.causality.is_needed && self.tracking == Tracking::None {
            return Self { tracking: Tracking::Causes, ..self.clone() }.translate(source, statements, noted);
        }
        let tables = emit::tables(&rules, &mut terms, catalog, registers, noted).map_err(|error| vec![error])?;
        Ok(Translation { rules, terms, tables })
    }
}

/// Tables, and the checked rules that they were made from.
struct Translation {
    rules: Vec<rule::Rule>,
    terms: term::Terms,
    tables: Tables,
}
