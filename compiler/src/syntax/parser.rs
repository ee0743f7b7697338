//! The cursor over tokens, and the limits on depth and width that every rule of the grammar goes through.

use followby_kernel::limits::{NESTING_MAX, OPERANDS_MAX};

use super::ast::{Name, Span};
use super::lexer::{self, Kind, Token};
use crate::diagnostic::Diagnostic;

pub(super) type Parsed<T> = Result<T, Diagnostic>;

/// Words that can't be a bare name, because an expression or a pattern would then be read in two ways.
const RESERVED: [&str; 24] = [
    "and", "as", "between", "case", "create", "else", "end", "every", "false", "from", "in", "insert", "is", "like",
    "not", "null", "or", "regexp", "select", "then", "true", "when", "where", "while",
];

/// Words that may follow a column or a stream, and so are not an alias unless `as` comes first.
const CLAUSES: [&str; 19] = [
    "for",
    "full",
    "group",
    "having",
    "inner",
    "join",
    "left",
    "limit",
    "match_recognize",
    "on",
    "order",
    "output",
    "retain",
    "right",
    "set",
    "unidirectional",
    "update",
    "delete",
    "merge",
];

pub(super) struct Parser<'a> {
    pub source: &'a str,
    /// Those of one statement. The cursor never passes the last.
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: Depth,
    /// How many subqueries are open.
    pub subqueries: u32,
}

