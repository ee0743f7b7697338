//! `match_recognize` and its regular expressions over rows.

use followby_kernel::limits::{FIELDS_MAX, OPERANDS_MAX};

use super::ast::{
    Expr, ExprKind, Filter, Name, Quantifier, Recognize, RecognizeInterval, RowPattern, RowPatternKind, Skip, Window,
};
use super::mistakes::after;
use super::parser::{Parsed, Parser};
use crate::diagnostic::Diagnostic;

const CLAUSES: [&str; 7] = ["partition", "measures", "all", "after", "pattern", "interval", "define"];

/// Clauses of SQL's `match_recognize` that EPL lacks.
const SQL_CLAUSES: [(&[&str], &str); 5] = [
    (&["order", "by"], "`order by` in `match_recognize`"),
    (&["one", "row"], "`one row per match` (which is what happens without it)"),
    (&["all", "rows"], "`all rows per match`"),
    (&["subset"], "`subset`"),
    (&["within"], "`within` in `match_recognize`"),
];

impl Parser<'_> {
    pub fn recognize(&mut self, filter: Filter, window: Option<Window>) -> Parsed<Recognize> {
        let start = self.bump().span();
        let opening = self.peek();
        self.expect("(")?;
        let mut partition_by = Vec::new();
        if self.eat("partition") {
            self.expect("by")?;
            partition_by = self.list("keys", OPERANDS_MAX, Self::whole_expr)?;
        }
        self.clause("measures")?;
        let measures = self.list("columns", FIELDS_MAX, Self::measure)?;
        let all_matches = self.eat_all(&["all", "matches"]);
        let skip = self.skip()?;
        self.clause("pattern")?;
        let pattern = self.root(|parser| parser.parenthesized(Self::alternatives))?;
        let interval = self.eat("interval").then(|| self.root(Self::recognize_interval)).transpose()?;
        let definitions =
            if self.eat("define") { self.list("definitions", OPERANDS_MAX, Self::definition)? } else { Vec::new() };
        if definitions.is_empty() && self.peek().is_name() {
            self.clause("define")?;
        }
        self.close(opening, ")")?;
        let span = self.since(start);
        Ok(Recognize {
            filter,
            window,
            partition_by,
            measures,
            all_matches,
            skip,
            pattern,
            interval,
            definitions,
            span,
        })
    }

    fn clause(&mut self, keyword: &str) -> Parsed<()> {
        self.refuse_any(&SQL_CLAUSES)?;
        if self.eat(keyword) {
            return Ok(());
        }
        let error = self.expected(&format!("`{keyword}`"), &CLAUSES);
        let order = "the order is `partition by`, `measures`, `all matches`, `after match skip`, `pattern`, `interval`, `define`";
        Err(if self.peek().is_any(&CLAUSES) { error.help(order) } else { error })
    }

    fn measure(&mut self) -> Parsed<(Expr, Name)> {
        let value = self.whole_expr()?;
        if !self.eat("as") {
            let error = self.expected("`as` and a name for this measure", &[]);
            return Err(match &value.kind {
                ExprKind::Member { name, .. } if self.at(",") || self.peek().is_any(&CLAUSES) => {
                    error.fix(after(value.span), format!(" as {}", name.span.text(self.source)))
                }
                _ => error,
            });
        }
        Ok((value, self.any_name("a name")?))
    }

    fn skip(&mut self) -> Parsed<Skip> {
        if !self.eat("after") {
            return Ok(Skip::PastLastRow);
        }
        self.expect("match")?;
        self.expect("skip")?;
        let modes = [
            (["past", "last", "row"], Skip::PastLastRow),
            (["to", "next", "row"], Skip::ToNextRow),
            (["to", "current", "row"], Skip::ToCurrentRow),
        ];
        let found = modes.iter().find(|(words, _)| self.eat_all(words)).map(|&(_, skip)| skip);
        found.ok_or_else(|| self.expected("`past last row`, `to next row` or `to current row`", &[]))
    }

    fn recognize_interval(&mut self) -> Parsed<RecognizeInterval> {
        let amount = self.operand()?;
        if self.at("define") || !self.peek().is_name() || self.at_reserved() {
            let error = Diagnostic::error("this interval has no unit", amount.span);
            return Err(error.help("add one").fix(after(amount.span), " sec"));
        }
        let period = self.period_from(amount)?;
        let or_terminated = self.eat("or");
        if or_terminated {
            self.expect("terminated")?;
        }
        Ok(RecognizeInterval { period, or_terminated })
    }

    fn definition(&mut self) -> Parsed<(Name, Expr)> {
        let variable = self.name("a variable of the pattern")?;
        self.expect("as")?;
        Ok((variable, self.whole_expr()?))
    }

    fn alternatives(&mut self) -> Parsed<RowPattern> {
        let first = self.sequence()?;
        if !self.at("|") {
            return Ok(first);
        }
        self.deepen()?;
        let start = first.span;
        let mut alternatives = vec![first];
        while self.eat("|") {
            self.check_count(alternatives.len(), OPERANDS_MAX, "operands")?;
            alternatives.push(self.child(Self::sequence)?);
        }
        Ok(RowPattern { kind: RowPatternKind::Alternatives(alternatives), span: self.since(start) })
    }

    fn sequence(&mut self) -> Parsed<RowPattern> {
        let first = self.quantified()?;
        if !self.at_row_pattern() {
            return Ok(first);
        }
        self.deepen()?;
        let start = first.span;
        let mut steps = vec![first];
        while self.at_row_pattern() {
            self.check_count(steps.len(), OPERANDS_MAX, "steps")?;
            steps.push(self.child(Self::quantified)?);
        }
        Ok(RowPattern { kind: RowPatternKind::Sequence(steps), span: self.since(start) })
    }

    fn at_row_pattern(&self) -> bool {
        self.at("(") || self.peek().is_name() && !self.at_reserved() && !self.peek().is_any(&["define", "interval"])
    }

    fn quantified(&mut self) -> Parsed<RowPattern> {
        let start = self.peek().span();
        let kind = if self.at("(") {
            self.parenthesized(Self::alternatives)?.kind
        } else if self.eat("match_recognize_permute") {
            self.permutation()?
        } else {
            RowPatternKind::Variable(self.name("a variable")?)
        };
        self.quantifiers(RowPattern { kind, span: self.since(start) })
    }

    fn permutation(&mut self) -> Parsed<RowPatternKind> {
        let operands = self.arguments(|parser| parser.child(Self::alternatives))?;
        if operands.is_empty() {
            return Err(Diagnostic::error(
                "`match_recognize_permute` needs something to permute",
                self.behind(1).span(),
            ));
        }
        Ok(RowPatternKind::Permute(operands))
    }

    /// One of `*`, `+` and `?`, then a count in braces, each if it is there.
    #[inline(never)]
    fn quantifiers(&mut self, mut pattern: RowPattern) -> Parsed<RowPattern> {
        let start = pattern.span;
        let quantifiers = [("*", Quantifier::ZeroOrMore), ("+", Quantifier::OneOrMore), ("?", Quantifier::ZeroOrOne)];
        if let Some(&(_, quantifier)) = quantifiers.iter().find(|(symbol, _)| self.eat(symbol)) {
            self.deepen()?;
            let kind = RowPatternKind::Quantified { inner: Box::new(pattern), quantifier, reluctant: self.eat("?") };
            pattern = RowPattern { kind, span: self.since(start) };
        }
        let opening = self.peek();
        if self.eat("{") {
            self.deepen()?;
            let low = if self.at(",") { None } else { Some(self.whole_expr()?) };
            let high = match self.eat(",") {
                false => low.clone(),
                true if self.at("}") && low.is_some() => None,
                true => Some(self.whole_expr()?),
            };
            self.close(opening, "}")?;
            self.refuse_any(&[(&["?"], "a reluctant count (`{...}?`)")])?;
            pattern = RowPattern {
                kind: RowPatternKind::Counted { inner: Box::new(pattern), low, high },
                span: self.since(start),
            };
        }
        Ok(pattern)
    }
}
