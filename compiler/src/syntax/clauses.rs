//! The clauses of a `select` from `where` on.

use followby_kernel::limits::{KEY_PARTS_MAX, OPERANDS_MAX};
use followby_kernel::tables::RateMode;

use super::ast::{Amount, Expr, Output, Select};
use super::parser::{Parsed, Parser};

const MODES: [(&str, RateMode); 4] =
    [("all", RateMode::All), ("first", RateMode::First), ("last", RateMode::Last), ("snapshot", RateMode::Snapshot)];

impl Parser<'_> {
    pub fn where_clause(&mut self) -> Parsed<Option<Expr>> {
        self.eat("where").then(|| self.whole_expr()).transpose()
    }

    /// Takes `asc` or `desc`, and says whether it was `desc`.
    pub fn direction(&mut self) -> bool {
        !self.eat("asc") && self.eat("desc")
    }

    pub fn clauses(&mut self, mut select: Select) -> Parsed<Select> {
        if self.eat_all(&["group", "by"]) {
            select.group_by = self.list("keys", KEY_PARTS_MAX, |parser| {
                parser.refuse_any(&[
                    (&["rollup", "("], "`rollup`"),
                    (&["cube", "("], "`cube`"),
                    (&["grouping", "sets"], "`grouping sets`"),
                    (&["(", ")"], "an empty grouping set"),
                ])?;
                parser.whole_expr()
            })?;
        }
        select.having = self.eat("having").then(|| self.whole_expr()).transpose()?;
        select.output = self.at("output").then(|| self.output()).transpose()?;
        if self.eat_all(&["order", "by"]) {
            select.order_by =
                self.list("keys", OPERANDS_MAX, |parser| Ok((parser.whole_expr()?, parser.direction())))?;
        }
        if self.eat("limit") {
            select.limit = Some(self.whole_expr()?);
            if self.eat(",") {
                select.offset = select.limit.replace(self.whole_expr()?);
            } else if self.eat("offset") {
                select.offset = Some(self.whole_expr()?);
            }
        }
        self.refuse_any(&[(&["for"], "grouped delivery (`for`)")])?;
        Ok(select)
    }

    fn amount(&mut self) -> Parsed<Amount> {
        let amount = self.root(Self::expr_or_period)?;
        if self.eat("events") {
            Ok(Amount::Events(amount))
        } else if matches!(amount.kind, super::ast::ExprKind::Period(_)) {
            Ok(Amount::Period(amount))
        } else {
            Err(self.expected("`events`, or a unit such as `sec`", &["events"]))
        }
    }

    fn output(&mut self) -> Parsed<Output> {
        let start = self.bump().span();
        let after = self.eat("after").then(|| self.amount()).transpose()?;
        let mode = MODES.into_iter().find(|(word, _)| self.eat(word)).map(|(_, mode)| mode);
        let every = self.eat("every").then(|| self.amount()).transpose()?;
        let at = (every.is_none() && self.eat("at")).then(|| self.cron_fields()).transpose()?;
        let has_ticks = every.is_some() || at.is_some();
        let when_terminated = self.eat_all(&["and", "when", "terminated"][usize::from(!has_ticks)..]);
        self.refuse_any(&[
            (&["when"], "`output when` with a condition"),
            (&["and"], "`when terminated` with a condition"),
            (&["then"], "`output ... then set`"),
        ])?;
        if !has_ticks && !when_terminated && (mode.is_some() || after.is_none()) {
            return Err(self.expected("`every`, `at` or `when terminated`", &["every"]));
        }
        let mode = (has_ticks || when_terminated).then(|| mode.unwrap_or(RateMode::Each));
        Ok(Output { after, mode, every, at, when_terminated, span: self.since(start) })
    }
}
