//! The work that is done once for each event, for all rules: conditions, indexes and key look-ups.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use followby_kernel::tables::Network;

use super::filters;
use super::outline::{Line, count, list, number};
use super::study::Study;
use crate::plan::filter::Role;

/// A type's conditions and keys, in the words of the first filter to use each.
#[derive(Default)]
struct Quotes {
    /// Only those that several filters use.
    conditions: BTreeMap<u32, String>,
    /// By key space, with how many filters use it.
    keys: BTreeMap<u32, (String, usize)>,
}

pub fn sections(study: &Study) -> Vec<Line> {
    let mut types: BTreeMap<u32, Quotes> = BTreeMap::new();
    for view in study.rules() {
        for filter in &view.filters {
            let event_type = filter.filter.event_type;
            let quotes = types.entry(event_type).or_default();
            if study.uses[event_type as usize][filter.condition as usize] > 1 {
                let quote = || filters::tests(&view, filter, |role| matches!(role, Role::Condition));
                quotes.conditions.entry(filter.condition).or_insert_with(quote);
            }
            if let Some(key) = filter.site.and_then(|(_, wait)| wait.key.as_ref()) {
                quotes
                    .keys
                    .entry(key.space)
                    .or_insert_with(|| (filters::key(&view, filter).unwrap_or_default(), 0))
                    .1 += 1;
            }
        }
    }
    let mut sections: Vec<Line> =
        types.into_iter().map(|(event_type, quotes)| section(study, event_type, quotes)).collect();
    if sections.is_empty() {
        sections.push(Line::new("Nothing: no rule reads an event."));
    }
    sections
}

fn section(study: &Study, event_type: u32, quotes: Quotes) -> Line {
    let (table, uses) = (&study.tables.types[event_type as usize], &study.uses[event_type as usize]);
    let network = &table.network;
    let mut section = Line::new(format!("Each {}", study.type_name(event_type)));
    let fields = list(network.fields.iter().map(|&field| study.field_name(event_type, field)));
    section.add(format!("fields read: {}", if fields.is_empty() { "none" } else { &fields }));
    let title = format!(
        "{} on the event alone (an empty one counts), from {}",
        count(uses.len(), "distinct condition"),
        count(uses.iter().sum(), "filter")
    );
    section.under.push(Line::over(title, conditions(study, event_type, network).into_iter().map(Line::new)));

    let mut common: Vec<(usize, String)> =
        quotes.conditions.into_iter().map(|(id, text)| (uses[id as usize], text)).collect();
    common.retain(|(_, text)| !text.is_empty());
    common.sort_by_key(|(uses, _)| Reverse(*uses));
    let used = |(uses, text): (usize, String)| Line::new(format!("{text}, for {}", count(uses, "filter")));
    let keys = quotes.keys.into_values().map(|(text, uses)| used((uses, text)));
    let lists = [
        Line::over("conditions in common", common.into_iter().map(used)),
        Line::over("at most one hash look-up for each key", keys),
    ];
    section.under.extend(lists.into_iter().filter(|list| !list.under.is_empty()));
    section
}

fn conditions(study: &Study, event_type: u32, network: &Network) -> Vec<String> {
    let (classed, unindexed) = (network.classed as usize, network.unindexed.len());
    let mut ways = vec![(classed, "decided up front, with vector instructions where the test allows".to_owned())];
    for index in &network.indexes {
        let members: BTreeSet<_> = index.chain.iter().flat_map(|list| &list.conditions).collect();
        ways.push((members.len(), format!("found through an index on {}", study.field_name(event_type, index.field))));
    }
    ways.push((unindexed, "tested one by one, since no index fits".to_owned()));
    let on_demand = network.conditions[classed..]
        .iter()
        .filter(|condition| condition.starts.is_empty() && condition.waits.is_empty());
    ways.push((on_demand.count(), "tested only when a partial match waits under the event's key".to_owned()));
    ways.into_iter().filter(|(many, _)| *many > 0).map(|(many, way)| format!("{} {way}", number(many))).collect()
}
