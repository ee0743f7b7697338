//! How a rule runs: its DFAs, the frames that link them where it forks, or its row automaton.

use followby_kernel::tables::{Automaton, Body, Head, INPUTS_MAX, Node, NodeKind, PatternBody, Recognizer, Target};

use super::memory::bytes;
use super::outline::{Line, count, list};
use super::study::RuleView;
use crate::plan::region::STATES_MAX;
use crate::plan::row_dfa::{NoDfa, TESTS_MAX};

pub fn section(view: &RuleView) -> Line {
    let lines = match &view.table.body {
        Body::Stream | Body::Query(_) => vec![Line::new("None is needed: each event is judged by itself.")],
        Body::Pattern(body) => pattern(view, body),
        Body::Recognize(recognizer) => {
            vec![Line::new(recognizer_size(recognizer)), Line::new(recognizer_cost(view, recognizer))]
        }
    };
    Line::over("Automaton", lines)
}

pub fn brief(view: &RuleView) -> String {
    let automata = || {
        view.table
            .nodes
            .iter()
            .filter_map(|node| if let NodeKind::Automaton(dfa) = &node.kind { Some(dfa) } else { None })
    };
    let states = count(automata().map(|dfa| dfa.states.len()).sum(), "state");
    match (&view.table.body, automata().count()) {
        (Body::Recognize(recognizer), _) => match &recognizer.dfa {
            Some(dfa) => format!("a DFA of {} over rows", count(dfa.states.len(), "state")),
            None => format!("an NFA of {} over rows", count(recognizer.positions.len(), "step")),
        },
        (_, 0) => "no automaton".to_owned(),
        _ if view.packed().is_some() => format!("a packed DFA of {states}"),
        _ if view.table.nodes.len() == 1 => format!("a DFA of {states}"),
        (_, dfas) => {
            let operators = view.table.nodes.len() - dfas;
            format!("{} with {states}, linked by {}", count(dfas, "DFA"), count(operators, "operator"))
        }
    }
}

fn pattern(view: &RuleView, body: &PatternBody) -> Vec<Line> {
    let tree = |words: &str, root| Line::over(words, [node(view, root)]);
    let mut lines = match (&body.head, body.tail) {
        (Head::Filter { .. }, None) => vec![Line::new("None is needed: each [1] is a match.")],
        (Head::Filter { .. }, Some(tail)) => vec![tree("Each [1] starts a partial match, which runs:", tail)],
        (Head::Node(head), tail) => {
            let tail = tail.map(|tail| tree("Each of its matches starts a partial match, which runs:", tail));
            [tree("This runs from the start:", *head)].into_iter().chain(tail).collect()
        }
        (Head::Partition { .. }, tail) => {
            Vec::from_iter(tail.map(|tail| tree("One copy runs in each partition:", tail)))
        }
        (Head::Once, tail) => Vec::from_iter(tail.map(|tail| tree("One copy runs from the start:", tail))),
    };
    if let Some(packed) = view.packed() {
        let place = if packed.key.is_some() { "one key's partial matches lie" } else { "the partial matches lie" };
        lines.push(Line::new(format!("Packed: {place} side by side, need no timers, and move in one pass.")));
    }
    if body.linked {
        lines.push(Line::new(format!("In all, {}.", brief(view))));
        lines.push(Line::new("Each running copy of a part is a frame, linked to the one that started it."));
    }
    if body.overlap.as_ref().is_some_and(|overlap| overlap.discard) {
        lines.push(Line::new("`@DiscardPartialsOnMatch` ends single steps, so each step has its own frame."));
    }
    lines
}

/// An operator's name, and what it does. `None` for a DFA.
pub fn operator(node: &Node) -> Option<(&'static str, &'static str)> {
    Some(match &node.kind {
        NodeKind::Automaton(_) => return None,
        NodeKind::Sequence { .. } => ("->", "each match of a step forks a copy of the next"),
        NodeKind::Hold => ("partition", "holds the partition's key, and stops all under it when the partition ends"),
        NodeKind::Or => ("or", "runs its operands side by side"),
        NodeKind::And { operands } if operands.iter().any(|operand| operand.test.is_some()) => {
            ("||", "remembers its operands' matches, and pairs those that are independent")
        }
        NodeKind::And { .. } => ("and", "remembers and pairs its operands' matches"),
        NodeKind::Not => ("not", "matches at once, and fails when its operand matches"),
        NodeKind::Every { distinct: None } => ("every", "forks a new copy at each match or failure"),
        NodeKind::Every { .. } => ("every-distinct", "forks as `every` does, and drops matches whose keys it has seen"),
        NodeKind::Guard { max: None, .. } => ("timer:within", "stops all under it"),
        NodeKind::Guard { .. } => ("timer:withinmax", "counts matches, and stops all under it"),
        NodeKind::While { .. } => ("while", "tests each match"),
        NodeKind::Repeat { .. } if node.children.len() > 1 => {
            ("until", "repeats its first part until the second matches")
        }
        NodeKind::Repeat { .. } => ("[n]", "repeats its part, and counts the rounds"),
    })
}

