//! `create schema` and `create variable`.

use followby_kernel::Type;
use followby_kernel::limits::FIELDS_MAX;

use super::ast::{Name, StatementKind};
use super::literal::is_type;
use super::mistakes::after;
use super::parser::{Parsed, Parser};
use crate::diagnostic::Diagnostic;

const UNSUPPORTED: [(&[&str], &str); 10] = [
    (&["window"], "a named window (`create window`)"),
    (&["table"], "a table (`create table`)"),
    (&["context"], "a context (`create context`)"),
    (&["index"], "an index (`create index`)"),
    (&["unique", "index"], "an index (`create index`)"),
    (&["expression"], "a declared expression (`create expression`)"),
    (&["dataflow"], "a data flow (`create dataflow`)"),
    (&["inlined_class"], "an inlined class"),
    (&["variant", "schema"], "a variant schema"),
    (&["xml", "schema"], "an XML schema"),
];

const SCHEMA_OPTIONS: [(&[&str], &str); 4] = [
    (&["inherits"], "a schema that inherits (`inherits`)"),
    (&["copyfrom"], "a schema that copies another (`copyfrom`)"),
    (&["starttimestamp"], "an event with a duration (`starttimestamp`)"),
    (&["endtimestamp"], "an event with a duration (`endtimestamp`)"),
];

/// How Esper holds an event in memory, which has no bearing on the rows.
const REPRESENTATIONS: [&str; 4] = ["map", "objectarray", "json", "avro"];

impl Parser<'_> {
    /// What follows `create`.
    pub fn declaration(&mut self) -> Parsed<StatementKind> {
        self.refuse_any(&UNSUPPORTED)?;
        if self.peek().is_any(&REPRESENTATIONS) {
            self.bump();
            self.expect("schema")?;
            return self.schema();
        }
        if self.eat("schema") {
            return self.schema();
        }
        let constant = self.eat("constant") || self.eat("const");
        if !self.eat("variable") {
            let what = if constant { "`variable`" } else { "`schema` or `variable`" };
            return Err(self.expected(what, &["schema", "variable", "constant"]));
        }
        let ty = self.value_type()?;
        let name = self.name("the name of the variable")?;
        let value = self.eat("=").then(|| self.whole_expr()).transpose()?;
        Ok(StatementKind::Variable { name, ty, constant, value })
    }

    fn schema(&mut self) -> Parsed<StatementKind> {
        let name = self.name("the name of the event type")?;
        let has_as = self.eat("as");
        if has_as && self.peek().is_name() {
            return self.refuse("a schema taken from a Java class", 1);
        }
        let opening = self.peek();
        self.expect("(")?;
        let fields = if self.at(")") { Vec::new() } else { self.list("fields", FIELDS_MAX, Self::field)? };
        self.close(opening, ")")?;
        self.refuse_any(&SCHEMA_OPTIONS)?;
        Ok(StatementKind::Schema { name, fields })
    }

    fn field(&mut self) -> Parsed<(Name, Type)> {
        let (first, second) = (self.peek(), self.ahead(1));
        if is_type(first) && second.is_name() && !is_type(second) && self.ahead(2).is_any(&[",", ")"]) {
            let error = Diagnostic::error("a field's name comes before its type", self.next_span(2));
            return Err(error.fix(self.next_span(2), format!("{} {}", second.text, first.text)));
        }
        let field = (self.any_name("the name of a field")?, self.value_type()?);
        if self.peek().is_name() && self.ahead(1).is_name() && !self.at_reserved() {
            let end = after(self.behind(1).span());
            return Err(Diagnostic::error("expected `,` between two fields", end).fix(end, ","));
        }
        Ok(field)
    }
}
