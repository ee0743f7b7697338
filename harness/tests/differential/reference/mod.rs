//! A plain, slow interpreter of the rules: the answer that the engine must give.
//!
//! This module keeps the clock, the cascade of inserted events and the order of rows. A *step* is an input event, an
//! inserted event or a round of timers. In a step, every statement first finds what is ready, and then the statements
//! act in the order of writing.

mod expr;
mod history;
mod pattern;
mod positions;
mod recognize;

use std::collections::VecDeque;
use std::rc::Rc;

use self::expr::{Tags, World, events};
use self::pattern::{Tree, shares_event};
use self::recognize::Recognizer;
use crate::print::variable_name;
use crate::syntax::{Action, Case, Expr, Filter, Kinship, Source, Statement};
use crate::value::{Event, Field, Input, Value, row_text};

/// How much a case may do for each input before it is given up: copies and matches in one pattern, and steps.
const WORK_PER_INPUT: usize = 100;
const STEPS_PER_INPUT: usize = 20;

#[derive(Debug, PartialEq, Eq)]
pub struct Answer {
    pub rows: Vec<String>,
    pub late_events: u64,
}

/// Gives nothing if the case multiplies its matches past what a quick test can follow.
pub fn run(case: &Case) -> Option<Answer> {
    interpret(case, false).map(|(answer, _)| answer)
}

/// As `run`, with the `@events` and the `@roots` of each row.
pub fn trace(case: &Case) -> Option<(Answer, Vec<[Vec<i64>; 2]>)> {
    interpret(case, true)
}

fn interpret(case: &Case, is_traced: bool) -> Option<(Answer, Vec<[Vec<i64>; 2]>)> {
    let mut run = Interpreter::new(case, is_traced);
    case.inputs.iter().try_for_each(|input| run.take(input))?;
    Some((Answer { rows: run.rows, late_events: run.late_events }, run.provenance.unwrap_or_default()))
}

enum State<'c> {
    Off,
    Stream(&'c Filter),
    Pattern(Tree<'c>),
    Recognize(&'c Filter, Recognizer<'c>),
}

impl<'c> State<'c> {
    fn new(source: &'c Source, work_max: usize, world: &World) -> Self {
        match source {
            Source::Stream(filter) => State::Stream(filter),
            Source::Pattern { pattern, .. } => State::Pattern(Tree::new(pattern, work_max, world)),
            Source::Recognize(rule) => State::Recognize(&rule.filter, Recognizer::new(rule, world)),
        }
    }

    fn next_deadline(&self) -> Option<i64> {
        match self {
            State::Off | State::Stream(_) => None,
            State::Pattern(tree) => tree.next_deadline(),
            State::Recognize(_, recognizer) => recognizer.next_deadline(),
        }
    }

    /// The filters that the event passes, or with no event the timers that are due. A stream has just one filter.
    fn ready(&self, event: Option<&Rc<Event>>, world: &World) -> Vec<usize> {
        match (self, event) {
            (State::Pattern(tree), Some(event)) => tree.filters_passed(event, world),
            (State::Pattern(tree), None) => tree.timers_due(world.now),
            (State::Stream(filter) | State::Recognize(filter, _), Some(event)) => {
                world.scope(&[]).passes(filter, event).then_some(0).into_iter().collect()
            }
            (State::Off, _) | (_, None) => Vec::new(),
        }
    }

    fn matches(&mut self, ready: &[usize], event: Option<&Rc<Event>>, world: &World) -> Vec<Tags> {
        match (self, event) {
            (State::Pattern(tree), _) => tree.fire(ready, event, world).into_iter().map(|found| found.tags).collect(),
            (State::Recognize(_, recognizer), None) => recognizer.release_due(world.now),
            (State::Off, _) => Vec::new(),
            _ if ready.is_empty() => Vec::new(),
            (State::Recognize(_, recognizer), Some(event)) => recognizer.take_row(event, world),
            (State::Stream(filter), _) => vec![filter.tag.zip(event.cloned()).into_iter().collect()],
        }
    }

    fn is_too_large(&self) -> bool {
        match self {
            State::Off | State::Stream(_) => false,
            State::Pattern(tree) => tree.is_too_large(),
            State::Recognize(_, recognizer) => recognizer.is_too_large(),
        }
    }
}

pub struct Interpreter<'c> {
    statements: &'c [Statement],
    /// The statements, in the order in which they act.
    pub order: Vec<usize>,
    states: Vec<State<'c>>,
    world: World,
    work_max: usize,
    steps_max: u64,
    /// Each with its members.
    inserted: VecDeque<(Rc<Event>, Vec<Rc<Event>>)>,
    pub rows: Vec<String>,
    pub late_events: u64,
    /// With none, no history is kept.
    kinship: Option<Kinship>,
    provenance: Option<Vec<[Vec<i64>; 2]>>,
}

impl<'c> Interpreter<'c> {
    pub fn new(case: &'c Case, is_traced: bool) -> Self {
        let (now, variables) = (case.inputs.first().map_or(0, Input::time), case.variables.clone());
        let world = World { now, step: 0, variables, history: Default::default() };
        let size = case.inputs.len() + 10;
        let work_max = size * WORK_PER_INPUT;
        Self {
            statements: &case.statements,
            order: (0..case.statements.len()).collect(),
            states: case.statements.iter().map(|it| State::new(&it.source, work_max, &world)).collect(),
            world,
            work_max,
            steps_max: (size * STEPS_PER_INPUT) as u64,
            inserted: VecDeque::new(),
            rows: Vec::new(),
            late_events: 0,
            // A history takes time in proportion to the square of the events.
            kinship: (is_traced || case.tests_causes()).then_some(case.kinship),
            provenance: is_traced.then(Vec::new),
        }
    }