/// How deep the parser is in one pattern or one expression.
#[derive(Clone, Copy, Default)]
struct Depth {
    parentheses: usize,
    /// Edges from the root to the node being read.
    level: usize,
    /// Edges from the root to the deepest leaf under that node.
    reach: usize,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, tokens: Vec::new(), position: 0, depth: Depth::default(), subqueries: 0 }
    }

    /// Leaves what remains of this statement, and moves to the start of the next, if there is one.
    pub fn next_statement(&mut self) -> bool {
        let start = match self.tokens.last() {
            Some(last) if last.kind == Kind::End => return false,
            last => last.map_or(0, |semicolon| semicolon.span().end),
        };
        self.tokens.clear();
        self.position = 0;
        lexer::statement(self.source, start, &mut self.tokens);
        true
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.position]
    }

    pub fn ahead(&self, distance: usize) -> Token<'a> {
        self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    pub fn behind(&self, distance: usize) -> Token<'a> {
        self.tokens[self.position.saturating_sub(distance)]
    }

    pub fn bump(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(!self.at_statement_end());
        token
    }

    pub fn at(&self, text: &str) -> bool {
        self.peek().is(text)
    }

    pub fn at_all(&self, texts: &[&str]) -> bool {
        texts.iter().enumerate().all(|(distance, text)| self.ahead(distance).is(text))
    }

    pub fn at_statement_end(&self) -> bool {
        self.position + 1 == self.tokens.len()
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.eat_all(&[text])
    }

    pub fn eat_all(&mut self, texts: &[&str]) -> bool {
        let found = self.at_all(texts);
        self.position += if found { texts.len() } else { 0 };
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected_token(text)) }
    }

    /// From `first` to the last token taken.
    pub fn since(&self, first: Span) -> Span {
        first.to(self.behind(1).span())
    }

    /// The next `count` tokens.
    pub fn next_span(&self, count: usize) -> Span {
        self.peek().span().to(self.ahead(count - 1).span())
    }

    /// Refuses the EPL that starts with the next `count` tokens.
    pub fn refuse<T>(&self, what: &str, count: usize) -> Parsed<T> {
        Err(Diagnostic::unsupported(what, self.next_span(count)))
    }

    /// Refuses the first of `forms` that comes next. A form is its opening tokens and its name.
    pub fn refuse_any(&self, forms: &[(&[&str], &str)]) -> Parsed<()> {
        forms
            .iter()
            .find(|(opening, _)| self.at_all(opening))
            .map_or(Ok(()), |(opening, what)| self.refuse(what, opening.len()))
    }

    pub fn at_reserved(&self) -> bool {
        self.peek().is_any(&RESERVED)
    }

    /// A name where no keyword could stand, so that any word will do.
    pub fn any_name(&mut self, what: &str) -> Parsed<Name> {
        let token = self.peek();
        let text = match token.kind {
            Kind::Word => token.text,
            Kind::Quoted if token.text.len() > 2 => &token.text[1..token.text.len() - 1],
            _ => return Err(self.expected(what, &[])),
        };
        self.bump();
        Ok(Name { text: text.to_owned(), span: token.span() })
    }

    pub fn name(&mut self, what: &str) -> Parsed<Name> {
        if self.at_reserved() { Err(self.expected(what, &[])) } else { self.any_name(what) }
    }

    /// `as name`, a bare name, or nothing.
    pub fn alias(&mut self) -> Parsed<Option<Name>> {
        if self.eat("as") {
            let is_missing =
                self.peek().is_any(&["from", "where"]) && self.ahead(1).is_name() && !self.ahead(1).is("from");
            return if is_missing { self.name("a name") } else { self.any_name("a name") }.map(Some);
        }
        if self.peek().is_name() && !self.at_reserved() && !self.peek().is_any(&CLAUSES) {
            return self.any_name("a name").map(Some);
        }
        Ok(None)
    }

    /// One or more items with commas between them.
    pub fn list<T>(&mut self, items: &str, max: usize, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = vec![item(self)?];
        while self.eat(",") {
            self.check_count(list.len(), max, items)?;
            list.push(item(self)?);
        }
        Ok(list)
    }

    /// `(item, item)` or `()`
    pub fn arguments<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let opening = self.peek();
        self.expect("(")?;
        let list = if self.at(")") { Vec::new() } else { self.list("operands", OPERANDS_MAX, item)? };
        self.close(opening, ")")?;
        Ok(list)
    }

    /// Takes the bracket that closes `opening`.
    pub fn close(&mut self, opening: Token<'_>, closing: &str) -> Parsed<()> {
        if self.eat(closing) { Ok(()) } else { Err(self.unclosed(opening, closing)) }
    }

    /// Refuses one more item if `count` of them are already the most.
    pub fn check_count(&self, count: usize, max: usize, items: &str) -> Parsed<()> {
        if count < max {
            return Ok(());
        }
        Err(Diagnostic::error(format!("too many {items}: the limit is {max}"), self.peek().span())
            .label("this is one too many"))
    }

    /// Reads a pattern or an expression whose depth is counted afresh.
    pub fn root<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = std::mem::take(&mut self.depth);
        let node = read(self);
        self.depth = outer;
        node
    }

    /// Reads a child of the current node.
    pub fn child<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = self.depth;
        self.check_depth(outer.level)?;
        (self.depth.level, self.depth.reach) = (outer.level + 1, outer.level + 1);
        let node = read(self);
        (self.depth.level, self.depth.reach) = (outer.level, outer.reach.max(self.depth.reach));
        node
    }

    /// Notes that all that was read of the current node becomes the child of a new one, as in `a + b + c`.
    pub fn deepen(&mut self) -> Parsed<()> {
        self.check_depth(self.depth.reach)?;
        self.depth.reach += 1;
        Ok(())
    }

    /// Reads `(inner)`, which leaves no node but does use the stack.
    pub fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.check_depth(self.depth.parentheses)?;
        self.depth.parentheses += 1;
        let opening = self.peek();
        self.expect("(")?;
        let node = read(self)?;
        self.close(opening, ")")?;
        self.depth.parentheses -= 1;
        Ok(node)
    }

    fn check_depth(&self, depth: usize) -> Parsed<()> {
        if depth < NESTING_MAX {
            return Ok(());
        }
        Err(Diagnostic::error(format!("nesting is too deep: the limit is {NESTING_MAX} levels"), self.peek().span())
            .label("this is one level too many")
            .help("each bracket is a level, and so is each link of a chain such as `a + b + c`"))
    }
}

/// Whether a name can be written with no backticks.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(name))
}
