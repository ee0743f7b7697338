//! The bytes of each piece of a rule's state, and what bounds their number.

use followby_kernel::tables::{Body, Cap, Gather, NodeKind, Policy, RUN_HEADER_WORDS, Recognizer};

use super::bounds::{Bound, Growth, growths};
use super::outline::{Line, count, number};
use super::study::RuleView;

// The kernel's own blocks. `tests/explain.rs` compares them with what an engine holds.
const PACKED_KEY_WORDS: u32 = 6;
const PACKED_RUNS_MAX: u32 = 256;
const WAIT_KEY_WORDS: u32 = 7;
const WAIT_ENTRY_WORDS: u32 = 2;
const PARTITION_WORDS: u32 = 8;
const ROW_RUN_WORDS: u32 = 2;
const DISTINCT_KEY_WORDS: u32 = 5;

const SIZES_MAX: usize = 14;

pub fn bytes(words: u32) -> String {
    count(words as usize * 8, "byte")
}

pub fn section(view: &RuleView) -> Line {
    match sizes(view) {
        sizes if sizes.is_empty() => Line::over("Memory", [Line::new("None: it keeps no state.")]),
        sizes => bounded(sizes, view.rule.cap, growths(view)),
    }
}

pub fn sizes(view: &RuleView) -> Vec<String> {
    match &view.table.body {
        Body::Recognize(recognizer) => recognizer_sizes(view, recognizer),
        _ if view.table.nodes.is_empty() => Vec::new(),
        _ => pattern_sizes(view),
    }
}

/// The sizes, and then what bounds their number. The verdict comes even where the sizes are cut short.
pub fn bounded(mut sizes: Vec<String>, cap: Option<Cap>, growths: Vec<Growth>) -> Line {
    if sizes.len() > SIZES_MAX {
        let more = sizes.drain(SIZES_MAX - 1..).count();
        sizes.push(format!("... and {} more", number(more)));
    }
    let mut section = Line::over("Memory", sizes.into_iter().map(Line::new));
    if let Some(Cap { bytes, policy }) = cap {
        let then = match policy {
            Policy::DropOldest => "the oldest are dropped",
            Policy::RefuseNewest => "the newest are refused",
            _ => "the rule stops",
        };
        section.add(format!("Bounded: its cap is {}, and past that {then}.", count(bytes as usize, "byte")));
        return section;
    }
    if growths.is_empty() {
        section.add("Bounded: the rule fixes how many of these there can be.");
    }
    let (mut unbounded, mut bounded) = (Line::new("UNBOUNDED:"), Line::new("Bounded:"));
    for Growth { what, bound } in growths {
        match bound {
            Bound::None(cause) => unbounded.add(format!("{what}: {cause}")),
            Bound::By(limit) => bounded.add(format!("{what}: {limit}")),
        }
    }
    section.under.extend([unbounded, bounded].into_iter().filter(|line| !line.under.is_empty()));
    section
}

pub fn brief(view: &RuleView) -> String {
    let size = match &view.table.body {
        Body::Recognize(recognizer) => format!("{} a partition", bytes(partition_words(view, recognizer))),
        _ if view.table.nodes.is_empty() => return "no state".to_owned(),
        _ if let Some(packed) = view.packed() => {
            format!("{} a partial match", bytes(RUN_HEADER_WORDS + packed.env_words))
        }
        _ => format!("{} a frame", frame_bytes(view)),
    };
    let is_unbounded =
        view.rule.cap.is_none() && growths(view).iter().any(|growth| matches!(growth.bound, Bound::None(_)));
    format!("{size}, {}", if is_unbounded { "UNBOUNDED" } else { "bounded" })
}

fn frame_bytes(view: &RuleView) -> String {
    let words = || view.table.nodes.iter().map(|node| node.frame_words);
    match (words().min().unwrap_or(0), words().max().unwrap_or(0)) {
        (least, most) if least == most => bytes(most),
        (least, most) => format!("{} to {}", number(least as usize * 8), bytes(most)),
    }
}

fn list_size<'g>(gathers: impl Iterator<Item = &'g Gather>) -> Option<String> {
    let words = gathers.map(|gather| gather.item.words).max()?;
    Some(format!("up to {} for each event in a list, which grows by doubling", bytes(words)))
}

fn pattern_sizes(view: &RuleView) -> Vec<String> {
    let frames = frame_bytes(view);
    if let Some(packed) = view.packed() {
        let (run, key) = (bytes(RUN_HEADER_WORDS + packed.env_words), bytes(PACKED_KEY_WORDS));
        let (keys, under) = match packed.key {
            Some(_) => (format!(", and {key} for each key"), " under one key"),
            None => (String::new(), ""),
        };
        let sizes = [
            format!("{run} for each partial match, in an array that grows by doubling{keys}"),
            format!("past {PACKED_RUNS_MAX}{under}, each takes a frame of {frames} instead"),
        ];
        let is_lazy = packed.guards != 0;
        let lazily = "an expired one is freed when its array is next used, or by a sweep".to_owned();
        return sizes.into_iter().chain(is_lazy.then_some(lazily)).collect();
    }
    let kinds = || view.table.nodes.iter().map(|node| &node.kind);
    let mut sizes = vec![match view.table.nodes.len() {
        1 => format!("{frames} for each partial match"),
        _ => format!("{frames} for each frame; a partial match has one for each part that is running"),
    }];
    if view.filters.iter().any(|filter| filter.site.is_some()) {
        let (key, entry) = (bytes(WAIT_KEY_WORDS), bytes(WAIT_ENTRY_WORDS));
        sizes.push(format!(
            "at each filter, {key} for each key in use, and {entry} for each waiter where a key has several"
        ));
    }
    if kinds().any(|kind| matches!(kind, NodeKind::And { .. })) {
        sizes.push(format!("{} for each match that `and` remembers", bytes(1 + view.table.env.words)));
    }
    let key_parts = kinds().filter_map(|kind| match kind {
        NodeKind::Every { distinct } => Some(distinct.as_ref()?.keys.len() as u32),
        _ => None,
    });
    sizes.extend(
        key_parts
            .max()
            .map(|parts| format!("{} for each key of `every-distinct`", bytes(DISTINCT_KEY_WORDS + 2 * parts))),
    );
    sizes.extend(list_size(
        kinds().flat_map(|kind| if let NodeKind::Repeat { lists, .. } = kind { &lists[..] } else { &[] }),
    ));
    sizes
}

fn partition_words(view: &RuleView, recognizer: &Recognizer) -> u32 {
    let runs = recognizer.dfa.as_ref().map_or(0, |dfa| dfa.environments);
    PARTITION_WORDS + recognizer.memory.words + runs * view.table.env.words
}

fn recognizer_sizes(view: &RuleView, recognizer: &Recognizer) -> Vec<String> {
    let partition = bytes(partition_words(view, recognizer));
    let size = match &recognizer.dfa {
        Some(dfa) => format!(
            "{partition} for each partition, with room for all its partial matches (at most {})",
            dfa.environments
        ),
        None => format!(
            "{partition} for each partition, and {} for each partial match",
            bytes(ROW_RUN_WORDS + view.table.env.words)
        ),
    };
    [size]
        .into_iter()
        .chain(list_size(recognizer.variables.iter().filter_map(|variable| variable.gather.as_ref())))
        .collect()
}
