//! Chooses the events and rows that the page shows, and writes them with their processes and their layout.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_json::{Value, json};

use super::values::shown;
use super::window::Node;
use super::{About, Report, scenes};

/// A run of up to this many events is shown whole. Of a longer one, about this many are.
pub const EVENTS_MAX: usize = 6000;
/// The processes with the fewest events are shown as one.
pub const PROCESSES_MAX: usize = 10;
/// In a model, the homes of input events, and of what rules outside any process make.
const SCENARIO: &str = "Scenario";
const MONITOR: &str = "Monitor";

pub struct Graph {
    nodes: Vec<Rc<Node>>,
    pub events: usize,
    pub rows: usize,
    pub has_all_events: bool,
    pub has_all_processes: bool,
}

impl Graph {
    pub fn choose(report: &mut Report) -> Self {
        let has_all_events = !report.window.has_forgotten && report.window.shown().nth(EVENTS_MAX).is_none();
        let mut events: BTreeMap<u64, Rc<Node>> = BTreeMap::new();
        let numbered = |node: &Rc<Node>| (node.number, node.clone());
        if has_all_events {
            events.extend(report.window.shown().map(numbered));
        } else {
            report.samples.copy_surroundings(&report.window);
            report.samples.shrink_to(EVENTS_MAX);
            let surroundings = report.samples.iter().flat_map(|sample| &sample.events).flatten();
            events.extend(surroundings.map(numbered));
            if report.samples.iter().next().is_none() {
                events.extend(report.opening.iter().map(numbered));
            }
        }
        // The row of an `insert into` is its event.
        let mut inserted: HashMap<_, usize> = HashMap::new();
        let identity = |node: &Node| (node.made, node.causes.numbers[..node.causes.members].to_vec());
        events.values().for_each(|event| *inserted.entry(identity(event)).or_default() += 1);
        let mut is_event =
            |row: &Node| inserted.get_mut(&identity(row)).filter(|it| **it > 0).map(|it| *it -= 1).is_some();
        let rows = report.samples.iter().map(|sample| &sample.row).filter(|row| !is_event(row));
        let mut nodes: Vec<Rc<Node>> = events.values().chain(rows).cloned().collect();
        nodes.sort_by_key(|node| (node.number, report.kinds[node.kind].is_row, node.time));
        let rows = report.samples.iter().count();
        Self { nodes, events: events.len(), rows, has_all_events, has_all_processes: true }
    }

    /// The rules that made its nodes.
    pub fn rules(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().filter_map(|node| Some(node.made?.0))
    }

