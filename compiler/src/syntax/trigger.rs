//! `on source ...`: setting variables, splitting a stream, and reading or changing a table or a named window.

use followby_kernel::limits::OPERANDS_MAX;

use super::ast::{
    ENTERING, Expr, Filter, InsertInto, MergeAction, MergeClause, Name, Select, Source, StatementKind, Stream, Trigger,
    TriggerAction,
};
use super::parser::{Parsed, Parser};
use crate::diagnostic::Diagnostic;

impl Parser<'_> {
    /// What follows `on`.
    pub fn trigger(&mut self) -> Parsed<StatementKind> {
        let source = self.stream()?;
        if let Some(window) = source.windows.first() {
            return Err(Diagnostic::error("a trigger acts as it comes, and takes no data window", window.span));
        }
        let action = if self.eat("set") {
            let assignments = self.list("assignments", OPERANDS_MAX, Self::assignment)?;
            return Ok(StatementKind::Set { source: source.source, assignments });
        } else if self.peek().is_any(&["select", "insert"]) {
            self.select_or_split()?
        } else if self.eat("merge") {
            self.merge()?
        } else if self.eat("update") {
            let (target, action) = (self.target()?, self.update()?);
            self.lone_action(target, action)?
        } else if self.eat("delete") {
            self.expect("from")?;
            self.target().and_then(|target| self.lone_action(target, MergeAction::Delete))?
        } else {
            let words = ["set", "select", "insert", "merge", "update", "delete"];
            return Err(self.expected("`set`, `select`, `insert`, `merge`, `update` or `delete`", &words));
        };
        Ok(StatementKind::On(Box::new(Trigger { source, action })))
    }

    fn assignment(&mut self) -> Parsed<(Name, Expr)> {
        let variable = self.name("a variable")?;
        self.refuse_any(&[(&["["], "setting an element of an array"), (&["."], "setting a part of a variable")])?;
        self.expect("=")?;
        Ok((variable, self.whole_expr()?))
    }

    fn select_or_split(&mut self) -> Parsed<TriggerAction> {
        let insert_into = self.eat("insert").then(|| self.insert_into()).transpose()?;
        self.expect("select")?;
        let deletes = self.eat_all(&["and", "delete"]) || self.eat("delete");
        let mut first = self.select_list(insert_into)?;
        self.refuse_any(&[(&["from", "["], "selecting contained events (`from [...]`)")])?;
        if self.at("from") || first.insert_into.is_none() || deletes {
            return Ok(TriggerAction::Select { select: Box::new(self.select_from(first)?), deletes });
        }
        first.test = self.where_clause()?;
        let mut branches = vec![first];
        while self.eat("insert") {
            self.check_count(branches.len(), OPERANDS_MAX, "branches")?;
            let insert_into = self.insert_into()?;
            let branch = self.branch(insert_into)?;
            branches.push(Select { test: self.where_clause()?, ..branch });
        }
        let to_all = !self.eat_all(&["output", "first"]) && self.eat_all(&["output", "all"]);
        Ok(TriggerAction::Split { branches, to_all })
    }

    fn branch(&mut self, insert_into: InsertInto) -> Parsed<Select> {
        self.expect("select")?;
        self.select_list(Some(insert_into))
    }

    fn target(&mut self) -> Parsed<Stream> {
        let event_type = self.name("a table or a named window")?;
        let (span, alias) = (event_type.span, self.alias()?);
        let source = Source::Stream { filter: Filter { event_type, tests: Vec::new(), span }, alias };
        Ok(Stream { source, windows: Vec::new(), is_unidirectional: false, preserves: [false; 2], on: None, span })
    }

    /// What follows `update`, or its target.
    fn update(&mut self) -> Parsed<MergeAction> {
        self.expect("set")?;
        let assignment =
            |parser: &mut Self| Ok((parser.column_name()?, parser.expect("=").and_then(|()| parser.whole_expr())?));
        self.list("assignments", OPERANDS_MAX, assignment).map(MergeAction::Update)
    }

    fn lone_action(&mut self, target: Stream, action: MergeAction) -> Parsed<TriggerAction> {
        let only_deletes = matches!(action, MergeAction::Delete);
        let clauses = vec![MergeClause { is_matched: true, test: None, actions: vec![(action, None)] }];
        Ok(TriggerAction::Merge { target: Box::new(target), test: self.where_clause()?, clauses, only_deletes })
    }

    fn merge(&mut self) -> Parsed<TriggerAction> {
        self.eat("into");
        let (target, test, mut clauses) = (self.target()?, self.where_clause()?, Vec::new());
        if test.is_none() && self.at("insert") {
            // With no clause, it always inserts.
            let never = Expr { kind: super::ast::ExprKind::Bool(false), span: target.span };
            let clauses =
                vec![MergeClause { is_matched: false, test: None, actions: vec![self.merge_action(&target, false)?] }];
            return Ok(TriggerAction::Merge {
                target: Box::new(target),
                test: Some(never),
                clauses,
                only_deletes: false,
            });
        }
        while clauses.is_empty() || self.at("when") {
            self.check_count(clauses.len(), OPERANDS_MAX, "clauses")?;
            self.expect("when")?;
            let is_matched = !self.eat("not");
            self.expect("matched")?;
            let (test, mut actions) = (self.eat("and").then(|| self.whole_expr()).transpose()?, Vec::new());
            while actions.is_empty() || self.at("then") {
                self.check_count(actions.len(), OPERANDS_MAX, "actions")?;
                self.expect("then")?;
                actions.push(self.merge_action(&target, is_matched)?);
            }
            clauses.push(MergeClause { is_matched, test, actions });
        }
        Ok(TriggerAction::Merge { target: Box::new(target), test, clauses, only_deletes: false })
    }

    fn merge_action(&mut self, target: &Stream, is_matched: bool) -> Parsed<(MergeAction, Option<Expr>)> {
        let action = if self.eat("insert") {
            let insert_into = match &target.source {
                Source::Stream { filter, .. } if !self.at("into") => {
                    InsertInto { sides: ENTERING, stream: filter.event_type.clone(), columns: self.insert_columns()? }
                }
                _ => self.insert_into()?,
            };
            MergeAction::Insert(Box::new(self.branch(insert_into)?))
        } else if is_matched && self.eat("update") {
            self.update()?
        } else if is_matched && self.eat("delete") {
            MergeAction::Delete
        } else {
            return Err(
                self.expected(if is_matched { "`insert`, `update` or `delete`" } else { "`insert`" }, &["insert"])
            );
        };
        Ok((action, self.where_clause()?))
    }
}
