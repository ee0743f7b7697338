//! Reads a traced rule's tree: its steps, and what one part has to do with the end of another.

use std::ops::Range;

use followby_kernel::Program;
use followby_kernel::tables::{Body, Head, NodeKind, Outline, PatternBody, Rule, Site};

use super::funnel::EndingKind;

/// What ended a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cause {
    /// A filter or a timer.
    Site(u32),
    /// A node turned a match down.
    Drop(u32),
    Discard,
    Outside,
}

pub struct Tree<'a> {
    source: &'a str,
    pub rule: &'a Rule,
    pub outline: &'a Outline,
    parents: Vec<Option<u32>>,
}

impl<'a> Tree<'a> {
    pub fn new(program: &'a Program, rule: &'a Rule, outline: &'a Outline) -> Self {
        let mut parents = vec![None; rule.nodes.len()];
        for (id, node) in (0..).zip(&rule.nodes) {
            node.children.iter().for_each(|&child| parents[child as usize] = Some(id));
        }
        Self { source: program.source(), rule, outline, parents }
    }

    fn kind(&self, node: u32) -> &NodeKind {
        &self.rule.nodes[node as usize].kind
    }

    fn span(&self, node: u32) -> Range<usize> {
        let [start, end] = self.outline.parts[node as usize].span;
        start as usize..end as usize
    }

    /// On one line.
    pub fn quote(&self, span: Range<usize>) -> String {
        self.source[span].split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub fn text(&self, node: u32) -> String {
        unbracketed(&self.quote(self.span(node))).to_owned()
    }

    /// What follows the node's first child: its guard.
    fn suffix(&self, node: u32) -> String {
        let own = self.span(node);
        let text = self.quote(self.span(self.rule.nodes[node as usize].children[0]).end..own.end);
        let unopened = text.matches(')').count().saturating_sub(text.matches('(').count());
        let text = (0..unopened).fold(text.as_str(), |text, _| text.strip_suffix(')').unwrap_or(text).trim_end());
        text.get(..6).filter(|word| word.eq_ignore_ascii_case("where ")).map_or(text, |_| &text[6..]).to_owned()
    }

    /// The node, and those above it.
    fn lineage(&self, node: u32) -> impl Iterator<Item = u32> + use<'_> {
        std::iter::successors(Some(node), |&node| self.parents[node as usize])
    }

    fn is_negated_operand(&self, node: u32) -> bool {
        match self.parents[node as usize].map(|parent| self.kind(parent)) {
            Some(NodeKind::And { operands }) => operands[self.rule.nodes[node as usize].position as usize].negated,
            parent => matches!(parent, Some(NodeKind::Not)),
        }
    }

    /// The filters and timers that matches are made of, as they are written.
    pub fn steps(&self) -> Vec<u32> {
        let is_step = |&node: &u32| {
            matches!(self.kind(node), NodeKind::Automaton(_))
                && !self.lineage(node).any(|it| self.is_negated_operand(it))
        };
        let mut steps: Vec<u32> = (0..self.rule.nodes.len() as u32).filter(is_step).collect();
        steps.sort_by_key(|&node| self.span(node).start);
        steps
    }

    /// How many steps are written before the node's end.
    pub fn steps_within(&self, node: u32) -> usize {
        self.steps().into_iter().filter(|&step| self.span(step).start < self.span(node).end).count()
    }

    /// The operands of the `not`s that every match has got past.
    pub fn absences(&self) -> Vec<String> {
        let is_optional = |node: u32| {
            matches!(self.kind(node), NodeKind::Or | NodeKind::Repeat { .. }) || self.is_negated_operand(node)
        };
        let is_absent = |&node: &u32| self.is_negated_operand(node) && !self.lineage(node).skip(1).any(is_optional);
        (0..self.rule.nodes.len() as u32).filter(is_absent).map(|node| self.text(node)).collect()
    }

    /// The node whose matches are the rule's.
    pub fn root(&self) -> Option<u32> {
        match self.rule.body {
            Body::Pattern(PatternBody { tail: Some(root), .. } | PatternBody { head: Head::Node(root), .. }) => {
                Some(root)
            }
            _ => None,
        }
    }

    pub fn is_event(&self, cause: Cause) -> bool {
        matches!(cause, Cause::Site(site) if matches!(self.rule.sites[site as usize], Site::Wait(_)))
    }

    /// How a node turns a match down.
    pub fn drop_of(&self, node: u32) -> (EndingKind, String) {
        match self.kind(node) {
            NodeKind::While { .. } => (EndingKind::While, self.suffix(node)),
            NodeKind::Guard { .. } => (EndingKind::Limit, self.suffix(node)),
            NodeKind::And { .. } => (EndingKind::Dependent, self.text(node)),
            NodeKind::Every { .. } => (EndingKind::Distinct, self.text(node)),
            _ => (EndingKind::Limit, self.text(node)),
        }
    }

    /// What a cause is to a step that it ended.
    pub fn ending(&self, step: u32, cause: Cause) -> (EndingKind, String) {
        let fired = match cause {
            Cause::Site(site) => match &self.rule.sites[site as usize] {
                Site::Timer(timer) if timer.guard => return (EndingKind::Timer, self.suffix(timer.node)),
                Site::Timer(timer) => timer.node,
                Site::Wait(wait) => wait.node,
                _ => return (EndingKind::Stopped, String::new()),
            },
            Cause::Drop(node) => return self.drop_of(node),
            Cause::Discard => return (EndingKind::Discarded, String::new()),
            Cause::Outside => return (EndingKind::Stopped, String::new()),
        };
        if let Some(negated) = self.lineage(fired).filter(|&node| self.is_negated_operand(node)).last() {
            return (EndingKind::Not, format!("not {}", self.quote(self.span(negated))));
        }
        let is_shared = |node: u32| self.lineage(step).any(|above| above == node);
        let branch = self.lineage(fired).take_while(|&node| !is_shared(node)).last().unwrap_or(fired);
        match self.parents[branch as usize].map(|fork| self.kind(fork)) {
            Some(NodeKind::Or) => (EndingKind::Or, self.text(branch)),
            Some(NodeKind::Repeat { .. }) if self.rule.nodes[branch as usize].position == 1 => {
                (EndingKind::Until, self.text(branch))
            }
            _ => (EndingKind::Needless, self.text(fired)),
        }
    }
}

/// A node's text takes in the parentheses round it.
fn unbracketed(mut text: &str) -> &str {
    while let Some(inner) = text.strip_prefix('(').and_then(|text| text.strip_suffix(')')) {
        let mut depths = inner.chars().scan(0, |depth, letter| {
            *depth += i32::from(letter == '(') - i32::from(letter == ')');
            Some(*depth)
        });
        if depths.any(|depth| depth < 0) {
            break;
        }
        text = inner.trim();
    }
    text
}
