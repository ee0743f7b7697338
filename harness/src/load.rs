//! Reference data, which fills a table before a replay.

use followby_formats::{Input, ReferenceData, printable};
use followby_kernel::{Engine, EventType, Program};

use crate::choices::unknown;
use crate::error::ReplayError;
use crate::replay::catalog;

/// The rows of a file, read for one of a program's tables.
#[derive(Debug)]
pub struct Load {
    table: EventType,
    /// The statement that declares the table.
    rule: usize,
    data: ReferenceData,
}

impl Load {
    pub fn read(program: &Program, table: &str, input: Input) -> Result<Self, ReplayError> {
        let is_named = |&(_, ty): &(usize, EventType)| program.schema(ty).name == table;
        let Some((position, ty)) = program.event_types().enumerate().find(is_named) else {
            let tables = program.event_types().filter(|&ty| program.is_table(ty));
            return Err(unknown("--load", "table", table, tables.map(|ty| program.schema(ty).name.as_str())));
        };
        let rule = program.table_rule(ty).ok_or_else(|| {
            ReplayError::Usage(format!(
                "--load: `{}` is a stream or a named window, not a table; give its events, with their times, as an input",
                printable(table)
            ))
        })?;
        Ok(Self { table: ty, rule, data: ReferenceData::read(input, &catalog(program), position)? })
    }

    pub(crate) fn warnings(&self) -> &[String] {
        self.data.warnings()
    }

    /// Stops at the first row that the table loses, since rules would give wrong answers without it.
    pub(crate) fn apply<O: followby_kernel::Observer>(&self, engine: &mut Engine<O>) -> Result<(), ReplayError> {
        let program = engine.program().clone();
        let (input, table) = (printable(self.data.input()), printable(&program.schema(self.table).name));
        for (line, row) in self.data.rows() {
            engine.load(self.table, row).map_err(|error| {
                let text = format!("{input}, line {line}: the table `{table}`: {}", error.describe(&program));
                if error.is_limit() { ReplayError::Limit(text) } else { ReplayError::Record(text) }
            })?;
            if engine.rule_counters(self.rule).lost > 0 {
                let or_capped = or_capped(&program, self.rule);
                return Err(ReplayError::Record(format!(
                    "{input}, line {line}: the table `{table}` already has a row with this primary key{or_capped}"
                )));
            }
        }
        Ok(())
    }
}

/// A table's one count of losses covers its cap too.
fn or_capped(program: &Program, rule: usize) -> &'static str {
    if program.tables().statements[rule].cap.is_some() { ", or has reached its cap" } else { "" }
}

/// Says what a rule has lost, and why.
pub fn loss(program: &Program, rule: usize, lost: u64) -> String {
    let lost = indicatif::HumanCount(lost);
    match program.event_types().find(|&ty| program.table_rule(ty) == Some(rule)) {
        Some(table) => format!(
            "the table `{}` lost {lost} of the rows given to it: it already had their primary keys{}",
            printable(&program.schema(table).name),
            or_capped(program, rule)
        ),
        None => format!(
            "rule `{}` reached its cap, and lost {lost} partial matches, events or keys",
            printable(&program.rules()[rule].name)
        ),
    }
}
