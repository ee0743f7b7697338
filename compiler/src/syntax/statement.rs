//! A file of statements, and the annotations before each.

use followby_kernel::limits::RULES_MAX;
use followby_kernel::tables::Reclaim;

use super::ast::{Name, Options, Span, Statement, StatementKind};
use super::lexer::Kind;
use super::mistakes::suggest;
use super::parser::{Parsed, Parser};
use crate::diagnostic::{Diagnostic, closest};

/// Annotations that can't change the rows: they document, or concern Esper's modules, logs, locks and storage.
const INERT: [&str; 9] =
    ["Description", "Tag", "Audit", "public", "protected", "private", "buseventtype", "NoLock", "EventRepresentation"];

const UNSUPPORTED: [(&[&str], &str); 6] = [
    (&["into", "table"], "aggregating into a table (`into table`)"),
    (&["expression"], "a declared expression (`expression`)"),
    (&["inlined_class"], "an inlined class"),
    (&["update"], "`update`"),
    (&["delete"], "`delete`"),
    (&["uses"], "a dependency on a module (`uses`)"),
];

/// Parses a file of rules. After an error it goes on from the next `;`, so there is at most one for each statement.
pub(crate) fn parse(source: &str) -> Result<Vec<Statement>, Vec<Diagnostic>> {
    let mut parser = Parser::new(source);
    let (mut statements, mut errors, mut rules) = (Vec::new(), Vec::new(), 0);
    while parser.next_statement() {
        if parser.at_statement_end() {
            continue;
        }
        let start = parser.peek().span();
        let parsed = parser.header().and_then(|is_header| (!is_header).then(|| parser.statement()).transpose());
        match parsed.and_then(|statement| if parser.at_statement_end() { Ok(statement) } else { Err(parser.unended()) })
        {
            Ok(None) => {}
            Ok(Some(statement)) => {
                rules += usize::from(statement.kind.runs());
                statements.push(statement);
            }
            Err(error) => {
                errors.push(error);
                // After a missing quote, texts and rules have changed places, and further errors would be noise.
                if parser.behind(1).is_runaway() || parser.peek().is_runaway() {
                    break;
                }
            }
        }
        if rules + errors.len() > RULES_MAX {
            let error = Diagnostic::error(format!("too many rules: the limit is {RULES_MAX}"), start);
            errors.push(error.label("this is one too many"));
            break;
        }
    }
    if errors.is_empty() { Ok(statements) } else { Err(errors) }
}

