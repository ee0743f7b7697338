//! The JSON that the page reads.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use followby_kernel::tables::Effect;
use indicatif::HumanCount;
use serde_json::{Value, json};

use super::graph::{Graph, PROCESSES_MAX};
use super::sample::SURROUNDINGS_MAX;
use super::values::shown;
use super::{About, Report};
use crate::trace::{Ending, Funnel, Step};

/// Rules that are named on the page though they have no rows.
const QUIET_MAX: usize = 100;
const FUNNELS_MAX: usize = 100;
const STEPS_MAX: usize = 24;
const ENDINGS_MAX: usize = 6;

impl About<'_> {
    /// With no more decimals than it needs, in threes.
    pub(super) fn time(&self, nanos: i64) -> String {
        let text = (self.clock)(nanos);
        let (whole, fraction) = text.rsplit_once('.').unwrap_or((&text, ""));
        match fraction.trim_end_matches("000") {
            "" => whole.to_owned(),
            fraction => format!("{whole}.{fraction}"),
        }
    }
}

/// A lone filter has nothing to show, unless something dropped what it passed. Nor has a model's connector or delay.
fn is_telling(report: &Report, Funnel { steps, absences, drops, .. }: &Funnel) -> bool {
    let only_carries = report.is_model() && steps.first().is_some_and(|step| step.text.starts_with("message=`"));
    !only_carries && (steps.len() > 1 || !absences.is_empty() || !drops.is_empty())
}

pub fn write(report: &mut Report, about: &About<'_>) -> Value {
    let mut graph = Graph::choose(report);
    let (infos, counts) = (report.program.rules(), &report.row_counts);
    let printed = || (0..infos.len()).filter(|&rule| report.prints(rule));
    let mut funnels: Vec<&Funnel> =
        about.funnels.iter().filter(|it| report.wanted[it.rule] && is_telling(report, it)).collect();
    funnels.sort_by_key(|funnel| Reverse(infos[funnel.rule].never && counts[funnel.rule] > 0));
    let funnels_left_out = funnels.split_off(funnels.len().min(FUNNELS_MAX)).len();

    let quiet = printed().filter(|&rule| counts[rule] == 0).take(QUIET_MAX);
    let charted = report.samples.rules.keys().copied();
    let listed: BTreeSet<usize> =
        quiet.chain(charted).chain(graph.rules()).chain(funnels.iter().map(|it| it.rule)).collect();
    let listed = Vec::from_iter(listed);
    let rule = |&rule: &usize| {
        let bars = report.samples.rules.get(&rule).map(|rows| report.axis.counts(&rows.series));
        let (name, never) = (shown(&infos[rule].name), infos[rule].never);
        json!({ "name": name, "never": never, "prints": report.prints(rule), "rows": counts[rule], "counts": bars })
    };

    let mut data = graph.write(report, about, &listed);
    let rows: u64 = counts.iter().sum();
    let constraints = || printed().filter(|&rule| infos[rule].never);
    let uncharted = printed().filter(|&rule| counts[rule] > 0).count() - report.samples.rules.len();
    let rest = json!({
        "title": shown(about.title),
        "inputs": about.inputs.iter().map(|input| shown(input)).collect::<Vec<_>>(),
        "error": about.error,
        "warnings": about.warnings,
        "leftOut": left_out(report, &graph, [uncharted, funnels_left_out]),
        "isWhole": graph.has_all_events && graph.rows as u64 == rows,
        "start": report.axis.span.map_or_else(String::new, |[first, _]| about.time(first)),
        "span": period(report.axis.span.map_or(0, |[first, last]| last.abs_diff(first))),
        "totals": {
            "events": report.input_count,
            "derived": report.derived_count,
            "rows": rows,
            "rules": printed().count(),
            "quietRules": printed().filter(|&rule| counts[rule] == 0).count(),
            "violations": constraints().map(|rule| counts[rule]).sum::<u64>(),
            "constraints": constraints().count(),
        },
        "bars": {
            "width": report.axis.width().map_or_else(String::new, period),
            "starts": report.axis.starts().map(|start| about.time(start)).collect::<Vec<_>>(),
            "events": report.axis.counts(&report.inputs),
        },
        "rules": listed.iter().map(rule).collect::<Vec<_>>(),
        "funnels": funnels.iter().map(|it| funnel(report, it, listed.binary_search(&it.rule).ok())).collect::<Vec<_>>(),
    });
    if let (Some(data), Value::Object(rest)) = (data.as_object_mut(), rest) {
        data.extend(rest);
    }
    data
}

