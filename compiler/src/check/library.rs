//! Gathers the regular expressions and the users' functions that the rules need.

use followby_kernel::tables::{OpKind, Signature};

use super::{Catalog, Checked, Checker};
use crate::syntax::ast::{Expr, Name, Span};
use crate::term::{Kind, Term, Ty};

impl Catalog {
    /// Its position in the library.
    pub(super) fn regexp(&mut self, pattern: String, span: Span) -> Checked<u32> {
        if let Some(&known) = self.regexp_ids.get(&pattern) {
            return Ok(known);
        }
        let id = self.library.regexps.len() as u32;
        self.library.regexps.push(crate::regexp::compile(&pattern, &self.library.regexps, span)?);
        self.regexp_ids.insert(pattern, id);
        Ok(id)
    }

    /// A user's aggregate, with its position in the library, which from now on lists it.
    pub(super) fn user_aggregate(&mut self, name: &str) -> Option<(u32, Signature)> {
        self.registered(name, true)
    }

    fn registered(&mut self, name: &str, is_aggregate: bool) -> Option<(u32, Signature)> {
        let function = self.functions.find(name).filter(|found| found.aggregate().is_some() == is_aggregate)?;
        let library = &mut self.library;
        let id = library.functions.iter().position(|known| known == function).unwrap_or_else(|| {
            library.signatures.push(function.signature.clone());
            library.functions.push(function.clone());
            library.functions.len() - 1
        });
        Some((id as u32, function.signature.clone()))
    }
}

impl Checker<'_> {
    /// A call, if a user's function has this name.
    pub(super) fn user_function(&mut self, name: &Name, args: &[Expr], span: Span) -> Option<Checked<Term>> {
        let (id, signature) = self.catalog.registered(&name.text, false)?;
        let arguments = self.arguments(&self.as_written(name), args, &signature.parameters, span);
        Some(
            arguments.map(|terms| self.terms.add(Kind::Call(OpKind::Function(id), terms), Ty::Value(signature.result))),
        )
    }
}
