//! Splits text into tokens.
//!
//! Lexing never fails. What can't be read becomes a token that no rule of the grammar takes, so the parser reports it
//! in its place and goes on with the next statement.

use super::ast::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A name or a keyword.
    Word,
    /// A name in backticks.
    Quoted,
    Number,
    Text,
    /// An operator or a punctuation mark.
    Symbol,
    /// A character that the language has no use for.
    Stray,
    /// A quote or a comment that nothing closes.
    Unclosed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(self) -> Span {
        Span { start: self.start, end: self.start + self.text.len() }
    }

    /// Whether this is the given symbol, or the given keyword in any case.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// Whether this is a quote that goes past its line. That is legal, but beside an error it is the likely cause.
    pub fn is_runaway(self) -> bool {
        matches!(self.kind, Kind::Text | Kind::Quoted) && self.text.contains('\n')
    }

    pub fn is_name(self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }
}

/// Symbols of two characters. The last few are not EPL, and are read whole so that the error can name them.
const PAIRS: [&[u8]; 11] = [b"->", b"=>", b"<=", b">=", b"<>", b"!=", b"||", b"==", b"&&", b"--", b".."];

/// Appends the tokens of the statement that starts at `start`. The last of them is its `;`, or `End`.
pub(super) fn statement<'a>(source: &'a str, start: usize, tokens: &mut Vec<Token<'a>>) {
    for token in scan(source, Span { start, end: source.len() }) {
        tokens.push(token);
        if token.is(";") {
            return;
        }
    }
    tokens.push(Token { kind: Kind::End, text: "", start: tokens.last().map_or(start, |last| last.span().end) });
}

/// The first such keyword or symbol in `within`, comments and texts aside.
pub(crate) fn find(source: &str, within: Span, text: &str) -> Option<Span> {
    scan(source, within).find(|token| token.is(text)).map(Token::span)
}

/// The characters of `within` with no comments, and with one space for each gap between tokens.
pub(crate) fn one_line(source: &str, within: Span) -> impl Iterator<Item = char> {
    let mut end = within.start;
    scan(source, within).flat_map(move |token| {
        let has_gap = std::mem::replace(&mut end, token.span().end) < token.start;
        has_gap.then_some(' ').into_iter().chain(token.text.chars())
    })
}

/// A token, for those who need no grammar.
pub(crate) struct Piece<'a> {
    pub text: &'a str,
    /// What it names, if it can be a name.
    pub name: Option<&'a str>,
    pub span: Span,
}

pub(crate) fn pieces(source: &str, within: Span) -> impl Iterator<Item = Piece<'_>> {
    scan(source, within).map(|it| Piece {
        text: it.text,
        name: it.is_name().then(|| it.text.trim_matches('`')),
        span: it.span(),
    })
}

fn scan(source: &str, within: Span) -> impl Iterator<Item = Token<'_>> {
    let mut rest = within.text(source);
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let (kind, length) = match rest.as_bytes() {
                [] => return None,
                [b'/', b'/', ..] => (None, rest.find(['\n', '\r']).unwrap_or(rest.len())),
                [b'/', b'*', ..] => {
                    rest[2..].find("*/").map_or((Some(Kind::Unclosed), rest.len()), |end| (None, end + 4))
                }
                _ => {
                    let (kind, length) = token(rest);
                    (Some(kind), length)
                }
            };
            let (text, start) = (&rest[..length], within.end - rest.len());
            rest = &rest[length..];
            if let Some(kind) = kind {
                return Some(Token { kind, text, start });
            }
        }
    })
}

fn token(rest: &str) -> (Kind, usize) {
    let bytes = rest.as_bytes();
    match bytes {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number(rest)),
        [b'\'' | b'"' | b'`', ..] => quoted(bytes),
        _ if rest.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$') => (Kind::Word, word(rest)),
        _ if PAIRS.iter().any(|pair| bytes.starts_with(pair)) => (Kind::Symbol, 2),
        [first, ..] if b"()[]{},;.:*/%+-=<>&|^@#?!".contains(first) => (Kind::Symbol, 1),
        _ => (Kind::Stray, rest.chars().next().map_or(0, char::len_utf8)),
    }
}

fn word(rest: &str) -> usize {
    rest.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$')).unwrap_or(rest.len())
}

fn number(rest: &str) -> usize {
    let bytes = rest.as_bytes();
    if let [b'0', b'x' | b'X', ..] = bytes {
        return word(rest);
    }
    let digits = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = digits(0);
    if bytes[end..].starts_with(b".") && !bytes[end..].starts_with(b"..") {
        end = digits(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => end = digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end = digits(end + 2),
        _ => {}
    }
    // In `1day` the `d` starts a unit.
    let has_suffix = word(&rest[end..]) == 1 && b"lLdDfF".contains(&bytes[end]);
    end + usize::from(has_suffix)
}

fn quoted(bytes: &[u8]) -> (Kind, usize) {
    let quote = bytes[0];
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        if byte == quote {
            return (if quote == b'`' { Kind::Quoted } else { Kind::Text }, at + 1);
        }
        at += if byte == b'\\' && quote != b'`' { 2 } else { 1 };
    }
    (Kind::Unclosed, bytes.len())
}
