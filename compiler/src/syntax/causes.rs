//! `caused [only] by Type(filter) or ... on field [= field], ...`, after a schema's fields.

use followby_kernel::limits::{KEY_PARTS_MAX, OPERANDS_MAX};

use super::ast::CausedBy;
use super::parser::{Parsed, Parser};

impl Parser<'_> {
    pub fn caused_by(&mut self) -> Parsed<CausedBy> {
        let start = self.bump().span();
        let is_only = self.eat("only");
        self.expect("by")?;
        let mut sources = Vec::new();
        while sources.is_empty() || self.eat("or") {
            self.check_count(sources.len(), OPERANDS_MAX, "types")?;
            sources.push(self.root(|parser| parser.filter("the type of the causes"))?);
        }
        if !self.eat("on") {
            let help = "name the field that an event shares with its cause, as in `caused by Order on oid`";
            return Err(self.expected("`on`", &["on"]).help(help));
        }
        let keys = self.list("fields", KEY_PARTS_MAX, |parser| {
            let own = parser.any_name("the name of a field")?;
            let other = if parser.eat("=") { parser.any_name("the name of the cause's field")? } else { own.clone() };
            Ok([own, other])
        })?;
        Ok(CausedBy { is_only, sources, keys, span: self.since(start) })
    }
}
