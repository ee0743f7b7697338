//! Who caused whom: every event that there has been, with all of its ancestors.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::syntax::Kinship;
use crate::value::{Event, Field};

#[derive(Debug)]
struct Entry {
    event: Rc<Event>,
    /// Only an inserted event has them.
    members: Option<Vec<usize>>,
    ancestors: BTreeSet<usize>,
}

#[derive(Debug, Default)]
pub struct History(Vec<Entry>);

fn whole(event: &Event, field: Field) -> Option<i64> {
    event.fields[field as usize].whole()
}

impl History {
    fn place(&self, event: &Rc<Event>) -> usize {
        self.0.iter().rposition(|entry| Rc::ptr_eq(&entry.event, event)).expect("the event has been added")
    }

    /// An inserted event has members.
    pub fn add(&mut self, event: &Rc<Event>, members: Option<&[Rc<Event>]>, kinship: Kinship) {
        let members: Option<Vec<usize>> = members.map(|members| members.iter().map(|it| self.place(it)).collect());
        let (is_of_a, key) = (event.ty == 0, whole(event, Field::K));
        let is_source = |other: &Event| match kinship {
            Kinship::Given => false,
            Kinship::Chained => other.ty <= 1,
            Kinship::Closed => other.ty == 0 && whole(other, Field::J).is_some_and(|j| j <= 1),
        };
        let declared =
            |entry: &Entry| is_of_a && key.is_some() && whole(&entry.event, Field::K) == key && is_source(&entry.event);
        let with_id = |id| self.0.iter().position(|it| it.members.is_none() && whole(&it.event, Field::Id) == Some(id));
        let takes_given = members.is_none() && !(is_of_a && kinship == Kinship::Closed);
        let given = event.causes().into_iter().filter(|_| takes_given).filter_map(with_id);
        let causes = given.chain(self.0.iter().rposition(declared)).chain(members.iter().flatten().copied());
        let ancestors = causes.flat_map(|cause| self.0[cause].ancestors.iter().copied().chain([cause])).collect();
        self.0.push(Entry { event: event.clone(), members, ancestors });
    }

    pub fn causes(&self, cause: &Rc<Event>, effect: &Rc<Event>) -> bool {
        self.0[self.place(effect)].ancestors.contains(&self.place(cause))
    }

    pub fn are_independent(&self, a: &Rc<Event>, b: &Rc<Event>) -> bool {
        !Rc::ptr_eq(a, b) && !self.causes(a, b) && !self.causes(b, a)
    }

    fn inputs(&self, place: usize) -> Vec<usize> {
        self.0[place].members.as_ref().map_or(vec![place], |all| all.iter().flat_map(|&it| self.inputs(it)).collect())
    }

    /// The ids of the input events that these were made from, and those of their roots.
    pub fn provenance(&self, members: &[Rc<Event>]) -> [Vec<i64>; 2] {
        let inputs: BTreeSet<usize> = members.iter().flat_map(|event| self.inputs(self.place(event))).collect();
        let history = inputs.iter().flat_map(|&input| self.0[input].ancestors.iter().copied().chain([input]));
        let roots = history.filter(|&it| self.0[it].ancestors.is_empty() && self.0[it].members.is_none()).collect();
        [&inputs, &roots].map(|places| places.iter().filter_map(|&it| whole(&self.0[it].event, Field::Id)).collect())
    }
}
