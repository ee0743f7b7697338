//! `create schema` and `create variable`.

use followby_kernel::limits::{FIELDS_MAX, KEY_PARTS_MAX};

use super::ast::{FieldType, Name, SchemaDeclaration, StatementKind};
use super::literal::is_type;
use super::mistakes::after;
use super::parser::{Parsed, Parser};
use crate::diagnostic::Diagnostic;

const UNSUPPORTED: [(&[&str], &str); 6] = [
    (&["unique", "index"], "a unique index"),
    (&["expression"], "a declared expression (`create expression`)"),
    (&["dataflow"], "a data flow (`create dataflow`)"),
    (&["inlined_class"], "an inlined class"),
    (&["variant", "schema"], "a variant schema"),
    (&["xml", "schema"], "an XML schema"),
];

const SCHEMA_OPTIONS: [&str; 5] = ["inherits", "copyfrom", "starttimestamp", "endtimestamp", "caused"];

/// How Esper holds an event in memory, which has no bearing on the rows.
const REPRESENTATIONS: [&str; 4] = ["map", "objectarray", "json", "avro"];

impl Parser<'_> {
    /// What follows `create`.
    pub fn declaration(&mut self) -> Parsed<StatementKind> {
        self.refuse_any(&UNSUPPORTED)?;
        let others: [(_, fn(&mut Self) -> _); 4] = [
            ("window", Self::named_window),
            ("table", Self::table),
            ("index", Self::index),
            ("context", Self::context),
        ];
        if let Some((_, parse)) = others.into_iter().find(|(word, _)| self.eat(word)) {
            return parse(self);
        }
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
            let what = if constant { "`variable`" } else { "`schema`, `variable`, `window`, `table` or `context`" };
            return Err(self.expected(what, &["schema", "variable", "constant", "window", "table", "context"]));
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
        let mut schema = SchemaDeclaration {
            name,
            fields,
            inherits: Vec::new(),
            copies: Vec::new(),
            start: None,
            end: None,
            caused_by: Vec::new(),
        };
        while self.peek().is_any(&SCHEMA_OPTIONS) {
            if self.at("caused") {
                self.check_count(schema.caused_by.len(), KEY_PARTS_MAX, "`caused by` clauses")?;
                schema.caused_by.push(self.caused_by()?);
                continue;
            }
            let option = self.bump();
            let is_repeated = if option.is("inherits") || option.is("copyfrom") {
                let types = self.list("types", FIELDS_MAX, |parser| parser.name("an event type"))?;
                let list = if option.is("inherits") { &mut schema.inherits } else { &mut schema.copies };
                !std::mem::replace(list, types).is_empty()
            } else {
                let field = self.any_name("the name of a field")?;
                if option.is("starttimestamp") { &mut schema.start } else { &mut schema.end }.replace(field).is_some()
            };
            if is_repeated {
                return Err(Diagnostic::error(format!("`{}` comes twice", option.text), option.span()));
            }
        }
        Ok(StatementKind::Schema(schema))
    }

    pub fn field_type(&mut self) -> Parsed<FieldType> {
        let name = self.type_name()?;
        let is_array = self.eat("[");
        if is_array {
            self.eat("primitive");
            self.expect("]")?;
            self.refuse_any(&[(&["["], "an array of arrays")])?;
        }
        self.refuse_any(&[(&["<"], "a type with parameters")])?;
        Ok(FieldType { name, is_array })
    }

    pub fn field(&mut self) -> Parsed<(Name, FieldType)> {
        let (first, second) = (self.peek(), self.ahead(1));
        if is_type(first)
            && second.text.starts_with(char::is_lowercase)
            && second.is_name()
            && !is_type(second)
            && self.ahead(2).is_any(&[",", ")"])
        {
            let error = Diagnostic::error("a field's name comes before its type", self.next_span(2));
            return Err(error.fix(self.next_span(2), format!("{} {}", second.text, first.text)));
        }
        let field = (self.any_name("the name of a field")?, self.field_type()?);
        if self.peek().is_name() && self.ahead(1).is_name() && !self.at_reserved() {
            let end = after(self.behind(1).span());
            return Err(Diagnostic::error("expected `,` between two fields", end).fix(end, ","));
        }
        Ok(field)
    }
}