    /// `rules` are those that the page lists, in order.
    pub fn write(&mut self, report: &Report, about: &About<'_>, rules: &[usize]) -> Value {
        let (nodes, kinds) = (&self.nodes, &report.kinds);
        let is_event = |(_, node): &(usize, &Rc<Node>)| !kinds[node.kind].is_row;
        let places: HashMap<u64, usize> =
            nodes.iter().enumerate().filter(is_event).map(|(at, it)| (it.number, at)).collect();
        let present = |numbers: &[u64]| numbers.iter().filter_map(|it| places.get(it).copied()).collect::<Vec<_>>();
        let causes: Vec<Vec<usize>> = nodes.iter().map(|node| present(&node.causes.numbers)).collect();
        let scenes = scenes::lay_out(&causes);
        let values: Vec<Vec<String>> = nodes.iter().map(|node| node.values.texts(&kinds[node.kind].fields)).collect();

        let home = |node: &Node, values: &[String]| home(report, about, node, values);
        let homes: Vec<String> = nodes.iter().zip(&values).map(|(node, values)| home(node, values)).collect();
        let receiver = |kind: usize| kinds[kind].process.clone().unwrap_or_default();
        let receivers = nodes.iter().flat_map(|node| node.arrivals.borrow().clone()).map(|it| receiver(it.kind));
        let cast = Cast::of(homes.iter().cloned().chain(receivers), report.is_model());
        self.has_all_processes = cast.places.len() <= PROCESSES_MAX;

        // The playback's steps, in the order in which the engine took them.
        let arrivals = nodes.iter().flat_map(|node| node.arrivals.borrow().clone()).map(|it| (it.number, 0));
        let mut steps: Vec<_> = nodes.iter().enumerate().map(|(at, it)| (it.number, at)).chain(arrivals).collect();
        steps.sort_unstable();
        let order = |number: u64, place: usize| steps.partition_point(|&step| step < (number, place));

        let mut used_kinds: Vec<usize> = nodes.iter().map(|node| node.kind).collect();
        used_kinds.sort_unstable();
        used_kinds.dedup();
        let node = |(place, node): (usize, &Rc<Node>)| {
            let arrivals = node.arrivals.borrow().clone().into_iter().map(|it| {
                let process = cast.place(&receiver(it.kind));
                json!({ "process": process, "time": about.time(it.time), "order": order(it.number, 0) })
            });
            json!({
                "kind": used_kinds.binary_search(&node.kind).ok(),
                "id": node.id,
                "time": about.time(node.time),
                "order": order(node.number, place),
                "process": cast.place(&homes[place]),
                "values": values[place],
                "rule": node.made.and_then(|(rule, _)| rules.binary_search(&rule).ok()),
                "isRemoved": node.is_removed,
                "isDerived": node.made.is_some(),
                "causes": causes[place],
                "members": present(&node.causes.numbers[..node.causes.members]).len(),
                "hasMoreCauses": node.causes.has_more || node.causes.numbers.len() > causes[place].len(),
                "arrivals": arrivals.collect::<Vec<_>>(),
                "scene": scenes.of_node[place],
            })
        };
        let kind = |&kind: &usize| {
            let (kind, fields) = (&kinds[kind], kinds[kind].fields.iter().map(|name| shown(name)));
            let title = kind.process.as_ref().map(|process| format!("{} of {process}", kind.name));
            json!({ "name": kind.name, "title": title, "isRow": kind.is_row, "fields": fields.collect::<Vec<_>>() })
        };
        json!({
            "nodes": nodes.iter().enumerate().map(node).collect::<Vec<_>>(),
            "kinds": used_kinds.iter().map(kind).collect::<Vec<_>>(),
            "processes": cast.processes,
            "nodeSize": scenes::NODE_SIZE,
            "scenes": scenes.scenes,
            "layouts": scenes.layouts,
        })
    }
}

/// The name of a node's process.
fn home(report: &Report, about: &About<'_>, node: &Node, values: &[String]) -> String {
    let kind = &report.kinds[node.kind];
    let field = about.process_field.or((!report.is_model()).then_some("process"));
    let named = kind.fields.iter().position(|name| Some(name.as_str()) == field).map(|place| &values[place]);
    match named.filter(|&name| name != "null").or(kind.process.as_ref()) {
        Some(process) => process.clone(),
        None if report.is_model() => if node.made.is_some() { MONITOR } else { SCENARIO }.to_owned(),
        None => kind.name.clone(),
    }
}

/// The processes, in the order of their first events.
struct Cast {
    places: HashMap<String, usize>,
    processes: Vec<Value>,
}

impl Cast {
    fn of(homes: impl Iterator<Item = String>, is_model: bool) -> Self {
        let mut counts: HashMap<String, (usize, Reverse<usize>)> = HashMap::new();
        homes.enumerate().for_each(|(first, name)| counts.entry(name).or_insert((0, Reverse(first))).0 += 1);
        let mut all: Vec<_> = counts.into_iter().collect();
        all.sort_unstable_by_key(|&(_, count)| Reverse(count));
        let rest = all.split_off(if all.len() > PROCESSES_MAX { PROCESSES_MAX - 1 } else { all.len() });
        let only_watches = |name: &str| is_model && name == MONITOR;
        all.sort_unstable_by_key(|(name, (_, first))| (only_watches(name), first.0));
        let mut colours = 0..;
        let mut processes = Vec::new();
        for (name, _) in &all {
            let colour = if only_watches(name) || is_model && name == SCENARIO { None } else { colours.next() };
            processes.push(json!({ "name": name, "colour": colour, "onlyWatches": only_watches(name) }));
        }
        processes.extend((!rest.is_empty()).then(|| json!({ "name": "Others", "colour": null, "onlyWatches": false })));
        let others = all.len();
        let places = all.into_iter().chain(rest).enumerate().map(|(place, (name, _))| (name, place.min(others)));
        Self { places: places.collect(), processes }
    }

    fn place(&self, name: &str) -> usize {
        self.places[name]
    }
}
