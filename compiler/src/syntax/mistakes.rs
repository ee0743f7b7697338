//! Words a syntax error, and suggests the fix where the mistake is a common one.

use super::ast::Span;
use super::lexer::{Kind, Token};
use super::literal::unit_nanos;
use super::parser::Parser;
use crate::diagnostic::{Diagnostic, closest};

/// Symbols from other languages, with EPL's own.
const FOREIGN: [(&str, &str); 5] = [("==", "="), ("&&", "and"), ("!", "not"), ("--", "//"), ("..", ":")];

/// The keywords that may follow an operand inside brackets.
const OPERATORS: [&str; 9] = ["and", "or", "between", "like", "regexp", "where", "while", "until", "every"];

/// The empty span at the start of `span`, where a fix can insert.
pub(crate) fn before(span: Span) -> Span {
    Span { start: span.start, end: span.start }
}

pub(crate) fn after(span: Span) -> Span {
    Span { start: span.end, end: span.end }
}

/// Adds "did you mean" to an error about `span`.
pub(super) fn suggest(error: Diagnostic, span: Span, replacement: Option<&str>) -> Diagnostic {
    match replacement {
        Some(text) => error.label(format!("did you mean `{text}`?")).fix(span, text),
        None => error,
    }
}

impl Parser<'_> {
    /// The error for a next token that doesn't fit. `keywords` are those that would have.
    #[cold]
    pub fn expected(&self, what: &str, keywords: &[&str]) -> Diagnostic {
        self.known_mistake(what, keywords).unwrap_or_else(|| self.found_instead(what, self.peek()))
    }

    #[cold]
    pub fn expected_token(&self, text: &str) -> Diagnostic {
        self.expected(&format!("`{text}`"), &[text])
    }

    #[cold]
    pub fn unclosed(&self, opening: Token<'_>, closing: &str) -> Diagnostic {
        let what = format!("`{closing}`");
        self.known_mistake(&what, &OPERATORS).unwrap_or_else(|| {
            let error = self.found_instead(&what, self.peek());
            let is_missing =
                self.at_statement_end() || self.peek().is_any(&["from", "->"]) || (self.at("]") && closing == ")");
            if !is_missing {
                return error;
            }
            error.help(format!("close the `{}`", opening.text)).fix(after(self.behind(1).span()), closing)
        })
    }

    /// The error for a statement that goes on when it should have ended.
    #[cold]
    pub fn unended(&self) -> Diagnostic {
        let (previous, next) = (self.behind(1), self.peek());
        if next.is_any(&["@", "select", "insert", "create", "on"]) {
            return Diagnostic::error("expected `;` between two statements", after(previous.span()))
                .help("end the first one")
                .fix(after(previous.span()), ";");
        }
        self.expected("`;`", &["where", "and", "or", "between", "like", "regexp", "match_recognize"])
    }

    fn found_instead(&self, what: &str, found: Token<'_>) -> Diagnostic {
        let description = match found.kind {
            Kind::End => "the end of the text".to_owned(),
            Kind::Text | Kind::Quoted => found.text.to_owned(),
            _ => format!("`{}`", found.text),
        };
        let error = Diagnostic::error(format!("expected {what}, found {description}"), found.span());
        if self.at_reserved() && self.ahead(1).is_any(&["=", "!=", "<", ">", "<=", ">=", ",", ".", "as", "from"]) {
            return error
                .help("to use a keyword as a name, put it in backticks")
                .fix(found.span(), format!("`{}`", found.text));
        }
        error
    }

    fn known_mistake(&self, what: &str, keywords: &[&str]) -> Option<Diagnostic> {
        let (previous, next) = (self.behind(1), self.peek());
        if matches!(next.kind, Kind::Stray | Kind::Unclosed) {
            return Some(unreadable(next));
        }
        if let Some(quote) = [previous, next].into_iter().find(|token| token.is_runaway()) {
            return Some(unreadable(quote));
        }
        if let Some(&(foreign, own)) = FOREIGN.iter().find(|(foreign, _)| next.is(foreign)) {
            let is_word = own.starts_with(char::is_alphabetic);
            let left =
                if is_word && previous.span().end == next.start && !previous.is_any(&["(", "["]) { " " } else { "" };
            let right = if is_word && self.ahead(1).start == next.span().end { " " } else { "" };
            let error = Diagnostic::error(format!("EPL writes `{foreign}` as `{own}`"), next.span());
            return Some(error.help(format!("use `{own}`")).fix(next.span(), format!("{left}{own}{right}")));
        }
        if next.kind == Kind::Text && previous.kind == Kind::Text && previous.span().end == next.start {
            let quotes = Span { start: next.start - 1, end: next.start + 1 };
            let error = Diagnostic::error("a quote inside a text is escaped with a backslash", quotes);
            return Some(error.fix(quotes, format!("\\{}", &next.text[..1])));
        }
        if previous.kind == Kind::Number && unit_nanos(next).is_some() {
            let error = Diagnostic::error("a period can't be used as a value", previous.span().to(next.span()));
            return Some(
                error.help("write a number: `current_timestamp` counts milliseconds, and `current_nanos` nanoseconds"),
            );
        }
        // A misspelt keyword may have been taken for a name, so that the parser stopped one token later.
        [next, previous].into_iter().filter(|word| word.kind == Kind::Word).find_map(|word| {
            let keyword = closest(word.text, keywords.iter().copied()).filter(|keyword| !word.is(keyword))?;
            let is_name = word.start < next.start && (word.text.len() < 3 || self.behind(2).is_any(&[".", "as", "="]));
            let is_keyword = word.is_any(&OPERATORS) || word.is_any(&["end", "on", "for", "when"]);
            let error = Diagnostic::error(format!("`{}` is not a keyword", word.text), word.span());
            let error = if word.start < next.start { error } else { self.found_instead(what, word) };
            (!is_name && !is_keyword && keyword.starts_with(char::is_alphabetic))
                .then(|| suggest(error, word.span(), Some(keyword)))
        })
    }
}

fn unreadable(token: Token<'_>) -> Diagnostic {
    let opening = |length| Span { start: token.start, end: token.start + length };
    match token.text.chars().next() {
        Some('/') => Diagnostic::error("this comment is never closed", opening(2)).help("end it with `*/`"),
        Some(quote @ ('\'' | '"' | '`')) => {
            Diagnostic::error("this quote is not closed", opening(1)).help(format!("end it with {quote}"))
        }
        Some('‘' | '’' | '“' | '”') => {
            Diagnostic::error("a curly quote can't open or close a text", token.span())
                .help("use the straight quote, '")
        }
        other => {
            let stray = other.unwrap_or_default();
            let message = format!("unexpected character `{stray}` (U+{:04X})", u32::from(stray));
            let plain = [('→', "->"), ('≤', "<="), ('≥', ">="), ('≠', "!="), ('−', "-"), ('–', "-")];
            let plain = plain.iter().find(|(fancy, _)| *fancy == stray).map(|&(_, plain)| plain);
            suggest(Diagnostic::error(message, token.span()), token.span(), plain)
        }
    }
}
