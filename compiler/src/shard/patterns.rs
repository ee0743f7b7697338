//! The keys of patterns and of `match_recognize`.
//!
//! A pattern splits if each event starts a partial match of its own, and every later filter takes only events with that
//! event's key.

use followby_kernel::tables::KeyField;

use super::keys::Keys;
use super::{CHOICES_MAX, Need, Prover, Refusal, TimerRows};
use crate::plan::filter::as_key;
use crate::plan::split::{Head, split};
use crate::rule::{Filter, Pattern, PatternKind, Recognize, Rule, Source};

fn parts(pattern: &Pattern) -> Vec<&Pattern> {
    match &pattern.kind {
        PatternKind::Filter { .. } | PatternKind::Interval(_) | PatternKind::At { .. } => Vec::new(),
        PatternKind::Sequence { steps: parts, .. } | PatternKind::Or(parts) | PatternKind::And(parts) => {
            parts.iter().collect()
        }
        PatternKind::Not(inner)
        | PatternKind::Every { inner, .. }
        | PatternKind::Within { inner, .. }
        | PatternKind::While { inner, .. } => vec![inner],
        PatternKind::Repeat { inner, until, .. } => [&**inner].into_iter().chain(until.as_deref()).collect(),
    }
}

fn pattern_filters<'p>(pattern: &'p Pattern, visit: &mut impl FnMut(&'p Filter)) {
    if let PatternKind::Filter { filter, .. } = &pattern.kind {
        visit(filter);
    }
    parts(pattern).into_iter().for_each(|part| pattern_filters(part, visit));
}

/// Visits a rule's own filters, in the order of the text.
pub fn filters<'s>(source: &'s Source, visit: &mut impl FnMut(&'s Filter)) {
    match source {
        Source::Stream(filter) => visit(filter),
        Source::Pattern { pattern, .. } => pattern_filters(pattern, visit),
        Source::Recognize(recognize) => visit(&recognize.filter),
        Source::Query(_) => {}
    }
}

/// Where a sub-pattern stands in a partial match.
#[derive(Clone, Copy, Default)]
struct Standing {
    /// It may start later than the match did.
    is_late: bool,
    /// It starts again when it ends.
    is_looped: bool,
}

