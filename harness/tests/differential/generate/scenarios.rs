//! Whole cases. Each scenario leans on one part of the engine.

use super::Generator;
use crate::syntax::{
    Action, Case, Expr, Filter, Kinship, Operator, Pattern, Source, Statement, Subject, Tag, VARIABLES,
};
use crate::value::{Field, INPUT_TYPES, Input, TYPE_NAMES};

pub type Scenario = fn(&mut Generator) -> Case;

/// Any nesting of operators, on a short stream that is full of ties.
pub fn nested_patterns(it: &mut Generator) -> Case {
    let statements = it.several(1, 2, |it| {
        let depth = it.pick(&[1, 1, 2, 2, 3]);
        let pattern = it.nested(depth);
        it.select_from_pattern(pattern)
    });
    let count = it.between(8, 36);
    let inputs = it.inputs(count, 1, 1);
    it.case(statements, inputs)
}

/// A few keyed chains, which may share their keys, on mixed types or on runs of one type longer than a vector block.
pub fn keyed_chains(it: &mut Generator) -> Case {
    let (count, burst, pace) = it.pick(&[(30, 1, 1), (60, 1, 2), (60, 4, 2), (200, 2, 6), (400, 150, 12)]);
    if count >= 200 {
        it.keys = it.pick(&[3, 12, 70]);
    }
    let statements = it.several(1, 3, |it| {
        let pattern = it.chain();
        it.select_from_pattern(pattern)
    });
    let inputs = it.inputs(count, burst, pace);
    it.case(statements, inputs)
}

/// More than 64 distinct filters on a type, and long runs of that type.
pub fn many_rules(it: &mut Generator) -> Case {
    it.types.truncate(2);
    (it.keys, it.levels) = (it.pick(&[4, 30]), 60);
    let statements = it.several(100, 200, |it| {
        let source = match it.below(10) {
            0..6 => {
                let mut filter = it.stream();
                let level = Expr::Literal(it.ordinary(Field::J));
                filter.tests.push(Expr::Field(Subject::Current, Field::J).with(Operator::Equal, level));
                Source::Stream(filter)
            }
            6 => Source::Stream(it.stream()),
            _ => Source::Pattern { pattern: it.chain(), suppress_overlapping: false, discard_partials: false },
        };
        it.select(source)
    });
    let inputs = it.inputs(200, 140, 4);
    it.case(statements, inputs)
}

/// Plain filters on long runs of one type: the vector path alone.
pub fn scans(it: &mut Generator) -> Case {
    it.types.truncate(2);
    let statements = it.several(1, 5, |it| {
        let source = Source::Stream(it.stream());
        it.select(source)
    });
    let inputs = it.inputs(150, 260, 5);
    it.case(statements, inputs)
}

/// Thousands of runs under one key, which a few events pick from by their thresholds.
pub fn crowds(it: &mut Generator) -> Case {
    it.types = [vec![0; it.pick(&[12, 60, 400])], vec![1, 1, 2]].concat();
    (it.keys, it.levels) = (it.pick(&[1, 1, 2]), it.pick(&[20, 5000]));
    let pattern = it.crowd();
    let statement = it.select(Source::Pattern { pattern, suppress_overlapping: false, discard_partials: false });
    let count = it.pick(&[300, 1000, 3500]);
    let inputs = it.inputs(count, 1, 60);
    it.case(vec![statement], inputs)
}

/// An `and` with too many operands for one automaton, or for one word of bits.
pub fn wide_patterns(it: &mut Generator) -> Case {
    it.types.truncate(2);
    (it.keys, it.levels) = (it.pick(&[1, 2]), it.pick(&[4, 9, 16]));
    let width = it.pick(&[4, 6, 9, 13, 20, 33, 70]);
    let pattern = it.wide(width);
    let statement = it.select_from_pattern(pattern);
    let inputs = it.inputs(120, 2, 4);
    it.case(vec![statement], inputs)
}

/// Statements that feed each other through variables and `insert into`, written in any order.
pub fn networks(it: &mut Generator) -> Case {
    let statements = network(it);
    let (count, burst) = it.pick(&[(20, 1), (20, 1), (30, 3), (80, 100)]);
    let inputs = it.inputs(count, burst, 1);
    it.case(statements, inputs)
}

fn network(it: &mut Generator) -> Vec<Statement> {
    it.has_variables = it.percent(70);
    let input_types = it.types.clone();
    let mut statements = Vec::new();
    let streams = it.between(usize::from(!it.has_variables), TYPE_NAMES.len() - INPUT_TYPES);
    // A statement reads only the streams before the one that it writes, so no cascade loops.
    for ty in INPUT_TYPES..INPUT_TYPES + streams {
        statements.extend(it.several(1, 2, |it| {
            let source = it.source();
            let values = Field::ALL.map(|field| it.earlier(field, &tags(&source)));
            Statement { source, test: None, action: Action::Insert(ty, values.to_vec()) }
        }));
        it.types.extend([ty, ty]);
    }
    if it.has_variables {
        statements.extend(it.several(1, 3, Generator::set));
    }
    statements.extend(it.several(1, 3, |it| {
        let source = if it.percent(12) { Source::Recognize(it.recognize()) } else { it.source() };
        it.select(source)
    }));
    for index in 1..statements.len() {
        statements.swap(index, it.between(0, index));
    }
    it.types = input_types;
    statements
}

