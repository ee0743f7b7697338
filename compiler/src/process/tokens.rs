//! A cursor over one statement's tokens, for the little grammar that processes add.

use crate::diagnostic::Diagnostic;
use crate::syntax::ast::Span;
use crate::syntax::{Piece, after, pieces};

pub type Tokens<'a> = &'a [Piece<'a>];

pub fn all(source: &str) -> Vec<Piece<'_>> {
    pieces(source, Span { start: 0, end: source.len() }).collect()
}

/// Each without its `;`. None is empty.
pub fn statements<'a>(pieces: Tokens<'a>) -> Vec<Tokens<'a>> {
    pieces.split(|piece| piece.text == ";").filter(|statement| !statement.is_empty()).collect()
}

pub fn is_at(tokens: Tokens<'_>, at: usize, word: &str) -> bool {
    tokens.get(at).is_some_and(|piece| piece.text.eq_ignore_ascii_case(word))
}

pub fn span(tokens: Tokens<'_>) -> Span {
    tokens.first().zip(tokens.last()).map_or_else(Span::default, |(first, last)| first.span.to(last.span))
}

/// A name, and where it is written.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    pub span: Span,
}

pub struct Cursor<'a> {
    tokens: Tokens<'a>,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(tokens: Tokens<'a>, at: usize) -> Self {
        Self { tokens, at }
    }

    /// Starts past the statement's annotations.
    pub fn at_keyword(tokens: Tokens<'a>) -> Self {
        let mut cursor = Self::new(tokens, 0);
        while cursor.eat("@") {
            cursor.at += 1;
            cursor.brackets();
        }
        cursor
    }

    pub fn eat(&mut self, word: &str) -> bool {
        let is_found = is_at(self.tokens, self.at, word);
        self.at += usize::from(is_found);
        is_found
    }

    pub fn expect(&mut self, word: &str) -> Result<(), Diagnostic> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    pub fn name(&mut self, what: &str) -> Result<Word<'a>, Diagnostic> {
        let piece = self.tokens.get(self.at);
        let word = piece.and_then(|piece| Some(Word { text: piece.name?, span: piece.span }));
        let word = word.filter(|word| !word.text.is_empty()).ok_or_else(|| self.expected(what))?;
        self.at += 1;
        Ok(word)
    }

    /// Takes `(...)`, if it comes next, and gives it with its brackets.
    pub fn brackets(&mut self) -> Tokens<'a> {
        let (start, mut depth) = (self.at.min(self.tokens.len()), 0);
        self.at = start;
        while let Some(piece) = self.tokens.get(self.at).filter(|piece| depth > 0 || piece.text == "(") {
            depth += i32::from(piece.text == "(") - i32::from(piece.text == ")");
            self.at += 1;
            if depth == 0 {
                break;
            }
        }
        &self.tokens[start..self.at]
    }

    /// Takes all up to `word` outside any brackets, or else up to the end.
    pub fn until(&mut self, word: &str) -> Tokens<'a> {
        let start = self.at;
        while self.at < self.tokens.len() && !is_at(self.tokens, self.at, word) {
            self.at += usize::from(self.brackets().is_empty());
        }
        &self.tokens[start..self.at]
    }

    /// `(item, item)`
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, Diagnostic>) -> Result<Vec<T>, Diagnostic> {
        self.expect("(")?;
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        self.expect(")").map(|()| items)
    }

    pub fn finish(&self, what: &str) -> Result<(), Diagnostic> {
        if self.at >= self.tokens.len() { Ok(()) } else { Err(self.expected(what)) }
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        match self.tokens.get(self.at) {
            Some(piece) => Diagnostic::error(format!("expected {what}, found `{}`", piece.text), piece.span),
            None => Diagnostic::error(format!("expected {what}"), after(span(self.tokens))),
        }
    }
}