    /// Gives nothing once the case has grown too large.
    pub fn take(&mut self, input: &Input) -> Option<()> {
        self.advance(input.time().max(self.world.now))?;
        if let Input::Event(time, event) = input {
            self.late_events += u64::from(*time < self.world.now);
            self.admit(&Rc::new(event.clone()), None)?;
            self.cascade()?;
            self.advance(self.world.now)?;
        }
        Some(())
    }

    /// Starts a statement afresh, or stops it.
    pub fn switch(&mut self, index: usize, is_on: bool) {
        let source = &self.statements[index].source;
        self.states[index] = if is_on { State::new(source, self.work_max, &self.world) } else { State::Off };
    }

    pub fn set_variable(&mut self, variable: usize, value: Value) {
        self.world.variables[variable] = value;
    }

    fn deadline_by(&self, time: i64) -> Option<i64> {
        self.states.iter().filter_map(State::next_deadline).min().filter(|&deadline| deadline <= time)
    }

    /// Fires the timers due by then. What they insert waits for the last round of its instant.
    fn advance(&mut self, time: i64) -> Option<()> {
        while let Some(deadline) = self.deadline_by(time) {
            self.world.now = deadline;
            self.step(None)?;
            if self.deadline_by(deadline).is_none() {
                self.cascade()?;
            }
        }
        self.world.now = self.world.now.max(time);
        Some(())
    }

    fn cascade(&mut self) -> Option<()> {
        while let Some((event, members)) = self.inserted.pop_front() {
            self.admit(&event, Some(&members))?;
        }
        Some(())
    }

    fn admit(&mut self, event: &Rc<Event>, members: Option<&[Rc<Event>]>) -> Option<()> {
        self.kinship.into_iter().for_each(|kinship| self.world.history.add(event, members, kinship));
        self.step(Some(event))
    }

    fn step(&mut self, event: Option<&Rc<Event>>) -> Option<()> {
        self.world.step += 1;
        let ready: Vec<Vec<usize>> = self.states.iter().map(|state| state.ready(event, &self.world)).collect();
        for index in self.order.clone() {
            let statement = &self.statements[index];
            let mut matches = self.states[index].matches(&ready[index], event, &self.world);
            matches.retain(|tags| statement.test.as_ref().is_none_or(|test| self.world.scope(tags).holds(test)));
            if let (Source::Pattern { discard_partials: true, .. }, State::Pattern(tree)) =
                (&statement.source, &mut self.states[index])
            {
                tree.discard_partials(&matches.concat(), &self.world);
            }
            let suppresses = matches!(statement.source, Source::Pattern { suppress_overlapping: true, .. });
            let mut kept = Tags::new();
            for tags in matches {
                if !(suppresses && shares_event(&tags, &kept)) {
                    self.act(index, &tags);
                    kept.extend(tags);
                }
            }
        }
        let is_too_large = self.states.iter().any(State::is_too_large);
        (!is_too_large && self.world.step <= self.steps_max).then_some(())
    }

    fn act(&mut self, index: usize, tags: &Tags) {
        let statement = &self.statements[index];
        let eval = |world: &World, value: &Expr| world.scope(tags).eval(value);
        let numbered = |values: &[Expr]| {
            values.iter().enumerate().map(|(column, value)| (format!("c{column}"), eval(&self.world, value))).collect()
        };
        let named = |fields: &[Value]| Field::ALL.iter().map(|it| it.name().into()).zip(fields.to_vec()).collect();
        let columns: Vec<(String, Value)> = match (&statement.action, &statement.source) {
            (Action::Select(values), _) => numbered(values),
            (Action::SelectAll, Source::Recognize(rule)) => numbered(&rule.measures),
            (Action::SelectAll, Source::Stream(_)) => named(&tags[0].1.fields),
            (Action::SelectAll, Source::Pattern { pattern, .. }) => {
                let mut all = pattern.tags();
                all.sort_by_key(|&(_, is_list)| is_list);
                let whole = |tag, is_list| if is_list { Expr::List(tag) } else { Expr::Event(tag) };
                all.into_iter()
                    .map(|(tag, is_list)| (tag.to_string(), eval(&self.world, &whole(tag, is_list))))
                    .collect()
            }
            (Action::Insert(ty, values), _) => {
                let event = Rc::new(Event { ty: *ty, fields: values.iter().map(|it| eval(&self.world, it)).collect() });
                self.inserted.push_back((event.clone(), events(tags)));
                named(&event.fields)
            }
            (Action::Set(assignments), _) => {
                for (variable, value) in assignments {
                    self.world.variables[*variable] = eval(&self.world, value);
                }
                assignments.iter().map(|&(it, _)| (variable_name(it), self.world.variables[it].clone())).collect()
            }
        };
        self.provenance.iter_mut().for_each(|all| all.push(self.world.history.provenance(&events(tags))));
        self.rows.push(row_text(&format!("r{index}"), self.world.now, columns));
    }
}