fn node(view: &RuleView, id: u32) -> Line {
    let table = &view.table.nodes[id as usize];
    if let NodeKind::Automaton(automaton) = &table.kind {
        let size = if view.table.nodes.len() > 1 { format!(" ({})", bytes(table.frame_words)) } else { String::new() };
        return dfa(view, automaton, &size);
    }
    let (name, job) = operator(table).unwrap_or_default();
    let when = if let NodeKind::Guard { timer, .. } = table.kind {
        format!(" when {}", view.input(timer))
    } else {
        String::new()
    };
    let mut line = Line::new(format!("`{name}` ({}): {job}{when}", bytes(table.frame_words)));
    if is_too_large(view, table) {
        line.add(format!(
            "(one DFA takes at most {INPUTS_MAX} inputs and {STATES_MAX} states, and keeps one set of tags)"
        ));
    }
    line.under.extend(table.children.iter().map(|&child| node(view, child)));
    line
}

/// Whether the operator and its parts are all of kinds that one DFA can hold.
fn is_too_large(view: &RuleView, node: &Node) -> bool {
    let joins = match &node.kind {
        NodeKind::Sequence { limits } => limits.is_empty(),
        NodeKind::And { operands } => {
            operands.iter().any(|it| !it.negated) && operands.iter().all(|it| it.test.is_none())
        }
        NodeKind::Or | NodeKind::Guard { max: None, .. } => true,
        _ => false,
    };
    let matches_once = |&child: &u32| matches!(&view.table.nodes[child as usize].kind, NodeKind::Automaton(dfa) if dfa.moves[0].to != Target::MatchAgain);
    let discards =
        matches!(&view.table.body, Body::Pattern(PatternBody { overlap: Some(overlap), .. }) if overlap.discard);
    joins && !discards && node.children.iter().all(matches_once)
}

/// A state's moves: each target, with the sites that lead to it. Failure comes last.
pub fn moves(automaton: &Automaton, state: usize) -> Vec<(Target, Vec<u32>)> {
    let mut moves: Vec<(Target, Vec<u32>)> = Vec::new();
    for input in (0..automaton.inputs).filter(|input| automaton.states[state] >> input & 1 != 0) {
        let (to, site) =
            (automaton.moves[state * automaton.inputs as usize + input as usize].to, automaton.first_site + input);
        match moves.iter_mut().find(|(known, _)| *known == to) {
            Some((_, sites)) => sites.push(site),
            None => moves.push((to, vec![site])),
        }
    }
    moves.sort_by_key(|(to, _)| *to == Target::Fail);
    moves
}

fn dfa(view: &RuleView, automaton: &Automaton, size: &str) -> Line {
    let input = |site| view.filter_at(site).map_or_else(|| view.input(site), |index| format!("[{}]", index + 1));
    let step = |(to, sites): (Target, Vec<u32>)| {
        let to = match to {
            Target::State(state) => format!("state {state}"),
            Target::Match => "match".to_owned(),
            Target::MatchAgain => "match, and wait again".to_owned(),
            Target::Fail => "fail".to_owned(),
        };
        format!("{} -> {to}", list(sites.into_iter().map(input)))
    };
    let state = |state| moves(automaton, state).into_iter().map(step).collect::<Vec<_>>().join("; ");
    let (states, inputs) = (count(automaton.states.len(), "state"), count(automaton.inputs as usize, "input"));
    let title = format!("a DFA of {states} and {inputs}{size}");
    if automaton.states.len() == 1 {
        return Line::new(format!("{title}: {}", state(0)));
    }
    Line::over(title, (0..automaton.states.len()).map(|number| Line::new(format!("state {number}: {}", state(number)))))
}

fn recognizer_size(recognizer: &Recognizer) -> String {
    match &recognizer.dfa {
        Some(dfa) => format!(
            "A DFA of {}, whose input is the outcome of {}.",
            count(dfa.states.len(), "state"),
            count(dfa.tests.len(), "definition")
        ),
        None => format!(
            "An NFA of {} and {}: each event is tested for every partial match in its partition.",
            count(recognizer.positions.len(), "step"),
            count(
                recognizer.first.len() + recognizer.positions.iter().map(|step| step.follow.len()).sum::<usize>(),
                "move"
            )
        ),
    }
}

fn recognizer_cost(view: &RuleView, recognizer: &Recognizer) -> String {
    let reason = match view.notes.no_dfa.filter(|_| recognizer.dfa.is_none()) {
        None => {
            return "Each definition is tested once for an event, and one look-up moves its whole partition."
                .to_owned();
        }
        Some(NoDfa::LooksBack(tag)) => format!("the definition of {} reads an earlier variable", view.tag_name(tag)),
        Some(NoDfa::Interval) => "`interval` holds matches back".to_owned(),
        Some(NoDfa::TooManyTests) => format!("it has more than {TESTS_MAX} definitions"),
        Some(NoDfa::TooManyRuns) => "too many partial matches can be open in a partition at once".to_owned(),
        Some(NoDfa::TooManyStates) => "the table would be too large".to_owned(),
        Some(NoDfa::CountsRows) => "choosing between greedy matches takes counting their rows".to_owned(),
    };
    format!("It is no DFA because {reason}.")
}
