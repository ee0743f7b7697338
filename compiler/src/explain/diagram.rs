//! A rule's automaton as shapes and labelled arrows, with no word on where they lie.

use followby_kernel::tables::{Automaton, Body, Head, NodeKind, PatternBody, Recognizer, Target};

use super::automata::{moves, operator};
use super::study::RuleView;
use crate::rule::{Recognize, Source};

/// Past this, a drawing is harder to read than the words.
const PARTS_MAX: usize = 100;
const LABEL_LINES_MAX: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Start,
    State,
    Operator,
    Match,
    Fail,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stroke {
    Move,
    /// A move to an earlier step.
    Return,
    Failure,
    /// Starts a copy, while what it comes from goes on.
    Fork,
}

pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub stroke: Stroke,
    pub label: Vec<String>,
}

#[derive(Default)]
pub struct Diagram {
    pub shapes: Vec<(Shape, Vec<String>)>,
    pub arrows: Vec<Arrow>,
}

fn label(view: &RuleView, sites: Vec<u32>) -> Vec<String> {
    let mut lines: Vec<String> = sites.into_iter().map(|site| view.input(site)).collect();
    // A filter that waits under several keys has a site for each.
    lines.dedup();
    if lines.len() > LABEL_LINES_MAX {
        let more = lines.drain(LABEL_LINES_MAX - 1..).count();
        lines.push(format!("{more} more"));
    }
    lines.iter_mut().skip(1).for_each(|line| line.insert_str(0, "or "));
    lines
}

impl Diagram {
    /// Gives `None` if it is too large to draw.
    pub fn of(view: &RuleView) -> Option<Self> {
        let mut diagram = Self::default();
        let start = diagram.shape(Shape::Start, "start")?;
        match (&view.table.body, &view.rule.source) {
            (Body::Pattern(body), _) => diagram.pattern(view, body, start),
            (Body::Recognize(table), Source::Recognize(written)) => diagram.rows(view, table, written, start),
            _ => diagram.head(view, start, None),
        }?;
        Some(diagram)
    }

    fn has_room(&self) -> Option<()> {
        (self.shapes.len() + self.arrows.len() < PARTS_MAX).then_some(())
    }

    fn shape(&mut self, shape: Shape, text: impl Into<String>) -> Option<usize> {
        self.shape_of_lines(shape, vec![text.into()])
    }

    pub fn shape_of_lines(&mut self, shape: Shape, lines: Vec<String>) -> Option<usize> {
        self.shapes.push((shape, lines));
        self.has_room().map(|()| self.shapes.len() - 1)
    }

    pub fn arrow(&mut self, from: usize, to: usize, stroke: Stroke, label: Vec<String>) -> Option<()> {
        self.arrows.push(Arrow { from, to, stroke, label });
        self.has_room()
    }

    /// Each failure has a shape of its own, which names its causes. That saves long arrows.
    fn failure(&mut self, from: usize, causes: Vec<String>) -> Option<()> {
        let fail = self.shape(Shape::Fail, "fail:")?;
        self.shapes[fail].1.extend(causes);
        self.arrow(from, fail, Stroke::Failure, Vec::new())
    }

    /// The filter that starts the rule, which leads to the tail or straight to a match.
    fn head(&mut self, view: &RuleView, start: usize, tail: Option<u32>) -> Option<()> {
        let to = match tail {
            Some(tail) => self.node(view, tail)?,
            None => self.shape(Shape::Match, "match")?,
        };
        let head = view.filters.iter().find(|filter| filter.site.is_none())?;
        self.arrow(start, to, Stroke::Fork, vec![format!("every {}", view.quote_filter(head.tag, head.filter))])
    }

    fn pattern(&mut self, view: &RuleView, body: &PatternBody, start: usize) -> Option<()> {
        let (root, tail) = match body.head {
            Head::Filter { .. } => return self.head(view, start, body.tail),
            Head::Node(head) => (self.node(view, head)?, body.tail),
            Head::Once | Head::Partition { .. } => (self.node(view, body.tail?)?, None),
        };
        self.arrow(start, root, Stroke::Move, Vec::new())?;
        let Some(tail) = tail else { return Some(()) };
        let tail = self.node(view, tail)?;
        self.arrow(root, tail, Stroke::Fork, vec!["at each match".to_owned()])
    }

    /// Gives the shape at which the node starts.
    fn node(&mut self, view: &RuleView, id: u32) -> Option<usize> {
        let node = &view.table.nodes[id as usize];
        if let NodeKind::Automaton(automaton) = &node.kind {
            return self.dfa(view, automaton);
        }
        let own = self.shape(Shape::Operator, operator(node)?.0)?;
        if let NodeKind::Guard { timer, .. } = node.kind {
            self.failure(own, label(view, vec![timer]))?;
        }
        for (position, &child) in node.children.iter().enumerate() {
            let role = match (&node.kind, position) {
                (NodeKind::Sequence { .. }, 0) => Some("step 1".to_owned()),
                (NodeKind::Sequence { .. }, _) => {
                    Some(format!("step {}, at each match of step {position}", position + 1))
                }
                (NodeKind::And { operands }, _) => operands[position].negated.then(|| "not".to_owned()),
                (NodeKind::Repeat { .. }, 0) => Some("each round".to_owned()),
                (NodeKind::Repeat { .. }, _) => Some("until".to_owned()),
                _ => None,
            };
            let child = self.node(view, child)?;
            self.arrow(own, child, Stroke::Fork, Vec::from_iter(role))?;
        }
        Some(own)
    }

    fn dfa(&mut self, view: &RuleView, automaton: &Automaton) -> Option<usize> {
        let first = self.shapes.len();
        (0..automaton.states.len())
            .try_for_each(|state| self.shape(Shape::State, format!("state {state}")).map(drop))?;
        let mut matched = None;
        for state in 0..automaton.states.len() {
            for (target, sites) in moves(automaton, state) {
                let (to, stroke) = match (target, matched) {
                    (Target::State(next), _) => (first + usize::from(next), Stroke::Move),
                    (Target::Match, Some(shape)) => (shape, Stroke::Move),
                    (Target::Match, None) => (*matched.insert(self.shape(Shape::Match, "match")?), Stroke::Move),
                    (Target::MatchAgain, _) => (self.shape(Shape::Match, "match")?, Stroke::Fork),
                    (Target::Fail, _) => {
                        self.failure(first + state, label(view, sites))?;
                        continue;
                    }
                };
                self.arrow(first + state, to, stroke, label(view, sites))?;
            }
        }
        Some(first)
    }

    /// The steps of a row pattern. Its DFA's states are sets of these, which say little in a drawing.
    fn rows(&mut self, view: &RuleView, table: &Recognizer, written: &Recognize, start: usize) -> Option<()> {
        let first = self.shapes.len();
        for position in &table.positions {
            let name = view.tag_name(position.variable);
            if position.last { self.shape(Shape::Match, name + ": match") } else { self.shape(Shape::State, name) }?;
        }
        let steps = table.positions.iter().enumerate().map(|(own, step)| (first + own, Stroke::Move, &step.follow));
        for (from, stroke, follow) in [(start, Stroke::Fork, &table.first)].into_iter().chain(steps) {
            for &next in follow {
                let variable = &written.variables[table.positions[next as usize].variable as usize];
                let label = variable.test.map_or_else(|| "any event".to_owned(), |_| view.quote(variable.span));
                let to = first + next as usize;
                self.arrow(from, to, if to < from { Stroke::Return } else { stroke }, vec![label])?;
            }
        }
        Some(())
    }
}