impl Parser<'_> {
    /// Takes `module a.b` or `import a.b.*`. An import is harmless, since each use of a Java class is refused.
    fn header(&mut self) -> Parsed<bool> {
        if !self.eat("module") && !self.eat("import") {
            return Ok(false);
        }
        self.any_name("a name")?;
        while self.eat(".") && !self.eat("*") {
            self.any_name("a name")?;
        }
        Ok(true)
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let start = self.peek().span();
        let (mut name, mut never, mut cap, mut options) = (None, false, None, Options::default());
        while self.at("@") {
            if !self.eat_all(&["@", "cap"]) {
                self.annotation(&mut name, &mut never, &mut options)?;
            } else if cap.replace(self.cap()?).is_some() {
                return Err(Diagnostic::error("this statement already has a cap", self.since(start)));
            }
        }
        options.context = self.eat("context").then(|| self.name("the name of a context")).transpose()?;
        self.refuse_any(&UNSUPPORTED)?;
        let kind = if self.peek().is_any(&["select", "insert"]) {
            StatementKind::Select(Box::new(self.select()?))
        } else if self.eat("create") {
            self.declaration()?
        } else if self.eat("on") {
            self.trigger()?
        } else if self.peek().is_any(&["every", "pattern"]) {
            return Err(self.expected("`select`", &[]).help("a rule is written `select * from pattern [...]`"));
        } else if self.at("#") {
            return Err(suggest(self.expected("a statement", &[]), self.peek().span(), Some("//")));
        } else {
            return Err(self.expected("`select`, `insert`, `create` or `on`", &["select", "insert", "create"]));
        };
        if never && !kind.selects() {
            return Err(Diagnostic::error("`@never` needs a statement that gives rows", self.since(start)));
        }
        if cap.is_some() && !kind.runs() {
            return Err(Diagnostic::error("`@cap` needs a statement that keeps state", self.since(start)));
        }
        if options.throttle.is_some() && (!kind.runs() || kind.declared().is_some()) {
            return Err(Diagnostic::error(
                "`@throttle` needs a `select` or an `on`, and not a declaration",
                self.since(start),
            ));
        }
        if let Some(period) =
            options.expires.as_ref().or(options.late.as_ref()).filter(|_| !matches!(kind, StatementKind::Schema(_)))
        {
            return Err(Diagnostic::error("`@expires` and `@late` belong on a `create schema`", period.span));
        }
        if let Some(context) = options.context.as_ref().filter(|_| kind.declared().is_some() || !kind.runs()) {
            return Err(Diagnostic::unsupported("a declaration in a context", context.span));
        }
        Ok(Statement { name, never, cap, options, kind, span: self.since(start) })
    }

    fn annotation(&mut self, name: &mut Option<Name>, never: &mut bool, options: &mut Options) -> Parsed<()> {
        let start = self.bump().span();
        let word = self.peek();
        self.any_name("the name of an annotation")?;
        let span = self.since(start);
        let repeated = || Diagnostic::error(format!("`@{}` comes twice", word.text), span);
        if word.is("name") {
            let given = self.rule_name()?;
            if name.replace(given).is_some() {
                return Err(Diagnostic::error("this statement already has a name", self.since(start)));
            }
        } else if word.is("never") {
            *never = true;
            self.eat_all(&["(", ")"]);
        } else if word.is("Hint") {
            options.reclaim = self.hint(start)?.or(options.reclaim);
        } else if word.is("throttle") {
            if options.throttle.replace(self.throttle()?).is_some() {
                return Err(repeated());
            }
        } else if word.is_any(&["expires", "late"]) {
            let period = self.root(|parser| parser.parenthesized(Self::expr_or_period))?;
            let setting = if word.is("late") { &mut options.late } else { &mut options.expires };
            if setting.replace(period).is_some() {
                return Err(repeated());
            }
        } else if word.is_any(&INERT) {
            if self.at("(") {
                self.arguments(Self::whole_expr)?;
            }
        } else if word.is_any(&["SuppressOverlappingMatches", "DiscardPartialsOnMatch"]) {
            return Err(Diagnostic::error(format!("`@{}` goes between `pattern` and its `[`", word.text), span));
        } else if let Some(intended) =
            closest(word.text, ["name", "never", "cap", "throttle", "expires", "late", "Hint"].into_iter().chain(INERT))
        {
            let error = Diagnostic::error(format!("there is no annotation `@{}`", word.text), span);
            return Err(suggest(error, span, Some(&format!("@{intended}"))));
        } else {
            return Err(Diagnostic::unsupported(&format!("the annotation `@{}`", word.text), span));
        }
        Ok(())
    }

    /// Hints tune Esper's plans and memory. Only `iterate_only` and the reclaiming of groups change the rows.
    fn hint(&mut self, start: Span) -> Parsed<Option<Reclaim>> {
        if self.at("(") {
            self.arguments(Self::whole_expr)?;
        }
        let span = self.since(start);
        let text = span.text(self.source).to_ascii_lowercase();
        if text.contains("iterate_only") {
            return Err(
                Diagnostic::unsupported("the hint `iterate_only`", span).help("without it, each match gives a row")
            );
        }
        let nanos =
            |setting: &str| {
                let (_, rest) = text.split_once(setting)?;
                let seconds = rest
                    .trim_start()
                    .strip_prefix('=')
                    .and_then(|rest| rest.split([',', '\'', '"']).next()?.trim().parse::<f64>().ok());
                let nanos = seconds.filter(|&seconds| seconds > 0.0).map(|seconds| (seconds * 1e9).round() as i64);
                Some(nanos.ok_or_else(|| {
                    Diagnostic::error(format!("`{setting}` needs a number of seconds, above zero"), span)
                }))
            };
        let (age, every) = (nanos("reclaim_group_aged").transpose()?, nanos("reclaim_group_freq").transpose()?);
        Ok(age.map(|age_ns| Reclaim { age_ns, every_ns: every.unwrap_or(age_ns) }))
    }

    /// `('name')` or `(value = 'name')`
    fn rule_name(&mut self) -> Parsed<Name> {
        let opening = self.peek();
        self.expect("(")?;
        self.eat_all(&["value", "="]);
        let token = self.peek();
        let text = self.text("the name, in quotes").map_err(|error| match token.kind {
            Kind::Word if self.ahead(1).is(")") => error.fix(token.span(), format!("'{}'", token.text)),
            _ => error,
        })?;
        self.close(opening, ")")?;
        Ok(Name { text: text.trim().to_owned(), span: token.span() })
    }
}
