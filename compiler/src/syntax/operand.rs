//! The operands of expressions: literals, names, calls, `case`, `cast`, and what follows them with `.` or `[`.

use followby_kernel::limits::OPERANDS_MAX;

use super::ast::{Expr, ExprKind, Name};
use super::lexer::Kind;
use super::parser::{Parsed, Parser};
use crate::diagnostic::Diagnostic;

const CLOCKS: [&str; 2] = ["current_timestamp", "current_nanos"];

const UNSUPPORTED: [(&[&str], &str); 4] = [
    (&["instanceof", "("], "`instanceof`"),
    (&["new", "{"], "making an object with `new`"),
    (&["{"], "an array (`{...}`)"),
    (&["?"], "a substitution parameter (`?`)"),
];

impl Parser<'_> {
    pub fn operand(&mut self) -> Parsed<Expr> {
        let start = self.peek().span();
        let mut operand = if self.at("(") {
            Expr { kind: self.parenthesized(Self::expr)?.kind, span: self.since(start) }
        } else {
            Expr { kind: self.primary()?, span: self.since(start) }
        };
        while self.peek().is_any(&[".", "[", "?"]) {
            operand = Expr { kind: self.postfix(Box::new(operand))?, span: self.since(start) };
        }
        Ok(operand)
    }

    fn primary(&mut self) -> Parsed<ExprKind> {
        let (token, next) = (self.peek(), self.ahead(1));
        if token.kind == Kind::Number || (token.is_any(&["-", "+"]) && next.kind == Kind::Number) {
            self.number()
        } else if token.kind == Kind::Text {
            self.text("a text").map(ExprKind::Text)
        } else if self.eat("-") {
            self.child(Self::operand).map(|operand| ExprKind::Negate(Box::new(operand)))
        } else if self.eat("case") {
            self.case()
        } else if self.eat_all(&["cast", "("]) {
            self.cast()
        } else if let Some(constant) = self.keyword_value() {
            Ok(constant)
        } else {
            self.name_or_call()
        }
    }

    fn keyword_value(&mut self) -> Option<ExprKind> {
        let token = self.peek();
        if self.eat("null") {
            return Some(ExprKind::Null);
        }
        if self.eat("true") || self.eat("false") {
            return Some(ExprKind::Bool(token.is("true")));
        }
        let clock = CLOCKS.iter().find(|clock| token.is(clock))?;
        self.bump();
        self.eat_all(&["(", ")"]);
        Some(ExprKind::Name(Name { text: (*clock).to_owned(), span: token.span() }))
    }

    fn name_or_call(&mut self) -> Parsed<ExprKind> {
        // After a dangling operator, `select` is the next statement and no subquery.
        if self.at("select") && self.behind(1).is("(") {
            return self.subquery().map(ExprKind::Subquery);
        }
        if self.at_all(&["exists", "("]) && !self.ahead(2).is("select") {
            return self.refuse("`exists` of a property", 2);
        }
        self.refuse_any(&UNSUPPORTED)?;
        if self.at("new") && self.ahead(1).is_name() && self.ahead(2).is_any(&["(", ".", "["]) {
            return self.refuse("making an object with `new`", 1);
        }
        let mut name = self.name("an expression")?;
        if !self.at("(") {
            return Ok(ExprKind::Name(name));
        }
        // Built-in functions are keywords, so their case doesn't matter. A method's does.
        name.text.make_ascii_lowercase();
        Ok(ExprKind::Call { base: None, name, args: self.call_arguments()? })
    }

    fn postfix(&mut self, base: Box<Expr>) -> Parsed<ExprKind> {
        self.refuse_any(&[(&[".", "*"], "`.*` inside an expression")])?;
        self.deepen()?;
        let opening = self.bump();
        if opening.is("?") {
            return Ok(ExprKind::Dynamic(base));
        }
        if opening.is("[") {
            let span = base.span;
            let mut indexed = ExprKind::Index { base, index: Box::new(self.child(Self::expr)?) };
            // `Table[a, b]` is read as `Table[a][b]`.
            while self.eat(",") {
                self.deepen()?;
                let base = Box::new(Expr { kind: indexed, span: self.since(span) });
                indexed = ExprKind::Index { base, index: Box::new(self.child(Self::expr)?) };
            }
            self.close(opening, "]")?;
            return Ok(indexed);
        }
        let name = self.any_name("the name of a field")?;
        if !self.at("(") {
            return Ok(ExprKind::Member { base, name });
        }
        Ok(ExprKind::Call { base: Some(base), name, args: self.call_arguments()? })
    }

    pub fn call_arguments(&mut self) -> Parsed<Vec<Expr>> {
        self.arguments(|parser| parser.child(Self::argument))
    }

    fn argument(&mut self) -> Parsed<Expr> {
        let (token, next) = (self.peek(), self.ahead(1));
        let kind = if token.is("distinct") && !next.is_any(&[")", ",", "."]) {
            self.bump();
            ExprKind::Distinct(Box::new(self.child(Self::expr)?))
        } else if self.eat_all(&["filter", ":"]) {
            ExprKind::Filter(Box::new(self.child(Self::expr)?))
        } else if self.check_argument().map(|()| self.eat("*"))? {
            ExprKind::Star
        } else if token.is_name() && next.is_any(&["=>", "->"]) {
            let parameter = self.name("a name")?;
            self.bump();
            ExprKind::Lambda { parameter, body: Box::new(self.child(Self::expr)?) }
        } else {
            if token.is("all") && next.is_name() && self.ahead(2).is_any(&[")", ",", "."]) {
                self.bump();
            }
            let value = self.expr_or_period()?;
            let what = "a sort order in an aggregate, such as `sorted`";
            return self.refuse_any(&[(&["asc"], what), (&["desc"], what)]).map(|()| value);
        };
        Ok(Expr { kind, span: self.since(token.span()) })
    }

    fn check_argument(&self) -> Parsed<()> {
        let (token, next) = (self.peek(), self.ahead(1));
        if token.is_name() && next.is(":") {
            self.refuse(&format!("a named argument (`{}:`)", token.text), 2)
        } else if token.is("(") && next.is_name() && self.ahead(2).is(",") {
            self.refuse("a lambda with several parameters", 3)
        } else {
            Ok(())
        }
    }

    fn case(&mut self) -> Parsed<ExprKind> {
        let subject = if self.at("when") { None } else { Some(Box::new(self.child(Self::expr)?)) };
        let mut arms = Vec::new();
        while arms.is_empty() || self.at("when") {
            self.check_count(arms.len(), OPERANDS_MAX, "arms")?;
            self.expect("when")?;
            let condition = self.child(Self::expr)?;
            self.expect("then")?;
            arms.push((condition, self.child(Self::expr)?));
        }
        let otherwise = if self.eat("else") { Some(Box::new(self.child(Self::expr)?)) } else { None };
        if !self.eat("end") {
            return Err(self.expected("`end`", &["end", "else", "when"]));
        }
        Ok(ExprKind::Case { subject, arms, otherwise })
    }

    fn cast(&mut self) -> Parsed<ExprKind> {
        let opening = self.behind(1);
        let value = Box::new(self.child(Self::expr)?);
        if !self.eat(",") {
            self.expect("as")?;
        }
        let ty = self.value_type()?;
        if self.at(",") {
            return Err(Diagnostic::unsupported("a date format in `cast`", self.ahead(1).span()));
        }
        self.close(opening, ")")?;
        Ok(ExprKind::Cast { value, ty })
    }
}
