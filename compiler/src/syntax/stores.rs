//! `create window`, `create table`, `create index` and `create context`.

use followby_kernel::limits::{FIELDS_MAX, KEY_PARTS_MAX, SOURCES_MAX};

use super::ast::{
    ContextDeclaration, ContextEnd, ContextStream, Expr, ExprKind, Name, Pattern, PatternKind, SelectItem,
    StatementKind, StoreDeclaration, StoreFields,
};
use super::parser::{Parsed, Parser};
use crate::diagnostic::Diagnostic;

impl Parser<'_> {
    /// What follows `create window`.
    pub fn named_window(&mut self) -> Parsed<StatementKind> {
        let name = self.name("the name of the window")?;
        let windows = self.windows()?;
        if windows.is_empty() {
            return Err(self.expected("a data window, such as `#keepall`", &[]));
        }
        self.refuse_any(&[(&["retain", "-", "union"], "`retain-union`")])?;
        self.eat("as");
        let fields = if self.at("(") {
            StoreFields::Listed(self.arguments(Self::field)?)
        } else if self.eat("select") {
            let items = self.list("columns", FIELDS_MAX, Self::select_item)?;
            self.expect("from")?;
            StoreFields::Selected(items, self.name("an event type")?)
        } else {
            StoreFields::Selected(vec![SelectItem::All(self.peek().span())], self.name("an event type")?)
        };
        self.refuse_any(&[(&["insert"], "filling a new named window from another (`insert`)")])?;
        Ok(StatementKind::Store(StoreDeclaration { name, fields, windows, primary_key: Vec::new() }))
    }

    /// What follows `create table`.
    pub fn table(&mut self) -> Parsed<StatementKind> {
        let (name, mut primary_key) = (self.name("the name of the table")?, Vec::new());
        self.eat("as");
        let column = |parser: &mut Self| {
            let name = parser.any_name("the name of a column")?;
            if parser.ahead(1).is("(") {
                return parser.refuse("a column of a table that is an aggregate", 1);
            }
            let ty = parser.field_type()?;
            if parser.at_all(&["primary", "key"]) {
                parser.check_count(primary_key.len(), KEY_PARTS_MAX, "keys")?;
                parser.eat_all(&["primary", "key"]);
                primary_key.push(name.clone());
            }
            Ok((name, ty))
        };
        let fields = StoreFields::Listed(self.arguments(column)?);
        Ok(StatementKind::Store(StoreDeclaration { name, fields, windows: Vec::new(), primary_key }))
    }

    /// What follows `create index`.
    pub fn index(&mut self) -> Parsed<StatementKind> {
        self.name("the name of the index")?;
        self.expect("on")?;
        let store = self.name("a table or a named window")?;
        let columns = self.arguments(|parser| {
            parser.refuse_any(&[(&["("], "a spatial index")])?;
            parser.any_name("a column").inspect(|_| _ = parser.eat("hash") || parser.eat("btree"))
        })?;
        Ok(StatementKind::Index(store, columns))
    }

    /// What follows `create context`.
    pub fn context(&mut self) -> Parsed<StatementKind> {
        let name = self.name("the name of the context")?;
        self.eat("as");
        if !self.eat("partition") {
            return self.refuse("a context of another kind than `partition by`", 1);
        }
        self.eat("by");
        let streams = self.list("sources", SOURCES_MAX, Self::context_stream)?;
        self.refuse_any(&[(&["initiated"], "`initiated by` in a context")])?;
        let end = self.eat("terminated").then(|| self.context_end()).transpose()?;
        Ok(StatementKind::Context(Box::new(ContextDeclaration { name, streams, end })))
    }

    fn context_stream(&mut self) -> Parsed<ContextStream> {
        let mut keys = Vec::new();
        while keys.is_empty() || self.eat("and") || self.eat(",") {
            self.check_count(keys.len(), KEY_PARTS_MAX, "keys")?;
            keys.push(self.root(Self::operand)?);
        }
        self.expect("from")?;
        let filter = self.filter("an event type")?;
        let alias = self.eat("as").then(|| self.name("a name")).transpose()?;
        Ok(ContextStream { keys, filter, alias })
    }

    fn context_end(&mut self) -> Parsed<ContextEnd> {
        if self.eat("after") {
            return self.whole_period().map(ContextEnd::After);
        }
        self.eat("by");
        if self.at("(") {
            return self.refuse("ending a partition by the calendar", 1);
        }
        if self.eat("pattern") {
            return self.bracketed_pattern().map(ContextEnd::By);
        }
        let filter = self.filter("`after`, or `by` and an event type")?;
        let (span, tag) = (filter.span, self.alias()?);
        let event = Box::new(Pattern::new(PatternKind::Filter { tag, filter }, span));
        Ok(ContextEnd::By(Pattern::new(PatternKind::Every(event), span)))
    }

    /// `(keys, period)`
    pub fn throttle(&mut self) -> Parsed<(Vec<Expr>, Expr)> {
        let opening = self.peek().span();
        let mut keys = self.arguments(|parser| parser.root(Self::expr_or_period))?;
        match keys.pop() {
            Some(period @ Expr { kind: ExprKind::Period(_), .. }) if keys.len() <= KEY_PARTS_MAX => Ok((keys, period)),
            _ => Err(Diagnostic::error(
                format!("`@throttle` takes up to {KEY_PARTS_MAX} keys, and then a period"),
                self.since(opening),
            )
            .help("write `@throttle(sym, 1 min)`")),
        }
    }

    /// `name` or `alias.name`
    pub fn column_name(&mut self) -> Parsed<Name> {
        let name = self.any_name("a column")?;
        let name = if self.eat(".") { self.any_name("a column")? } else { name };
        self.refuse_any(&[(&["["], "setting an element of an array"), (&["("], "a call in `update`")])?;
        Ok(name)
    }
}
