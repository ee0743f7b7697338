//! `insert into`, `select`, and the source that follows `from` or `on`.

use followby_kernel::limits::{FIELDS_MAX, SOURCES_MAX, SUBQUERY_NESTING_MAX};

use super::ast::{ENTERING, Filter, InsertInto, Name, Select, SelectItem, Sides, Source, Stream, Window};
use super::mistakes::before;
use super::parser::{Parsed, Parser};
use crate::diagnostic::{Diagnostic, closest};

/// The words before `join`, and which sides they preserve.
const JOINS: [(&[&str], [bool; 2]); 8] = [
    (&["join"], [false, false]),
    (&["inner", "join"], [false, false]),
    (&["left", "outer", "join"], [true, false]),
    (&["right", "outer", "join"], [false, true]),
    (&["full", "outer", "join"], [true, true]),
    (&["left", "join"], [true, false]),
    (&["right", "join"], [false, true]),
    (&["full", "join"], [true, true]),
];

impl Parser<'_> {
    pub fn select(&mut self) -> Parsed<Select> {
        let start = self.peek().span();
        let insert_into = self.eat("insert").then(|| self.insert_into()).transpose()?;
        self.expect("select")?;
        let select = self.select_list(insert_into)?;
        self.select_from(select).map(|select| Select { span: self.since(start), ..select })
    }

    pub fn subquery(&mut self) -> Parsed<Box<Select>> {
        if self.subqueries == SUBQUERY_NESTING_MAX {
            let message = format!("subqueries nest deeper here than the limit of {SUBQUERY_NESTING_MAX}");
            return Err(Diagnostic::error(message, self.peek().span()));
        }
        self.subqueries += 1;
        let select = self.select();
        self.subqueries -= 1;
        select.map(Box::new)
    }

    /// What follows `select`, up to `from`.
    pub fn select_list(&mut self, insert_into: Option<InsertInto>) -> Parsed<Select> {
        let (start, sides, is_distinct) = (self.behind(1).span(), self.sides(), self.eat("distinct"));
        let items = self.list("columns", FIELDS_MAX, Self::select_item)?;
        Ok(Select { insert_into, sides, is_distinct, items, span: self.since(start), ..Select::default() })
    }

    pub fn select_from(&mut self, mut select: Select) -> Parsed<Select> {
        if !self.eat("from") {
            return Err(self.expected("`,` or `from`", &["from"]));
        }
        select.from.push(self.stream()?);
        loop {
            let join = JOINS.iter().find(|(words, _)| self.eat_all(words)).map(|(_, preserves)| *preserves);
            if join.is_none() && !self.eat(",") {
                break;
            }
            self.check_count(select.from.len(), SOURCES_MAX, "sources")?;
            let stream = self.stream()?;
            let on = (join.is_some() && self.eat("on")).then(|| self.whole_expr()).transpose()?;
            select.from.push(Stream { preserves: join.unwrap_or_default(), on, ..stream });
        }
        if self.at("where") && matches!(select.from[0].source, Source::Recognize(_)) {
            let error = Diagnostic::unsupported("`where` after `match_recognize`", self.peek().span());
            return Err(error.help("filter the stream, as in `from A(price > 0) match_recognize (...)`"));
        }
        if self.at_all(&["where", "timer", ":"]) {
            let error = Diagnostic::error("a time limit belongs inside the brackets of a pattern", self.next_span(4));
            return Err(error.help("write `pattern [every a=A -> b=B where timer:within(...)]`"));
        }
        select.test = self.where_clause()?;
        self.clauses(select)
    }

    fn sides(&mut self) -> Sides {
        let named = [("istream", ENTERING), ("rstream", [false, true]), ("irstream", [true; 2])];
        if self.at_all(&["istream", "(", ")"]) {
            return ENTERING;
        }
        named.into_iter().find(|(word, _)| self.eat(word)).map_or(ENTERING, |(_, sides)| sides)
    }

    /// What follows `insert`.
    pub fn insert_into(&mut self) -> Parsed<InsertInto> {
        let sides = self.sides();
        self.expect("into")?;
        let stream = self.name("the name of a stream")?;
        Ok(InsertInto { sides, stream, columns: self.insert_columns()? })
    }

    pub fn insert_columns(&mut self) -> Parsed<Vec<Name>> {
        let columns = if self.at("(") { self.arguments(|parser| parser.any_name("a column"))? } else { Vec::new() };
        self.refuse_any(&[
            (&["event", "-", "precedence"], "`event-precedence`"),
            (&["values"], "`insert into ... values`"),
        ])?;
        Ok(columns)
    }

    pub fn select_item(&mut self) -> Parsed<SelectItem> {
        if self.at("*") {
            return Ok(SelectItem::All(self.bump().span()));
        }
        if self.ahead(1).is(".") && self.ahead(2).is("*") {
            let tag = self.name("a tag")?;
            self.eat_all(&[".", "*"]);
            return Ok(SelectItem::AllOf { tag, alias: self.alias()? });
        }
        let item = SelectItem::Column { value: self.whole_expr()?, alias: self.alias()? };
        self.refuse_any(&[(&["@", "eventbean"], "`@eventbean`")])?;
        Ok(item)
    }

    pub fn stream(&mut self) -> Parsed<Stream> {
        let start = self.peek().span();
        let (source, windows) = self.event_source()?;
        let is_unidirectional = self.eat("unidirectional");
        self.refuse_any(&[(&["retain", "-", "union"], "`retain-union`")])?;
        self.eat_all(&["retain", "-", "intersection"]);
        Ok(Stream { source, windows, is_unidirectional, preserves: [false; 2], on: None, span: self.since(start) })
    }

    fn event_source(&mut self) -> Parsed<(Source, Vec<Window>)> {
        self.refuse_any(&[
            (&["sql", ":"], "reading a database (`sql:`)"),
            (&["method", ":"], "reading from a method (`method:`)"),
        ])?;
        let (first, second) = (self.peek(), self.ahead(1));
        if first.is("pattern") && second.is_any(&["[", "@", "(", "every"]) {
            return self.pattern_source();
        }
        if first.is("[") {
            return Err(self.expected_token("pattern").fix(before(first.span()), "pattern "));
        }
        if second.is("[") && closest(first.text, ["pattern"]).is_some() {
            return Err(self.expected_token("pattern"));
        }
        if first.is("every") || second.is("=") {
            return Err(Diagnostic::error("a pattern goes inside `pattern [...]`", first.span()));
        }
        let filter = self.filter("an event type or `pattern`")?;
        let (mut windows, alias) = (self.windows()?, self.alias()?);
        match (self.at("match_recognize"), &windows[..]) {
            (false, _) => Ok((Source::Stream { filter, alias }, windows)),
            (true, [_, second, ..]) => {
                Err(Diagnostic::unsupported("a second data window under `match_recognize`", second.span))
            }
            // The alias is of no use here: the clause names rows by its variables.
            (true, _) => Ok((Source::Recognize(Box::new(self.recognize(filter, windows.pop())?)), windows)),
        }
    }

    fn pattern_source(&mut self) -> Parsed<(Source, Vec<Window>)> {
        const SUPPRESS: &str = "SuppressOverlappingMatches";
        const DISCARD: &str = "DiscardPartialsOnMatch";
        self.bump();
        let (mut suppress_overlapping, mut discard_partials) = (false, false);
        while self.eat("@") {
            if self.eat(SUPPRESS) {
                suppress_overlapping = true;
            } else if self.eat(DISCARD) {
                discard_partials = true;
            } else {
                return Err(self.expected(&format!("`{SUPPRESS}` or `{DISCARD}`"), &[SUPPRESS, DISCARD]));
            }
        }
        let pattern = self.bracketed_pattern()?;
        let (windows, alias) = (self.windows()?, self.alias()?);
        self.refuse_any(&[(&["match_recognize"], "`match_recognize` over a pattern")])?;
        Ok((Source::Pattern { pattern, suppress_overlapping, discard_partials, alias }, windows))
    }

    pub fn filter(&mut self, what: &str) -> Parsed<Filter> {
        let event_type = self.name(what)?;
        if self.at(".") && !self.at_window() {
            return Err(Diagnostic::unsupported(
                "an event type with a dot in its name",
                event_type.span.to(self.next_span(2)),
            ));
        }
        let tests = if self.at("(") { self.arguments(Self::whole_expr)? } else { Vec::new() };
        if self.at("[") && closest(&event_type.text, ["every"]).is_none() {
            let error = Diagnostic::unsupported("selecting contained events (`Type[...]`)", self.peek().span());
            return Err(
                error.help("a filter goes in parentheses, and a count before the event, as in `[3] A(price > 0)`")
            );
        }
        Ok(Filter { span: self.since(event_type.span), event_type, tests })
    }

    pub fn at_window(&self) -> bool {
        self.at("#") || self.at(".") && self.ahead(2).is(":")
    }

    pub fn windows(&mut self) -> Parsed<Vec<Window>> {
        let mut windows = Vec::new();
        while self.at_window() {
            self.check_count(windows.len(), SOURCES_MAX, "windows")?;
            windows.push(self.window()?);
        }
        Ok(windows)
    }

    /// `#name`, `#name(args)` or `.namespace:name(args)`
    fn window(&mut self) -> Parsed<Window> {
        let start = self.bump().span();
        let mut name = self.any_name("the name of a data window")?;
        if self.eat(":") {
            name = self.any_name("the name of a data window")?;
        }
        let argument = |parser: &mut Self| Ok((parser.root(Self::expr_or_period)?, parser.direction()));
        // In `create window W#keepall (k string)`, the list is the named window's.
        let at_fields = ["keepall", "lastevent", "firstevent"].iter().any(|it| it.eq_ignore_ascii_case(&name.text))
            && self.ahead(1).is_name()
            && self.ahead(2).is_name();
        let (args, descending) =
            if self.at("(") && !at_fields { self.arguments(argument)?.into_iter().unzip() } else { Default::default() };
        Ok(Window { name, args, descending, span: self.since(start) })
    }
}
