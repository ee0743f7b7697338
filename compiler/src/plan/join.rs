//! The order in which a row is joined to the other sources, and which tests each step makes.

use std::collections::BTreeSet;

use crate::diagnostic::Diagnostic;
use crate::query::Query;
use crate::term::{Kind, Term, Terms};

pub struct Step {
    pub view: u32,
    pub tests: Vec<Term>,
    /// As the kernel's.
    pub optional: Option<u32>,
}

pub struct JoinPlan {
    /// For each source that gives rows.
    pub steps: Vec<Option<Vec<Step>>>,
    /// They are made on whole tuples.
    pub last_tests: Vec<Term>,
}

/// In an outer join, each source after the first hangs from the earlier one that its `on` names.
#[derive(Clone, Copy)]
struct Edge {
    parent: u32,
    /// Whether the parent's side, and the child's, give rows that have no partner.
    preserves: [bool; 2],
}

impl Query {
    pub fn is_outer(&self) -> bool {
        self.views.iter().any(|view| view.preserves != [false; 2])
    }

    pub fn plan_joins(&self, terms: &mut Terms) -> Result<JoinPlan, Diagnostic> {
        let drives = |&view: &u32| self.trigger.map_or(self.views[view as usize].drives(), |trigger| trigger == view);
        let drivers = (0..self.sources as u32).map(|view| Some(view).filter(drives));
        if self.is_outer() {
            let edges = self.edges(terms)?;
            let steps = drivers.map(|driver| driver.map(|driver| self.outer_steps(&edges, driver, driver))).collect();
            return Ok(JoinPlan { steps, last_tests: self.select.tests.clone() });
        }
        let needs_tuple = |&test: &Term| {
            self.sources == 1 || terms.contains(test, |kind| matches!(kind, Kind::Lookup { reads_row: true, .. }))
        };
        let all = self.views.iter().flat_map(|view| &view.on).chain(&self.select.tests).copied();
        let (last_tests, tests): (Vec<_>, Vec<_>) = all.partition(needs_tuple);
        let steps = drivers.map(|driver| driver.map(|driver| self.inner_steps(terms, driver, &tests))).collect();
        Ok(JoinPlan { steps, last_tests })
    }

    /// Each step takes the source that an index narrows most.
    fn inner_steps(&self, terms: &mut Terms, driver: u32, tests: &[Term]) -> Vec<Step> {
        let mut waiting: Vec<_> = tests.iter().map(|&test| (test, self.views_read(terms, test))).collect();
        let (mut joined, mut steps) = (BTreeSet::from([driver]), Vec::new());
        loop {
            let step = |view: u32| {
                let is_ready = |read: &BTreeSet<u32>| read.iter().all(|it| *it == view || joined.contains(it));
                let tests = waiting.iter().filter(|(_, read)| is_ready(read)).map(|(test, _)| *test).collect();
                Step { view, tests, optional: None }
            };
            let narrowing = |step: &Step| {
                let plan = self.plan_search(terms, step.view, &step.tests);
                let keys = plan.keys.iter().filter(|key| terms.reads(key.sought).tags).count();
                (keys, plan.range.is_some(), step.tests.len())
            };
            let others = (0..self.sources as u32).rev().filter(|view| !joined.contains(view));
            let Some(best) = others.map(step).max_by_key(narrowing) else { return steps };
            waiting.retain(|(test, _)| !best.tests.contains(test));
            joined.insert(best.view);
            steps.push(best);
        }
    }

    fn edges(&self, terms: &Terms) -> Result<Vec<Edge>, Diagnostic> {
        let mut edges = vec![Edge { parent: 0, preserves: [false; 2] }];
        for (own, view) in (0..).zip(&self.views[..self.sources]).skip(1) {
            let read = view.on.iter().flat_map(|&test| self.views_read(terms, test));
            let parent = match Vec::from_iter(read.filter(|&it| it != own).collect::<BTreeSet<_>>())[..] {
                [] if own == 1 => 0,
                [parent] if parent < own => parent,
                _ => {
                    let error =
                        Diagnostic::error("in an outer join, `on` relates its source to one earlier source", view.span);
                    return Err(error.help("move the other tests to `where`"));
                }
            };
            if !view.preserves[0] {
                // This join drops the rows in which its parent is missing, so the earlier joins needn't make them.
                let path: Vec<u32> =
                    std::iter::successors(Some(parent), |&it| (it > 0).then(|| edges[it as usize].parent)).collect();
                (0..)
                    .zip(&mut edges)
                    .for_each(|(child, edge)| edge.preserves[usize::from(!path.contains(&child))] = false);
            }
            edges.push(Edge { parent, preserves: view.preserves });
        }
        Ok(edges)
    }

    /// The steps to all that lies beyond a source, seen from its neighbour.
    fn outer_steps(&self, edges: &[Edge], view: u32, from: u32) -> Vec<Step> {
        let children = (1..edges.len() as u32).filter(|&child| edges[child as usize].parent == view);
        let parent = (view > 0).then(|| (edges[view as usize].parent, view));
        let mut steps = Vec::new();
        for (next, edge) in children.map(|child| (child, child)).chain(parent).filter(|&(next, _)| next != from) {
            let beyond = self.outer_steps(edges, next, view);
            let optional = edges[edge as usize].preserves[usize::from(edge == view)].then_some(beyond.len() as u32);
            steps.push(Step { view: next, tests: self.views[edge as usize].on.clone(), optional });
            steps.extend(beyond);
        }
        steps
    }
}