pub fn row_patterns(it: &mut Generator) -> Case {
    let types = it.pick(&[1, 1, 2]);
    it.types.truncate(types);
    let statements = it.several(1, 2, |it| {
        let source = Source::Recognize(it.recognize());
        it.select(source)
    });
    let (count, burst, pace) = it.pick(&[(12, 1, 1), (25, 1, 1), (40, 3, 2), (40, 3, 2), (140, 150, 3)]);
    let inputs = it.inputs(count, burst, pace);
    it.case(statements, inputs)
}

/// Any nesting of operators, the causal ones among them.
pub fn causal_patterns(it: &mut Generator) -> Case {
    (it.has_causes, it.rebinds) = (true, false);
    nested_patterns(it)
}

/// Inserted events, which are caused by their members.
pub fn causal_networks(it: &mut Generator) -> Case {
    (it.has_causes, it.rebinds) = (true, false);
    networks(it)
}

/// Some of everything, on a long and uneven stream. The texts are stream queries, with the statements that they need.
pub fn mixture(it: &mut Generator) -> (Case, Vec<String>) {
    let mut number = 0;
    let queries = it.several(0, 3, |it| {
        number += 1;
        it.query(number - 1)
    });
    it.has_causes = it.percent(8);
    it.rebinds = !it.has_causes;
    it.keys = it.pick(&[it.keys, it.keys, 12, 70]);
    let mut statements = if it.percent(30) { network(it) } else { Vec::new() };
    statements.extend(it.several(1, 4, |it| {
        let pattern = match it.below(10) {
            0 => return it.select_from(|it| Source::Stream(it.stream())),
            1 | 2 => return it.select_from(|it| Source::Recognize(it.recognize())),
            3..8 if !it.has_causes => it.chain(),
            _ => it.nested(1),
        };
        it.select_from_pattern(pattern)
    }));
    let inputs = it.seasons();
    (it.case(statements, inputs), queries)
}

fn tags(source: &Source) -> Vec<(Tag, bool)> {
    match source {
        Source::Stream(filter) => filter.tag.map(|tag| (tag, false)).into_iter().collect(),
        Source::Pattern { pattern, .. } => pattern.tags(),
        Source::Recognize(_) => Vec::new(),
    }
}

impl Generator {
    fn case(&mut self, statements: Vec<Statement>, inputs: Vec<Input>) -> Case {
        let variables = if self.has_variables { &VARIABLES[..] } else { &[] };
        let variables = variables.iter().map(|&field| self.ordinary(field)).collect();
        let kinships = [Kinship::Given, Kinship::Given, Kinship::Chained, Kinship::Closed];
        Case {
            variables,
            statements,
            inputs,
            kinship: if self.has_causes { self.pick(&kinships) } else { Kinship::Given },
        }
    }

    fn stream(&mut self) -> Filter {
        let tests = self.several(0, 2, |it| it.test(Subject::Current, &[]));
        Filter { tag: Some(self.new_tag()), ty: self.some_type(), tests }
    }

    fn source(&mut self) -> Source {
        let pattern = match self.below(10) {
            0..4 => return Source::Stream(self.stream()),
            4..7 if !self.has_causes => self.chain(),
            _ => self.nested(1),
        };
        Source::Pattern { pattern, suppress_overlapping: false, discard_partials: false }
    }

    fn select_from(&mut self, source: impl FnOnce(&mut Self) -> Source) -> Statement {
        let source = source(self);
        self.select(source)
    }

    fn select_from_pattern(&mut self, pattern: Pattern) -> Statement {
        let (suppress_overlapping, discard_partials) = (self.percent(6), self.percent(8));
        self.select(Source::Pattern { pattern, suppress_overlapping, discard_partials })
    }

    fn select(&mut self, source: Source) -> Statement {
        let tags = tags(&source);
        let test = (!tags.is_empty() && self.percent(12)).then(|| self.test_of_tags(&tags));
        let test = test.or_else(|| self.relation(tags.iter().rfind(|(_, is_list)| !is_list)?.0, &tags));
        let selects_all = matches!(source, Source::Recognize(_)) || self.percent(15);
        let action = if selects_all { Action::SelectAll } else { Action::Select(self.columns(&tags)) };
        Statement { source, test, action }
    }

    fn set(&mut self) -> Statement {
        let source = self.source();
        let first = self.below(VARIABLES.len());
        let assignments = (0..self.between(1, 3)).map(|offset| {
            let variable = (first + offset) % VARIABLES.len();
            let value = self.earlier(VARIABLES[variable], &tags(&source));
            let adds = VARIABLES[variable] == Field::V && self.percent(40);
            (variable, if adds { value.with(Operator::Add, Expr::Variable(0)) } else { value })
        });
        Statement { action: Action::Set(assignments.collect()), source, test: None }
    }
}