impl Prover<'_> {
    pub(super) fn pattern(&self, rule: &Rule, pattern: &Pattern) -> Result<Need, Refusal> {
        const NO_HEAD: Refusal =
            "doesn't begin with `every` and one filter, so what one key does decides what another may start";
        let (head, tail) = split(pattern);
        let (tag, head, distinct) = match head {
            Head::Filter { tag, filter } => (tag, filter, None),
            Head::Every(Pattern { kind: PatternKind::Every { inner, distinct: Some(distinct) }, .. }) => {
                let PatternKind::Filter { tag, filter } = &inner.kind else { return Err(NO_HEAD) };
                (*tag, filter, Some(&distinct.keys))
            }
            _ => return Err(NO_HEAD),
        };
        let (mut later, mut periods) = (Vec::new(), Vec::new());
        if let Some(tail) = &tail {
            pattern_filters(tail, &mut |filter| later.push(filter));
            self.row_timers(tail, Standing::default(), &mut periods)?;
        }
        let timer_rows = match periods[..] {
            [] => TimerRows::Never,
            [first @ Some(_), ..] if periods.iter().all(|&period| period == first) => TimerRows::AfterOnePeriod,
            _ => TimerRows::Any,
        };
        let of_head = |term| self.tagged_field(rule, term).filter(|&(read, _)| Some(read) == tag).map(|(_, key)| key);
        let candidates: Vec<KeyField> = match (distinct, later.first()) {
            (Some(keys), _) => keys.iter().filter_map(|&key| of_head(key)).collect(),
            (None, Some(first)) => {
                first.tests.iter().filter_map(|&test| of_head(as_key(self.terms, test)?.earlier)).collect()
            }
            (None, None) => {
                return Ok(Need { choices: vec![Keys::default()], anchors: Vec::from_iter(tag), timer_rows });
            }
        };
        let choice = |key: KeyField| {
            let keys = Keys::of(&self.types, KeyField { event_type: head.event_type, ..key })?;
            later.iter().try_fold(keys, |keys, filter| self.key_filter(rule, filter, keys))
        };
        let choices: Vec<Keys> = candidates.into_iter().filter_map(choice).take(CHOICES_MAX).collect();
        if choices.is_empty() {
            return Err("has no text or whole-number field that `=` carries from its first event through every filter");
        }
        Ok(Need { choices, anchors: Vec::from_iter(tag), timer_rows })
    }

    /// Every tag so far holds an event of the match's key, or none. So does this filter's, if it compares keys.
    fn key_filter(&self, rule: &Rule, filter: &Filter, keys: Keys) -> Option<Keys> {
        filter.tests.iter().filter_map(|&test| as_key(self.terms, test)).find_map(|sides| {
            self.tagged_field(rule, sides.earlier).filter(|&(_, earlier)| keys.has(earlier))?;
            let mut keys = keys.clone();
            keys.add(&self.types, KeyField { event_type: filter.event_type, field: self.field(sides.event)? })
                .then_some(keys)
        })
    }

    /// Whether a timer of a pattern that a partition holds can give a row.
    pub(super) fn has_row_timers(&self, pattern: &Pattern) -> Result<bool, Refusal> {
        let mut periods = Vec::new();
        self.row_timers(pattern, Standing::default(), &mut periods)?;
        Ok(!periods.is_empty())
    }

    /// Lists the timers that can give a row, each with its time from the start of the match if that is fixed.
    fn row_timers(&self, pattern: &Pattern, at: Standing, periods: &mut Vec<Option<u64>>) -> Result<(), Refusal> {
        const COMPUTED: Refusal = "repeats a timer whose period may be zero, which ends a run at an exact place";
        let is_positive = |period| self.terms.word(period).is_some_and(|nanos| nanos as i64 > 0);
        let mut inside = at;
        match &pattern.kind {
            PatternKind::Interval(period) | PatternKind::Within { period, .. }
                if at.is_looped && !is_positive(*period) =>
            {
                return Err(COMPUTED);
            }
            PatternKind::Interval(period) => periods.push(self.terms.word(*period).filter(|_| !at.is_late)),
            PatternKind::At { .. } => periods.push(None),
            PatternKind::Every { inner, .. } | PatternKind::Repeat { inner, .. } => {
                // A guard that expires starts it again, and it may then match at once.
                periods.extend(inner.traits.matches_at_once.then_some(None));
                inside = Standing { is_late: true, is_looped: true };
            }
            _ => {}
        }
        let is_sequence = matches!(pattern.kind, PatternKind::Sequence { .. });
        parts(pattern).into_iter().enumerate().try_for_each(|(place, part)| {
            self.row_timers(part, Standing { is_late: inside.is_late || is_sequence && place > 0, ..inside }, periods)
        })
    }

    pub(super) fn recognize(&self, recognize: &Recognize) -> Result<Need, Refusal> {
        if recognize.window.is_some_and(|(is_timed, _)| !is_timed) {
            return Err("has a length window, which counts the events of all keys");
        }
        let event_type = recognize.filter.event_type;
        let choice = |&term| Keys::of(&self.types, KeyField { event_type, field: self.field(term)? });
        let choices: Vec<Keys> = recognize.partition_by.iter().filter_map(choice).take(CHOICES_MAX).collect();
        if choices.is_empty() {
            return Err("has no text or whole-number field in `partition by`");
        }
        let timer_rows = if recognize.interval.is_some() { TimerRows::Any } else { TimerRows::Never };
        Ok(Need { choices, anchors: Vec::new(), timer_rows })
    }
}
