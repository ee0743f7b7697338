//! Which rules a replay runs, and the values that its variables start with.

use followby_formats::printable;
use followby_kernel::{Engine, Literal, Program, Type};

use crate::error::ReplayError;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Choices {
    /// The names of the rules whose rows are wanted. With none, all are.
    pub only: Vec<String>,
    pub skip: Vec<String>,
    /// Variables, and their values as text.
    pub set: Vec<(String, String)>,
}

fn literal(text: &str, ty: Type) -> Option<Literal<'_>> {
    match ty {
        Type::Text => Some(Literal::Text(text)),
        _ if text.eq_ignore_ascii_case("null") => Some(Literal::Null),
        Type::Bool => text.to_ascii_lowercase().parse().ok().map(Literal::Bool),
        Type::Int | Type::Long => text.parse().ok().map(Literal::Long),
        _ => text.parse().ok().map(Literal::Double),
    }
}

pub fn unknown<'a>(option: &str, kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> ReplayError {
    const LISTED_MAX: usize = 12;
    let known: Vec<String> = known.take(LISTED_MAX + 1).map(|name| format!("`{}`", printable(name))).collect();
    let choices = match known.len() {
        0 => String::new(),
        1..=LISTED_MAX => format!("; the choices are {}", known.join(", ")),
        _ => format!("; the choices are {}, ...", known[..LISTED_MAX].join(", ")),
    };
    ReplayError::Usage(format!("{option}: there is no {kind} `{}`{choices}", printable(name)))
}

impl Choices {
    /// For each rule, whether its rows are wanted.
    pub fn wanted(&self, program: &Program) -> Result<Vec<bool>, ReplayError> {
        let names = || program.rules().iter().map(|rule| rule.name.as_str());
        let mut wanted = vec![self.only.is_empty(); program.rules().len()];
        for (option, chosen, is_wanted) in [("--only", &self.only, true), ("--skip", &self.skip, false)] {
            for name in chosen {
                let rule =
                    names().position(|known| known == name).ok_or_else(|| unknown(option, "rule", name, names()))?;
                wanted[rule] = is_wanted;
            }
        }
        Ok(wanted)
    }

    /// For each rule, whether it runs. One that isn't wanted still does if one that is depends on it.
    pub(crate) fn needed(&self, program: &Program) -> Result<Vec<bool>, ReplayError> {
        let wanted = self.wanted(program)?;
        Ok(program.needed_by((0..wanted.len()).filter(|&rule| wanted[rule])))
    }

    pub(crate) fn apply<O: followby_kernel::Observer>(&self, engine: &mut Engine<O>) -> Result<(), ReplayError> {
        let program = engine.program().clone();
        let needed = self.needed(&program)?;
        (0..needed.len()).filter(|&rule| !needed[rule]).for_each(|rule| engine.set_enabled(rule, false));
        for (name, text) in &self.set {
            let Some((_, ty)) = program.variables().find(|(known, _)| known == name) else {
                return Err(unknown(
                    "--set",
                    "variable, other than a constant, named",
                    name,
                    program.variables().map(|it| it.0),
                ));
            };
            let set = literal(text, ty).ok_or(followby_kernel::VariableError::Type(ty));
            set.and_then(|value| engine.set_variable(name, value)).map_err(|error| {
                ReplayError::Usage(format!("--set {}={}: {error}", printable(name), printable(text)))
            })?;
        }
        Ok(())
    }
}
