//! `match_recognize`: its clauses, and what each can see.

use followby_kernel::tables::Skip;

use super::functions::expect_arguments;
use super::names::{Clause, View, suggest};
use super::{Checked, Checker, positions};
use crate::causes::Stand;
use crate::diagnostic::Diagnostic;
use crate::rule::{Recognize, RowVariable};
use crate::syntax::ast::{self, Expr, Name, Window};

impl Checker<'_> {
    pub(super) fn recognize(&mut self, written: &ast::Recognize) -> Checked<Recognize> {
        let filter = self.filter(&written.filter, None)?;
        let window = written.window.as_ref().map(|window| self.row_window(window)).transpose()?.flatten();
        let mut check_interval = |interval: &ast::RecognizeInterval| {
            let period = self.period(&interval.period)?;
            Ok((self.positive_constant(period, &interval.period, "the interval")?, interval.or_terminated))
        };
        let interval = written.interval.as_ref().map(&mut check_interval).transpose()?;
        self.scope.enter_event(filter.event_type, None);
        let partition_by = written.partition_by.iter().map(|key| self.value(key)).collect::<Checked<_>>()?;

        let piece = self.piece(&written.pattern, filter.event_type)?;
        let (positions, first) = positions::automaton(&piece, written.pattern.span)?;
        let variable = |rows| RowVariable { test: None, span: written.span, is_list: rows > 1 };
        let mut variables: Vec<_> = piece.rows().into_values().map(variable).collect();
        self.scope.clause = Clause::Define(Vec::new());
        self.definitions(&written.definitions, filter.event_type, &mut variables)?;
        let history = match std::mem::replace(&mut self.scope.clause, Clause::Measures) {
            Clause::Define(history) => history,
            _ => Vec::new(),
        };

        self.scope.event = None;
        let measure = |(value, name): &(Expr, Name)| Ok((name.text.clone(), self.meaning(value)?));
        self.scope.named = written.measures.iter().map(measure).collect::<Checked<_>>()?;
        self.scope.clause = Clause::Other;
        self.scope.views.fill(None);
        let skip = match written.skip {
            ast::Skip::PastLastRow => Skip::PastLastRow,
            ast::Skip::ToNextRow => Skip::ToNextRow,
            ast::Skip::ToCurrentRow => Skip::ToCurrentRow,
        };
        Ok(Recognize {
            filter,
            partition_by,
            history,
            variables,
            positions,
            first,
            all_matches: written.all_matches,
            skip,
            window,
            interval,
            pattern_span: written.pattern.span,
        })
    }

    /// Each definition sees the variables before its own in the pattern. Leaves them all in view.
    fn definitions(&mut self, written: &[(Name, Expr)], event_type: u32, variables: &mut [RowVariable]) -> Checked<()> {
        let mut by_tag = vec![None; variables.len()];
        for definition @ (name, _) in written {
            let Some(&tag) = self.scope.tag_ids.get(&name.text) else {
                let error = Diagnostic::error(format!("the pattern has no variable `{}`", name.text), name.span);
                return Err(suggest(error, name, self.scope.tags.iter().map(|tag| tag.name.as_str())));
            };
            if by_tag[tag as usize].replace(definition).is_some() {
                return Err(Diagnostic::error(format!("`{}` is defined twice", name.text), name.span)
                    .help("join the two tests with `and`"));
            }
        }
        for (tag, (variable, definition)) in variables.iter_mut().zip(by_tag).enumerate() {
            if let Some((name, test)) = definition {
                self.scope.enter_event(event_type, Some(name));
                (variable.test, variable.span) = (Some(self.test(test)?), test.span);
                self.note_written(Stand::Filter(test.span), Some(test));
            }
            self.scope.views[tag] = Some(View { depth: variable.is_list.into(), bound: true });
        }
        Ok(())
    }

    fn row_window(&mut self, Window { name, args, span, .. }: &Window) -> Checked<Option<(bool, i64)>> {
        let timed = match name.text.as_str() {
            "keepall" => return expect_arguments::<0>(name, args, *span).map(|_| None),
            "time" => true,
            "length" => false,
            other => {
                let error =
                    Diagnostic::unsupported(&format!("the window `{other}` under `match_recognize`"), name.span);
                return Err(suggest(error, name, ["time", "length", "keepall"]));
            }
        };
        let [size] = expect_arguments(name, args, *span)?;
        let term = if timed { self.period(size)? } else { self.whole_number(size, "a window's length")? };
        Ok(Some((timed, self.positive_constant(term, size, "a window's size")?)))
    }
}
