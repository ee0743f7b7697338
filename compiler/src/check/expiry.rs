//! When the events of a join can be dropped: by `@expires`, or by working it out from `@late` and the join's tests.

use followby_kernel::tables::{OpKind, RateMode};

use super::names::{Event, Holder};
use super::streams::Role;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::query::{Rows, Window};
use crate::syntax::ast::{Expr, Options};
use crate::term::{Kind, LONG, Term};

const MILLISECOND: i64 = 1_000_000;

/// In nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Expiry {
    /// How long after its arrival an event can matter.
    expires: Option<i64>,
    /// How far behind the clock its timestamps can be when it arrives.
    late: Option<i64>,
}

impl Checker<'_> {
    pub(super) fn declare_expiry(&mut self, event_type: u32, options: &Options) -> Checked<()> {
        let mut nanos = |period: &Option<Expr>, least: i64| {
            let Some(period) = period else { return Ok(None) };
            let nanos = self.period(period).map(|term| self.terms.word(term).map(|word| word as i64))?;
            let message = if least == 0 {
                "this period must be a constant, and not negative"
            } else {
                "this period must be a constant above zero"
            };
            nanos.filter(|&nanos| nanos >= least).map(Some).ok_or_else(|| Diagnostic::error(message, period.span))
        };
        let expiry = Expiry { expires: nanos(&options.expires, 1)?, late: nanos(&options.late, 0)? };
        if let (Some(late), None) = (&options.late, self.catalog.timestamps(event_type)) {
            return Err(Diagnostic::error("`@late` needs a schema with a `starttimestamp`", late.span));
        }
        let inherited = self.catalog.parent(event_type).map(|parent| self.expiry(parent)).unwrap_or_default();
        if let Some(late) = options.late.as_ref().filter(|_| inherited.late.is_some() && expiry.late > inherited.late) {
            let error = Diagnostic::error("a type can't be later than the one that it inherits from", late.span);
            return Err(error.help("a join of the parent sees these events too, so raise the parent's `@late`"));
        }
        let expiry = Expiry { expires: expiry.expires.or(inherited.expires), late: expiry.late.or(inherited.late) };
        if expiry.expires.or(expiry.late).is_some() {
            self.catalog.expiries.insert(event_type, expiry);
        }
        Ok(())
    }

    fn expiry(&self, event_type: u32) -> Expiry {
        self.catalog.expiries.get(&event_type).copied().unwrap_or_default()
    }

    /// `@expires` bounds the events that a join or a subquery would otherwise keep for ever.
    pub(super) fn expire_by_schema(&mut self, view: usize, event_type: u32, role: Role) {
        let Some(period) = self
            .expiry(event_type)
            .expires
            .filter(|_| role == Role::Subquery || role == Role::Source && self.query.sources > 1)
        else {
            return;
        };
        if self.query.views[view].store().is_some_and(|store| store.windows.is_empty() && store.batching.is_none()) {
            let period = self.terms.whole(period, LONG);
            let window = Window::Time(self.add_size(period));
            if let Rows::Own(store) = &mut self.query.views[view].rows {
                store.windows.push(window);
                store.keeps_rows |= role == Role::Subquery;
            }
        }
    }

    /// The end and the start of a source's events, and how late they can be.
    fn timestamps_of(&mut self, view: usize) -> Option<([Term; 2], Option<i64>)> {
        let tag = self.query.views[view].tag?;
        let event = Event::whole(self.scope.tags[tag as usize].event_type, Holder::Tag(tag));
        let timestamps = self.catalog.timestamps(event.event_type)?;
        Some((
            [timestamps.end, timestamps.start].map(|field| self.field(event, field)),
            self.expiry(event.event_type).late,
        ))
    }

    /// A term as another and a constant. Of a choice, such as an end of `between`, `weakest` picks the constant.
    fn shifted(&self, term: Term, weakest: fn(i64, i64) -> i64) -> (Term, i64) {
        let constant = |term: Term| self.terms.word(term).map(|word| word as i64);
        match *self.terms.kind(term) {
            Kind::Op(OpKind::Add | OpKind::SaturatingAdd, base, shift) if let Some(shift) = constant(shift) => {
                (base, shift)
            }
            Kind::Op(OpKind::Subtract, base, shift) if let Some(shift) = constant(shift) => {
                (base, shift.saturating_neg())
            }
            Kind::Choose { ref arms, otherwise } if let [[_, value]] = arms[..] => {
                let [(base, a), (other, b)] = [value, otherwise].map(|it| self.shifted(it, weakest));
                if base == other { (base, weakest(a, b)) } else { (term, 0) }
            }
            _ => (term, 0),
        }
    }

    /// For each two of these times, how many milliseconds the first can be past the second in a row of the join.
    fn leads(&self, times: &[Term]) -> Vec<Vec<Option<i64>>> {
        let mut leads: Vec<Vec<_>> =
            times.iter().map(|a| times.iter().map(|b| (a == b).then_some(0)).collect()).collect();
        let tighten = |lead: &mut Option<i64>, bound: i64| *lead = Some(lead.map_or(bound, |known| known.min(bound)));
        let tests = self.query.select.tests.iter().chain(self.query.views.iter().flat_map(|view| &view.on));
        for &test in tests {
            let &Kind::Op(kind @ (OpKind::Less | OpKind::LessOrEqual | OpKind::Equal), left, right) =
                self.terms.kind(test)
            else {
                continue;
            };
            for [low, high] in [[left, right], [right, left]].into_iter().take(1 + usize::from(kind == OpKind::Equal)) {
                let ((low, raised), (high, allowed)) = (self.shifted(low, i64::min), self.shifted(high, i64::max));
                if let Some((a, b)) =
                    times.iter().position(|&it| it == low).zip(times.iter().position(|&it| it == high))
                {
                    tighten(
                        &mut leads[a][b],
                        allowed.saturating_sub(raised).saturating_sub((kind == OpKind::Less).into()),
                    );
                }
            }
        }
        for via in 0..times.len() {
            for (a, b) in (0..times.len()).flat_map(|a| (0..times.len()).map(move |b| (a, b))) {
                if let Some((first, second)) = leads[a][via].zip(leads[via][b]) {
                    tighten(&mut leads[a][b], first.saturating_add(second));
                }
            }
        }
        leads
    }

    /// Drops each event of a join once no event yet to come can match it, where no row can show the difference.
    pub(super) fn bound_joins(&mut self) -> Checked<()> {
        let (sources, select) = (self.query.sources, &self.query.select);
        if sources < 2 {
            return Ok(());
        }
        let is_unseen = select.aggregates.is_empty()
            && select.group_by.is_empty()
            && !(select.shows[1] || select.acts[1])
            && select.rate.as_ref().is_none_or(|rate| {
                rate.mode != RateMode::Snapshot && !matches!(rate.every, Some(crate::query::Amount::Events(_)))
            })
            && self.query.lookups.iter().all(|lookup| lookup.view as usize >= sources)
            && self.query.views.iter().all(|view| view.preserves == [false; 2]);
        let stamps: Vec<_> = (0..sources).map(|view| self.timestamps_of(view)).collect();
        let times: Vec<Term> = stamps.iter().flatten().flat_map(|(times, _)| *times).collect();
        let (leads, place) = (self.leads(&times), |time: Term| times.iter().position(|&it| it == time).unwrap_or(0));
        let trigger = self.query.trigger.map(|trigger| trigger as usize);
        for view in 0..sources {
            let drivers = || {
                (0..sources).filter(|&other| {
                    other != view && self.query.views[other].drives() && trigger.is_none_or(|it| it == other)
                })
            };
            let life = |own: Term| {
                let lives = drivers().map(|other| {
                    let (times, late) = stamps[other]?;
                    let lead = times.into_iter().filter_map(|time| leads[place(time)][place(own)]).min()?;
                    Some(lead.saturating_add(1).saturating_mul(MILLISECOND).saturating_add(late?))
                });
                Some((own, lives.collect::<Option<Vec<_>>>()?.into_iter().max()?))
            };
            let bound = stamps[view].filter(|_| is_unseen).and_then(|(times, _)| times.into_iter().find_map(life));
            // An event with no time matches nothing, so it leaves at once.
            let bound = bound.map(|(time, life)| {
                let earliest = self.terms.whole(i64::MIN, LONG);
                (self.terms.op(OpKind::Coalesce, time, earliest, LONG), self.terms.whole(life, LONG))
            });
            let (size, span) = (self.query.sizes.len() as u32, self.query.views[view].span);
            let Rows::Own(store) = &mut self.query.views[view].rows else { continue };
            if trigger == Some(view) {
                store.windows.clear();
                continue;
            }
            // Taking an event out of a window that counts would let another stay.
            let is_safe = store.batching.is_none()
                && store.windows.iter().all(|it| matches!(it, Window::Time(_) | Window::Unique(_)));
            if let Some((time, life)) = bound.filter(|_| is_safe) {
                store.windows.push(Window::Until(time, size));
                self.query.sizes.push(life);
            }
            store.keeps_rows |= !store.windows.is_empty();
            if !store.keeps_rows {
                let help = "give it a data window, such as `#time(1 min)`, or make it `unidirectional`, or bound it with `@expires` or `@late`";
                return Err(
                    Diagnostic::error("nothing says how long a join keeps the events of this source", span).help(help)
                );
            }
        }
        Ok(())
    }
}