/// The commonest, and then the rest together.
fn ends(endings: &[Ending], waiting: u64) -> Vec<Value> {
    let named = endings.iter().take(ENDINGS_MAX).map(|ending| (ending.count, shown(&ending.phrase())));
    let others = endings.iter().skip(ENDINGS_MAX).map(|ending| ending.count).sum();
    let rest = [(others, "ended otherwise".to_owned()), (waiting, "still waiting at the end".to_owned())];
    named
        .chain(rest)
        .filter(|&(count, _)| count > 0)
        .map(|(count, text)| json!({ "count": count, "text": text }))
        .collect()
}

fn funnel(report: &Report, funnel: &Funnel, rule: Option<usize>) -> Value {
    let tables = report.program.tables();
    let effect = tables.parts().nth(funnel.rule).map(|(_, ids)| &tables.rules[ids.end as usize - 1].output.effect);
    let target = match effect {
        Some(Effect::Insert { event_type }) => Some(&tables.types[*event_type as usize].schema.name),
        _ => None,
    };
    // The events that don't start a match are no partial matches.
    let step = |step: &Step| {
        let ends = if step.is_start && step.passed > 0 { Vec::new() } else { ends(&step.endings, step.waiting) };
        json!({ "text": shown(&step.text), "count": step.passed, "ends": ends })
    };
    json!({
        "rule": rule,
        "target": target.map(|name| shown(report.processes.stream(name).name)),
        "rows": funnel.rows,
        "steps": funnel.steps.iter().take(STEPS_MAX).map(step).collect::<Vec<_>>(),
        "moreSteps": funnel.steps.len().saturating_sub(STEPS_MAX),
        "drops": ends(&funnel.drops, 0),
    })
}

fn left_out(report: &Report, graph: &Graph, [uncharted, funnels]: [usize; 2]) -> Vec<String> {
    let count = |count: usize| HumanCount(count as u64);
    let (rows, events) = (report.row_counts.iter().sum::<u64>(), report.input_count + report.derived_count);
    let notes = [
        ((graph.rows as u64) < rows).then(|| {
            let (kept, rows) = (count(graph.rows), HumanCount(rows));
            format!("Causes and Playback have {kept} of the {rows} rows, evenly spaced within each rule.")
        }),
        (!graph.has_all_events).then(|| {
            let (kept, events) = (count(graph.events), HumanCount(events));
            let which =
                if rows == 0 { "the first".to_owned() } else { format!("up to {SURROUNDINGS_MAX} round each row") };
            format!(
                "Causes and Playback have {kept} of the {events} events: {which}. The charts and funnels count all."
            )
        }),
        (uncharted > 0).then(|| format!("The rows of {} rules are only counted in the total.", count(uncharted))),
        (funnels > 0).then(|| format!("{} more patterns have no funnel here.", count(funnels))),
        (!graph.has_all_processes)
            .then(|| format!("All but the {} busiest processes are shown as one.", PROCESSES_MAX - 1)),
    ];
    notes.into_iter().flatten().collect()
}

/// In its largest unit, and the next if that isn't zero.
fn period(nanos: u64) -> String {
    const UNITS: [(u64, &str); 7] = [
        (86_400_000_000_000, "d"),
        (3_600_000_000_000, "h"),
        (60_000_000_000, "min"),
        (1_000_000_000, "s"),
        (1_000_000, "ms"),
        (1000, "µs"),
        (1, "ns"),
    ];
    let Some(first) = UNITS.iter().position(|&(unit, _)| nanos >= unit) else { return "0 s".to_owned() };
    let (unit, name) = UNITS[first];
    let next = UNITS.get(first + 1).map(|&(next, name)| (nanos % unit / next, name)).filter(|&(count, _)| count > 0);
    format!("{} {name}{}", nanos / unit, next.map_or_else(String::new, |(count, name)| format!(" {count} {name}")))
}
