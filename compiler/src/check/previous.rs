//! `prev`, `prevtail` and `prevcount`, which look into a window, and `prior`, which needs none.

use followby_kernel::limits::PRIOR_MAX;

use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::query::{LookupKind, Window};
use crate::syntax::ast::{Expr, Span};
use crate::term::{INT, Kind, LONG, Term};

impl Checker<'_> {
    /// The call, if the name is one of these.
    pub(super) fn look_back(&mut self, name: &str, args: &[Expr], span: Span) -> Option<Checked<Term>> {
        matches!(name, "prev" | "prevtail" | "prevcount" | "prior").then(|| {
            self.need_query(span)?;
            if !self.draft.has_sources || self.draft.depth > 0 || self.query.select.is_derived {
                return Err(Diagnostic::unsupported(
                    &format!("`{name}` in a filter, a window, a subquery or a statistical view"),
                    span,
                ));
            }
            let aggregates = self.draft.aggregates.take();
            self.draft.depth += 1;
            let operands = self.looked_back(name, args, span);
            (self.draft.aggregates, self.draft.depth) = (aggregates, self.draft.depth - 1);
            let (view, index, value) = operands?;
            if name == "prior" {
                self.prior(index, value, span)
            } else {
                self.previous(name, view, [index, value], span)
            }
        })
    }

    /// The source, how far back, and the value.
    fn looked_back(&mut self, name: &str, args: &[Expr], span: Span) -> Checked<(u32, Term, Term)> {
        let (index, value) = match args {
            [value] if name != "prior" => (self.terms.whole((name == "prev").into(), INT), value),
            [value, index] if name == "prev" && matches!(index.kind, crate::syntax::ast::ExprKind::Int(_)) => {
                (self.value(index)?, value)
            }
            [index, value] if name != "prevcount" => (self.whole_number(index, "the number of events back")?, value),
            _ => {
                return Err(Diagnostic::error(format!("`{name}` takes a number of events, and a value"), span)
                    .help("write `prev(1, price)`"));
            }
        };
        let term = match (name, self.meaning(value)?) {
            (_, super::names::Meaning::Value(term)) => term,
            ("prevcount", meaning) => self.presence(meaning),
            _ => {
                return Err(
                    Diagnostic::unsupported(&format!("`{name}` of a whole event"), value.span).help("name a field")
                );
            }
        };
        let mut views = self.query.views_read(self.terms, term);
        match (views.pop_first(), views.is_empty(), self.terms.reads(term).volatile) {
            (Some(view), true, false) if self.query.views[view as usize].store().is_some() => Ok((view, index, term)),
            (Some(_), true, false) => {
                Err(Diagnostic::unsupported(&format!("`{name}` over a table or a named window"), span))
            }
            _ => Err(Diagnostic::error(format!("`{name}` needs a value of the events of one source"), value.span)),
        }
    }

    fn prior(&mut self, index: Term, value: Term, span: Span) -> Checked<Term> {
        match self.terms.word(index).and_then(|depth| u32::try_from(depth).ok()) {
            Some(0) => Ok(value),
            Some(depth @ ..=PRIOR_MAX) => Ok(self.terms.add(Kind::Prior { depth, value }, self.terms.ty(value))),
            _ => Err(Diagnostic::error(
                format!("`prior` looks back a constant number of events, from 0 to the limit of {PRIOR_MAX}"),
                span,
            )),
        }
    }

    fn previous(&mut self, name: &str, view: u32, [index, value]: [Term; 2], span: Span) -> Checked<Term> {
        let store = self.query.views[view as usize].store().filter(|store| store.keeps_rows);
        let orders = store.map(|store| {
            store.windows.iter().filter(|it| matches!(it, Window::Sort { .. } | Window::Until(..))).count()
        });
        match orders {
            None => Err(Diagnostic::error(format!("`{name}` needs a data window"), span)
                .help("add one, such as `#length(10)`, or use `prior`")),
            Some(2..) => Err(Diagnostic::unsupported(&format!("`{name}` over two sorted windows"), span)),
            _ if name == "prevcount" => Ok(self.add_lookup(view, Vec::new(), LookupKind::PreviousCount, LONG, span)),
            _ => {
                let kind = LookupKind::Previous { value, index, from_tail: name == "prevtail" };
                Ok(self.add_lookup(view, Vec::new(), kind, self.terms.ty(value), span))
            }
        }
    }
}
