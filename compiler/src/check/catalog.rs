//! What statements declare for later ones: event types and variables. Also the time zones in use.

use std::collections::HashMap;

use followby_kernel::limits::FIELDS_MAX;
use followby_kernel::tables::{Library, Reg, Setting, Zone};
use followby_kernel::{Contents, Functions, Schema, Type};

use super::schemas::Lineage;
use super::{Checked, Checker};
use crate::cron;
use crate::diagnostic::{Diagnostic, closest};
use crate::syntax::ast::{ContextDeclaration, Expr, Name, Span};
use crate::term::{Kind, Term, Terms, Ty};

#[derive(Default)]
pub struct Catalog {
    pub types: Vec<Schema>,
    pub zones: Vec<Zone>,
    /// The variables that aren't constant, as yet with no fingerprints.
    pub settings: Vec<Setting>,
    pub library: Library,
    pub causality: crate::causes::Causality,
    /// The tables and named windows, by their types.
    pub stores: HashMap<u32, super::stores::Declared>,
    pub(super) contexts: HashMap<String, ContextDeclaration>,
    pub(super) expiries: HashMap<u32, super::expiry::Expiry>,
    pub(super) skips_suggestions: bool,
    /// Types that exist without a declaration. Each joins `types` when a rule first names it.
    offered: Vec<Schema>,
    pub(super) type_ids: HashMap<String, u32>,
    /// Of the declared types.
    pub(super) lineages: HashMap<u32, Lineage>,
    /// How deep events nest in each type that may hold some.
    pub(super) depths: HashMap<u32, usize>,
    pub(super) functions: Functions,
    pub(super) regexp_ids: HashMap<String, u32>,
    variables: HashMap<String, Term>,
    default_zone: Option<String>,
    zone_ids: HashMap<String, u32>,
}

impl Catalog {
    pub fn new(offered: Vec<Schema>, default_zone: Option<String>, functions: Functions) -> Self {
        Self { offered, default_zone, functions, ..Self::default() }
    }

    pub(super) fn schema(&self, event_type: u32) -> &Schema {
        &self.types[event_type as usize]
    }

    pub(super) fn add_type(&mut self, schema: Schema) -> u32 {
        self.type_ids.insert(schema.name.clone(), self.types.len() as u32);
        self.types.push(schema);
        self.types.len() as u32 - 1
    }

    pub(super) fn find_type(&mut self, name: &str) -> Option<u32> {
        self.type_ids.get(name).copied().or_else(|| {
            let offered = self.offered.iter().find(|schema| schema.name == name && is_offerable(schema))?;
            Some(self.add_type(offered.clone()))
        })
    }

    pub(super) fn event_type(&mut self, name: &Name) -> Checked<u32> {
        self.find_type(&name.text).ok_or_else(|| {
            let error = Diagnostic::error(format!("there is no event type `{}`", name.text), name.span);
            if self.skips_suggestions {
                return error;
            }
            match closest(&name.text, self.types.iter().chain(&self.offered).map(|schema| schema.name.as_str())) {
                Some(near) => {
                    error.label(format!("did you mean `{near}`?")).fix(name.span, super::names::spelling(near))
                }
                None => error
                    .help(format!("declare it before this statement: `create schema {}(id long, ...);`", name.text)),
            }
        })
    }

    pub(super) fn variable(&self, name: &str) -> Option<Term> {
        self.variables.get(name).copied()
    }

    /// The names to suggest.
    pub(super) fn variable_names(&self) -> Vec<&str> {
        if self.skips_suggestions {
            return Vec::new();
        }
        let mut names: Vec<&str> = self.variables.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    pub(super) fn assignable(&self, name: &Name, terms: &Terms) -> Checked<(Reg, Type)> {
        let Some(term) = self.variable(&name.text) else {
            let error = Diagnostic::error(format!("there is no variable `{}`", name.text), name.span);
            return Err(super::names::suggest(error, name, self.variable_names()));
        };
        match (terms.kind(term), terms.ty(term)) {
            (Kind::Register(reg), Ty::Value(ty)) => Ok((*reg, ty)),
            _ => Err(Diagnostic::error(format!("the variable `{}` is constant", name.text), name.span)
                .help("take `constant` out of its declaration")),
        }
    }

    /// The zone that a rule names, or else the default.
    pub(super) fn zone(&mut self, named: Option<(String, Span)>, rule: Span) -> Checked<u32> {
        let (name, span) =
            named.unwrap_or_else(|| (self.default_zone.clone().unwrap_or_else(|| "UTC".to_owned()), rule));
        if !self.zone_ids.contains_key(&name) {
            self.zones.push(cron::zone(&name).map_err(|cause| Diagnostic::error(cause, span))?);
            self.zone_ids.insert(name.clone(), self.zones.len() as u32 - 1);
        }
        Ok(self.zone_ids[&name])
    }
}

/// An offered type stands alone, and an image records only the names and types of its fields.
fn is_offerable(schema: &Schema) -> bool {
    schema.fields.len() <= FIELDS_MAX && schema.fields.iter().all(|field| field.contents == Contents::Value)
}

impl Checker<'_> {
    pub(super) fn declare_variable(
        &mut self,
        name: &Name,
        ty: Type,
        constant: bool,
        value: Option<&Expr>,
    ) -> Checked<()> {
        let (declared, ty) = (ty, Ty::Value(ty));
        let mut term = self.terms.null(ty);
        if let Some(value) = value {
            term = self.constant(value, "the first value of a variable")?;
            term = self.assigned(term, ty, &format!("the variable `{}`", name.text), value.span)?;
        }
        if !constant {
            let reg = self.registers.variable(self.terms, term);
            term = self.terms.add(Kind::Register(reg), ty);
            self.catalog.settings.push(Setting { name: name.text.clone(), ty: declared, reg, fingerprint: 0 });
        }
        match self.catalog.variables.insert(name.text.clone(), term) {
            Some(_) => Err(Diagnostic::error(format!("the variable `{}` is declared twice", name.text), name.span)),
            None => Ok(()),
        }
    }
}
