//! A query as the flow of its rows, and then the automata of its patterns.

use super::QueryView;
use crate::explain::diagram::{Diagram, Shape, Stroke};
use crate::explain::outline::list;

impl QueryView<'_> {
    /// Each pattern's has a caption. One that is too large to draw is `None`.
    pub fn diagrams(&self) -> Vec<(Option<String>, Option<Diagram>)> {
        let patterns = self.patterns().into_iter();
        let patterns = patterns.map(|(name, feeder)| (Some(format!("The pattern of {name}:")), Diagram::of(feeder)));
        [(None, self.flow())].into_iter().chain(patterns).collect()
    }

    fn flow(&self) -> Option<Diagram> {
        let (mut diagram, query) = (Diagram::default(), self.query);
        let add = |diagram: &mut Diagram, shape, lines, from: &[usize]| {
            let own = diagram.shape_of_lines(shape, lines)?;
            from.iter().try_for_each(|&from| diagram.arrow(from, own, Stroke::Move, Vec::new()))?;
            Some(own)
        };
        let mut views = Vec::new();
        for view in 0..query.views.len() {
            let title = if query.is_shared { self.store_name(view) } else { self.view_title(view) };
            let source = add(&mut diagram, Shape::Start, vec![title], &[])?;
            let is_kept = self.keeps_rows(view);
            views.push(if is_kept { add(&mut diagram, Shape::State, self.keeping(view), &[source])? } else { source });
        }
        if query.is_shared {
            return Some(diagram);
        }
        let (sources, subqueries) = views.split_at(query.sources);
        let (select, mut last) = (&query.select, sources.to_vec());
        let keys = (!select.group_by.is_empty()).then(|| format!("group by {}", self.quote_all(&select.group_by)));
        let aggregates = Some(list(select.aggregates.iter().map(|it| self.aggregate_name(it))));
        let tests = &self.plans.last_tests;
        let stages = [
            (query.sources > 1).then(|| vec!["join".to_owned()]),
            (!tests.is_empty()).then(|| vec![format!("where {}", self.quote_all(tests))]),
            Some(keys.into_iter().chain(aggregates.filter(|it| !it.is_empty())).collect()),
            select.having.map(|having| vec![format!("having {}", self.quote(having))]),
            select.rate.as_ref().map(|rate| vec![self.rate(rate)]),
        ];
        for lines in stages.into_iter().flatten().filter(|lines: &Vec<String>| !lines.is_empty()) {
            last = vec![add(&mut diagram, Shape::Operator, lines, &last)?];
        }
        let result = match &query.merge[..] {
            [] => format!("a result {}", self.results()),
            clauses => list(clauses.iter().flat_map(|clause| &clause.actions).map(|action| self.action(action))),
        };
        let each = self.partition_keys().into_iter().map(|key| format!("apart for each {key}"));
        let result = add(&mut diagram, Shape::Match, [result].into_iter().chain(each).collect(), &last)?;
        subqueries
            .iter()
            .try_for_each(|&from| diagram.arrow(from, result, Stroke::Move, vec!["looked up".to_owned()]))?;
        Some(diagram)
    }
}
