//! The operators of expressions, by precedence climbing.

use followby_kernel::limits::OPERANDS_MAX;

use super::ast::{BinaryOp, Expr, ExprKind, Span};
use super::lexer::Kind;
use super::parser::{Parsed, Parser};
use crate::diagnostic::Diagnostic;

/// From loosest to tightest. As in Esper, `&`, `|` and `^` bind more loosely than `not` and `=`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Or,
    And,
    Bits,
    Not,
    Equality,
    Relation,
    Concat,
    Sum,
    Product,
    Operand,
}

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Or,
    And,
    Binary(BinaryOp),
    /// `in`, `between`, `like` or `regexp`, or one of them after `not`.
    Test,
}

impl Parser<'_> {
    /// An expression that is not part of another.
    pub fn whole_expr(&mut self) -> Parsed<Expr> {
        self.root(Self::expr)
    }

    pub fn expr(&mut self) -> Parsed<Expr> {
        self.expr_from(Precedence::Or)
    }

    /// An expression whose operators bind at least as tightly as `loosest`.
    fn expr_from(&mut self, loosest: Precedence) -> Parsed<Expr> {
        let mut left = if self.at("not") && loosest <= Precedence::Not { self.negation()? } else { self.operand()? };
        let mut previous = None;
        while let Some((operator, precedence)) = self.operator().filter(|&(_, precedence)| precedence >= loosest) {
            if let Some((earlier, _)) = previous.filter(|&(_, earlier)| earlier == precedence) {
                self.check_chain(&left, earlier == operator, precedence)?;
            }
            previous = Some((operator, precedence));
            self.deepen()?;
            let start = left.span;
            let kind = match operator {
                Operator::Or => self.operands(left, "or", Precedence::And).map(ExprKind::Or),
                Operator::And => self.operands(left, "and", Precedence::Bits).map(ExprKind::And),
                Operator::Binary(op) => self.binary(left, op, precedence),
                Operator::Test => self.test(Box::new(left)),
            }?;
            left = Expr { kind, span: self.since(start) };
        }
        Ok(left)
    }

    fn child_from(&mut self, loosest: Precedence) -> Parsed<Box<Expr>> {
        self.child(|parser| parser.expr_from(loosest).map(Box::new))
    }

    fn negation(&mut self) -> Parsed<Expr> {
        let start = self.bump().span();
        Ok(Expr { kind: ExprKind::Not(self.child_from(Precedence::Not)?), span: self.since(start) })
    }

    fn operator(&self) -> Option<(Operator, Precedence)> {
        const TESTS: [&str; 4] = ["in", "between", "like", "regexp"];
        let token = self.peek();
        let (op, precedence) = match token.text {
            "*" => (BinaryOp::Multiply, Precedence::Product),
            "/" => (BinaryOp::Divide, Precedence::Product),
            "%" => (BinaryOp::Remainder, Precedence::Product),
            "+" => (BinaryOp::Add, Precedence::Sum),
            "-" => (BinaryOp::Subtract, Precedence::Sum),
            "||" => (BinaryOp::Concat, Precedence::Concat),
            "<" => (BinaryOp::Less, Precedence::Relation),
            "<=" => (BinaryOp::LessOrEqual, Precedence::Relation),
            ">" => (BinaryOp::Greater, Precedence::Relation),
            ">=" => (BinaryOp::GreaterOrEqual, Precedence::Relation),
            "=" => (BinaryOp::Equal, Precedence::Equality),
            "!=" | "<>" => (BinaryOp::NotEqual, Precedence::Equality),
            "&" => (BinaryOp::BitAnd, Precedence::Bits),
            "|" => (BinaryOp::BitOr, Precedence::Bits),
            "^" => (BinaryOp::BitXor, Precedence::Bits),
            _ if token.kind != Kind::Word => return None,
            _ if self.at_all(&["is", "not"]) => (BinaryOp::IsNot, Precedence::Equality),
            _ if token.is("is") => (BinaryOp::Is, Precedence::Equality),
            _ if token.is("or") => return Some((Operator::Or, Precedence::Or)),
            _ if token.is("and") => return Some((Operator::And, Precedence::And)),
            _ => {
                let keyword = self.ahead(usize::from(token.is("not")));
                return keyword.is_any(&TESTS).then_some((Operator::Test, Precedence::Relation));
            }
        };
        Some((Operator::Binary(op), precedence))
    }

    /// Refuses `a < b < c`, `a = b = c` and `a | b & c`, which Esper refuses too and readers misread.
    fn check_chain(&self, left: &Expr, is_same_operator: bool, precedence: Precedence) -> Parsed<()> {
        let span = self.peek().span();
        match precedence {
            Precedence::Bits if !is_same_operator => {
                Err(Diagnostic::error("`&`, `|` and `^` need parentheses when they are mixed", span))
            }
            Precedence::Equality | Precedence::Relation => {
                let error = Diagnostic::error("comparisons can't be chained", span);
                let ExprKind::Binary { right: middle, .. } = &left.kind else { return Err(error) };
                Err(match &middle.kind {
                    ExprKind::Binary { op: BinaryOp::Concat, left, right } => error
                        .help("`||` joins texts; conditions are joined with `or`")
                        .fix(Span { start: left.span.end, end: right.span.start }, " or "),
                    _ => error.help("join two comparisons with `and`").fix(
                        Span { start: middle.span.end, end: middle.span.end },
                        format!(" and {}", middle.span.text(self.source)),
                    ),
                })
            }
            _ => Ok(()),
        }
    }

    fn operands(&mut self, first: Expr, keyword: &str, loosest: Precedence) -> Parsed<Vec<Expr>> {
        let mut operands = vec![first];
        while self.eat(keyword) {
            self.check_count(operands.len(), OPERANDS_MAX, "operands")?;
            operands.push(*self.child_from(loosest)?);
        }
        Ok(operands)
    }

    fn binary(&mut self, left: Expr, op: BinaryOp, precedence: Precedence) -> Parsed<ExprKind> {
        self.bump();
        if op == BinaryOp::IsNot {
            self.bump();
        }
        let compares = matches!(precedence, Precedence::Equality | Precedence::Relation);
        if compares && self.peek().is_any(&["any", "some", "all"]) && self.ahead(1).is("(") {
            let (all, opening) = (self.bump().is("all"), self.bump());
            let items = self.list("operands", OPERANDS_MAX, |parser| parser.child(Self::expr))?;
            self.close(opening, ")")?;
            return Ok(ExprKind::Quantified { op, value: Box::new(left), items, all });
        }
        let tighter = match precedence {
            Precedence::Bits => Precedence::Not,
            Precedence::Equality => Precedence::Relation,
            Precedence::Relation => Precedence::Concat,
            Precedence::Concat => Precedence::Sum,
            Precedence::Sum => Precedence::Product,
            _ => Precedence::Operand,
        };
        Ok(ExprKind::Binary { op, left: Box::new(left), right: self.child_from(tighter)? })
    }

    fn test(&mut self, value: Box<Expr>) -> Parsed<ExprKind> {
        let negated = self.eat("not");
        let keyword = self.bump();
        if keyword.is("in") {
            return self.membership(value, negated);
        }
        let first = self.child_from(Precedence::Concat)?;
        if keyword.is("between") {
            self.expect("and")?;
            let high = self.child_from(Precedence::Concat)?;
            Ok(ExprKind::Range { value, low: first, high, includes: [true; 2], negated })
        } else if keyword.is("like") {
            Ok(ExprKind::Like { value, pattern: first, escape: self.like_escape()?, negated })
        } else {
            Ok(ExprKind::Regexp { value, pattern: first, negated })
        }
    }

    fn like_escape(&mut self) -> Parsed<Option<char>> {
        if !self.eat("escape") {
            return Ok(None);
        }
        let text = self.text("the escape character, in quotes")?;
        text.parse().map(Some).map_err(|_| Diagnostic::error("an escape is one character", self.behind(1).span()))
    }

    /// After `in`: `(a, b)`, or a range such as `[low:high)`.
    fn membership(&mut self, value: Box<Expr>, negated: bool) -> Parsed<ExprKind> {
        let opening = self.peek();
        if !opening.is_any(&["(", "["]) {
            return Err(self.expected("a list in parentheses", &[]));
        }
        self.bump();
        let mut items = self.list("operands", OPERANDS_MAX, |parser| parser.child(Self::expr))?;
        let high = if items.len() == 1 && self.eat(":") { Some(self.child_from(Precedence::Or)?) } else { None };
        let closing = if self.at("]") { "]" } else { ")" };
        self.close(opening, closing)?;
        Ok(match high {
            Some(high) => {
                let includes = [opening.is("["), closing == "]"];
                ExprKind::Range { value, low: Box::new(items.remove(0)), high, includes, negated }
            }
            None => ExprKind::In { value, items, negated },
        })
    }
}
