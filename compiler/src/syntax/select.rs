//! `insert into`, `select`, and the source that follows `from` or `on`.

use followby_kernel::limits::FIELDS_MAX;

use super::ast::{Filter, InsertInto, Select, SelectItem, Source, Window};
use super::mistakes::before;
use super::parser::{Parsed, Parser};
use crate::diagnostic::{Diagnostic, closest};

const AFTER_SELECT: [(&[&str], &str); 3] = [
    (&["irstream"], "the remove stream (`irstream`)"),
    (&["rstream"], "the remove stream (`rstream`)"),
    (&["distinct"], "`select distinct`"),
];

const AFTER_SOURCE: [(&[&str], &str); 8] = [
    (&[","], "a join"),
    (&["join"], "a join"),
    (&["inner"], "a join"),
    (&["left"], "an outer join"),
    (&["right"], "an outer join"),
    (&["full"], "an outer join"),
    (&["unidirectional"], "a join (`unidirectional`)"),
    (&["retain", "-"], "combining data windows (`retain-`)"),
];

const AFTER_WHERE: [(&[&str], &str); 6] = [
    (&["group", "by"], "`group by`"),
    (&["having"], "`having`"),
    (&["output"], "limiting the rate of rows (`output`)"),
    (&["order", "by"], "`order by`"),
    (&["limit"], "`limit`"),
    (&["for"], "grouped delivery (`for`)"),
];

impl Parser<'_> {
    pub fn select(&mut self) -> Parsed<Select> {
        let insert_into = self.eat("insert").then(|| self.insert_into()).transpose()?;
        self.expect("select")?;
        self.eat("istream");
        self.refuse_any(&AFTER_SELECT)?;
        let items = self.list("columns", FIELDS_MAX, Self::select_item)?;
        if !self.eat("from") {
            return Err(self.expected("`,` or `from`", &["from"]));
        }
        let source = self.event_source()?;
        self.refuse_any(&AFTER_SOURCE)?;
        if self.at("where") && matches!(source, Source::Recognize(_)) {
            let error = Diagnostic::unsupported("`where` after `match_recognize`", self.peek().span());
            return Err(error.help("filter the stream, as in `from A(price > 0) match_recognize (...)`"));
        }
        if self.at_all(&["where", "timer", ":"]) {
            let error = Diagnostic::error("a time limit belongs inside the brackets of a pattern", self.next_span(4));
            return Err(error.help("write `pattern [every a=A -> b=B where timer:within(...)]`"));
        }
        let test = self.eat("where").then(|| self.whole_expr()).transpose()?;
        self.refuse_any(&AFTER_WHERE)?;
        Ok(Select { insert_into, items, source, test })
    }

    fn insert_into(&mut self) -> Parsed<InsertInto> {
        self.eat("istream");
        self.refuse_any(&AFTER_SELECT[..2])?;
        self.expect("into")?;
        let stream = self.name("the name of a stream")?;
        let columns = if self.at("(") { self.arguments(|parser| parser.any_name("a column"))? } else { Vec::new() };
        self.refuse_any(&[
            (&["event", "-", "precedence"], "`event-precedence`"),
            (&["values"], "`insert into ... values`"),
        ])?;
        Ok(InsertInto { stream, columns })
    }

    fn select_item(&mut self) -> Parsed<SelectItem> {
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

    pub fn event_source(&mut self) -> Parsed<Source> {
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
        let mut windows = Vec::new();
        while self.at_window() {
            windows.push(self.window()?);
        }
        let alias = self.alias()?;
        match (self.at("match_recognize"), &windows[..]) {
            (false, []) => Ok(Source::Stream { filter, alias }),
            (false, [first, ..]) => Err(refuse_window(first)),
            (true, [_, second, ..]) => Err(Diagnostic::unsupported("a second data window", second.span)),
            // The alias is of no use here: the clause names rows by its variables.
            (true, _) => Ok(Source::Recognize(Box::new(self.recognize(filter, windows.pop())?))),
        }
    }

    fn pattern_source(&mut self) -> Parsed<Source> {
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
        if self.at_window() {
            return Err(refuse_window(&self.window()?));
        }
        let alias = self.alias()?;
        self.refuse_any(&[(&["match_recognize"], "`match_recognize` over a pattern")])?;
        Ok(Source::Pattern { pattern, suppress_overlapping, discard_partials, alias })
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

    /// `#name`, `#name(args)` or `.namespace:name(args)`
    fn window(&mut self) -> Parsed<Window> {
        let start = self.bump().span();
        let mut name = self.any_name("the name of a data window")?;
        if self.eat(":") {
            name = self.any_name("the name of a data window")?;
        }
        let mut window = Window { name, args: Vec::new(), span: self.since(start) };
        if self.at("(") {
            // Only these take arguments that are not expressions, such as `price desc`.
            if ["sort", "rank"].contains(&window.name.text.as_str()) {
                return Err(refuse_window(&window));
            }
            window.args = self.root(Self::call_arguments)?;
            window.span = self.since(start);
        }
        Ok(window)
    }
}

fn refuse_window(window: &Window) -> Diagnostic {
    Diagnostic::unsupported(&format!("a data window (`#{}`)", window.name.text), window.span)
}
