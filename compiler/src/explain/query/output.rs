//! Which rows a query gives, when, and what becomes of them.

use followby_kernel::tables::{ActionKind, Effect, RateMode};

use super::QueryView;
use crate::explain::meaning;
use crate::explain::outline::{Line, list};
use crate::query::{Action, Amount, Clause, Rate};

impl QueryView<'_> {
    pub(super) fn output(&self) -> Line {
        let (select, mut section) = (&self.query.select, Line::new("Output"));
        if self.query.is_shared {
            let prints = self.table.select.shows[0];
            section.under.extend(prints.then(|| Line::new("Each row that enters or leaves is printed.")));
            return section;
        }
        if !self.plans.last_tests.is_empty() {
            section.add(format!("Only a row with {} counts.", self.quote_all(&self.plans.last_tests)));
        }
        if !self.query.merge.is_empty() {
            section.under.push(Line::over(
                "The first of these that suits acts:",
                self.query.merge.iter().map(|it| self.clause(it)),
            ));
            return section;
        }
        section.add(format!("There is a result {}.", self.results()));
        let mut add = |line: Option<String>| section.under.extend(line.map(Line::new));
        add(select.having.map(|having| format!("Only a result with {} counts.", self.quote(having))));
        add(select.after.map(|after| format!("Nothing goes out for the first {}.", self.span(after))));
        add(select.rate.as_ref().map(|rate| self.rate(rate)));
        add(select.is_distinct.then(|| "Of equal results that go out together, one is kept.".to_owned()));
        let order = self.quote_order(&select.order_by, Self::quote_key);
        add((!order.is_empty()).then(|| format!("Results that go out together are sorted by {order}.")));
        add(select.limit.map(|limit| {
            let skipped = select.offset.map(|offset| format!(", after skipping {}", self.main.amount(offset)));
            format!("At most {} go out together{}.", self.main.amount(limit), skipped.unwrap_or_default())
        }));
        add(select.throttle.as_ref().map(|(keys, period)| {
            let each = if keys.is_empty() {
                String::new()
            } else {
                format!(" for each {}", list(keys.iter().map(|&key| self.quote_key(key))))
            };
            format!("At most one goes out{each} in {}.", self.main.period(*period))
        }));
        add(Some(meaning::effect(self.main, "result")));
        add(select.deletes.then(|| format!("The rows found in {} are then deleted.", self.store_name(1))));
        section
    }

    pub(super) fn results(&self) -> String {
        let select = &self.query.select;
        let inserts = self.main.rule.effect != Effect::None;
        let sides = [0, 1].map(|side| select.acts[side] || select.shows[side] && (self.main.rule.prints || !inserts));
        if let Some(grouping) = self.table.select.grouping.as_ref().filter(|grouping| grouping.is_per_group) {
            let when = if grouping.keys.is_empty() { "for each change" } else { "for each group that changes" };
            return match sides {
                [true, true] => format!("{when}, with its new values, and another with its old"),
                [false, true] => format!("{when}, with its old values"),
                _ => when.to_owned(),
            };
        }
        let row = if self.query.sources > 1 { "joined row" } else { "row" };
        match sides {
            [true, true] => format!("for each {row} that enters, and each that leaves"),
            [false, true] => format!("for each {row} that leaves"),
            _ => format!("for each {row} that enters"),
        }
    }

    pub(super) fn span(&self, amount: Amount) -> String {
        match amount {
            Amount::Nanos(period) => self.main.period(period),
            Amount::Events(events) => match self.main.amount(events) {
                one if one == "1" => "1 event".to_owned(),
                many => many + " events",
            },
        }
    }

    pub(super) fn rate(&self, rate: &Rate) -> String {
        let ticks = [
            rate.every.map(|every| format!("every {}", self.span(every))),
            rate.at.as_ref().map(|_| "at the calendar's times".to_owned()),
            rate.at_end.then(|| "when the partition ends".to_owned()),
        ];
        let ticks = ticks.into_iter().flatten().collect::<Vec<_>>().join(", and ");
        let is_grouped = !self.query.select.group_by.is_empty();
        let each = if is_grouped { " of each group" } else { "" };
        match rate.mode {
            RateMode::All if is_grouped => format!("Results go out {ticks}, also for the groups that haven't changed."),
            RateMode::Each | RateMode::All => format!("Results wait, and go out {ticks}."),
            RateMode::First => format!("Only the first result{each} goes out, at once, and then again {ticks}."),
            RateMode::Last => format!("Only the last result{each} goes out, {ticks}."),
            RateMode::Snapshot => format!("Instead, all the results that then hold go out {ticks}."),
        }
    }

    fn clause(&self, clause: &Clause) -> Line {
        let found = (self.query.sources > 1).then_some(if clause.is_matched { "a row found" } else { "no row found" });
        let tests: Vec<String> =
            found.map(str::to_owned).into_iter().chain(clause.test.map(|it| self.quote(it))).collect();
        let when = if tests.is_empty() { "always".to_owned() } else { format!("with {}", tests.join(" and ")) };
        Line::new(format!("{when}: {}", list(clause.actions.iter().map(|action| self.action(action)))))
    }

    pub(super) fn action(&self, action: &Action) -> String {
        let what = match &action.kind {
            ActionKind::Insert => format!("insert a row into {}", self.store_name(1)),
            ActionKind::Update => "update the row".to_owned(),
            ActionKind::Delete => "delete the row".to_owned(),
            ActionKind::Route(effect) => {
                format!("insert into {}", meaning::target(self.main, effect).unwrap_or_default())
            }
            ActionKind::Show => return "print the event, if no branch has taken it".to_owned(),
        };
        action.test.map_or_else(|| what.clone(), |test| format!("{what} if {}", self.quote(test)))
    }
}
