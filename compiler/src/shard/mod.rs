//! Proves which statements can be shared out between engines, and by which key.
//!
//! Statements that affect one another form a group. A group splits by a key if no event can affect, or be matched with,
//! an event of another key, and if the order of rows across keys can be told from their `Turn`s.

mod keys;
mod patterns;
mod queries;

use std::collections::HashMap;

use followby_kernel::tables::{Effect, Group, KeyField, Split, Tables};
use keys::{Keys, Types};
use petgraph::unionfind::UnionFind;

use crate::rule::{Column, Rule, Source};
use crate::term::{Kind, TagId, Term, Terms};

/// So many ways to key a group are kept while its statements are gone through.
const CHOICES_MAX: usize = 16;

/// Why a statement must see every event. It follows the statement's name.
type Refusal = &'static str;

/// What one statement asks of a split.
#[derive(Default)]
struct Need {
    /// Any one of these will do.
    choices: Vec<Keys>,
    /// The tags that hold, in every row, an event of the row's own key.
    anchors: Vec<TagId>,
    timer_rows: TimerRows,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum TimerRows {
    #[default]
    Never,
    /// Each comes the same time after the event that began its match.
    AfterOnePeriod,
    Any,
}

struct Prover<'a> {
    /// The rules of each statement.
    statements: Vec<&'a [Rule]>,
    terms: &'a Terms,
    tables: &'a Tables,
    types: Types<'a>,
    /// The number of each statement's last rule.
    main_rules: Vec<usize>,
}

/// A group, and the ways in which it can be keyed.
type Proof = Result<(Vec<Keys>, bool), String>;

pub fn groups(rules: &[Rule], terms: &Terms, tables: &Tables) -> Vec<Group> {
    let statements = rules.split_inclusive(|rule| !rule.is_feeder).collect();
    let main_rules = tables.parts().map(|(_, ids)| ids.end as usize - 1).collect();
    let prover = Prover { statements, terms, tables, types: Types::new(tables), main_rules };
    if let Some(reason) = prover.reason_for_one_group() {
        let statements: Vec<u32> = (0..tables.statements.len() as u32).collect();
        let split = Split::Whole { reason: reason.to_owned() };
        return Vec::from_iter((!statements.is_empty()).then_some(Group { statements, split }));
    }
    let proofs: Vec<(Proof, Vec<u32>)> =
        prover.linked().into_iter().map(|group| (prover.prove(&group), group)).collect();
    // Groups with the same key share an engine, so each takes the key that most others could.
    let mut votes: HashMap<KeyField, usize> = HashMap::new();
    for (choices, _) in proofs.iter().filter_map(|(proof, _)| proof.as_ref().ok()) {
        choices.iter().flat_map(Keys::fields).for_each(|key| *votes.entry(key).or_default() += 1);
    }
    let worth = |keys: &Keys| (prover.types.spread(keys), keys.fields().map(|key| votes[&key]).min());
    let group = |(proof, statements): &(Proof, Vec<u32>)| {
        let split = match proof {
            Ok((choices, numbers_each_event)) => {
                let keys = choices.iter().rev().max_by_key(|keys| worth(keys)).into_iter().flat_map(Keys::fields);
                Split::Keyed { keys: keys.collect(), numbers_each_event: *numbers_each_event }
            }
            Err(reason) => Split::Whole { reason: reason.clone() },
        };
        Group { statements: statements.clone(), split }
    };
    proofs.iter().map(group).collect()
}

impl Prover<'_> {
    fn main(&self, statement: u32) -> &Rule {
        self.statements[statement as usize].last().expect("a statement has a rule")
    }

    fn reason_for_one_group(&self) -> Option<&'static str> {
        if self.tables.causes.is_some() {
            return Some("the rules follow causes, which may lead from any event to any other");
        }
        let prints = |&rule: &u32| self.tables.rules[rule as usize].output.prints;
        self.types.windows.iter().any(prints).then_some("a named window gives rows in the midst of other statements'")
    }

    /// The type that a statement inserts into, if some statement reads it.
    fn fed_type(&self, statement: u32) -> Option<u32> {
        let Effect::Insert { event_type } = self.main(statement).effect else { return None };
        self.types.is_read(event_type).then_some(event_type)
    }

    /// Whether the statement can bring rows after those of a step's own statements. Only one engine's tails can be
    /// merged, so all such statements are of one group.
    fn has_tail(&self, statement: u32) -> bool {
        let main = self.main(statement);
        let is_window = |rule: u32| self.types.windows.contains(&rule);
        let through_query = matches!(&main.source, Source::Query(query) if !query.merge.is_empty()
            || query.views.iter().any(|view| matches!(view.rows, crate::query::Rows::Shared { rule, .. } if is_window(rule))));
        through_query || main.cap.is_some() || self.fed_type(statement).is_some()
    }

    /// The groups, in the order of their first statements.
    fn linked(&self) -> Vec<Vec<u32>> {
        let count = self.statements.len() as u32;
        let mut links = UnionFind::<u32>::new(count as usize);
        let mut writers: HashMap<u32, u32> = HashMap::new();
        for (statement, table) in (0..).zip(&self.tables.statements) {
            for &name in &table.writes {
                links.union(*writers.entry(name).or_insert(statement), statement);
            }
        }
        let mut first_tail = None;
        for (statement, table) in (0..).zip(&self.tables.statements) {
            for &writer in table.reads.iter().filter_map(|name| writers.get(name)) {
                links.union(writer, statement);
            }
            // An inserted event also reaches those who name only a type that it inherits from.
            let mut reads_inserted = false;
            let sources = self.statements[statement as usize].iter().map(|rule| &rule.source);
            sources.for_each(|it| {
                patterns::filters(it, &mut |filter| reads_inserted |= self.types.is_fed(filter.event_type))
            });
            if reads_inserted || self.has_tail(statement) {
                links.union(*first_tail.get_or_insert(statement), statement);
            }
        }
        let (mut groups, mut places) = (Vec::<Vec<u32>>::new(), HashMap::new());
        for statement in 0..count {
            let place = *places.entry(links.find_mut(statement)).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(statement);
        }
        groups
    }

    fn prove(&self, group: &[u32]) -> Proof {
        let blame = |statement: u32, refusal: Refusal| match group {
            [_] => format!("it {refusal}"),
            _ => format!("`{}` {refusal}", self.main(statement).name),
        };
        let (mut choices, mut needs) = (vec![Keys::default()], Vec::new());
        for &statement in group {
            let need = self.need(statement).map_err(|refusal| blame(statement, refusal))?;
            let mut joined: Vec<Keys> = Vec::new();
            for keys in choices.iter().flat_map(|known| need.choices.iter().filter_map(|own| known.joined(own))) {
                if joined.len() < CHOICES_MAX && !joined.contains(&keys) {
                    joined.push(keys);
                }
            }
            if joined.is_empty() {
                return Err(blame(statement, "has no key in common with the statements that it is linked to"));
            }
            choices = joined;
            needs.push(need);
        }
        let mut loser = group[0];
        choices.retain_mut(|keys| self.carry_keys(group, &needs, keys).map_err(|statement| loser = statement).is_ok());
        if choices.is_empty() {
            return Err(blame(loser, "inserts events that may have another key than the events that they come from"));
        }
        Ok((choices, needs.iter().any(|need| need.timer_rows == TimerRows::Any)))
    }

    fn need(&self, statement: u32) -> Result<Need, Refusal> {
        let main = self.main(statement);
        match main.effect {
            _ if main.cap.is_some() => return Err("has a cap, which counts all keys together"),
            Effect::Assign { .. } => return Err("sets a variable"),
            Effect::Feed { .. } => return Err("writes to a table"),
            Effect::None | Effect::Insert { .. } => {}
        }
        let need = match &main.source {
            Source::Stream(_) => Need { choices: vec![Keys::default()], ..Need::default() },
            Source::Pattern { pattern, .. } => self.pattern(main, pattern)?,
            Source::Recognize(recognize) => self.recognize(recognize)?,
            Source::Query(query) => self.query(statement, query)?,
        };
        if need.timer_rows != TimerRows::Never && self.fed_type(statement).is_some() {
            return Err("inserts events when timers fire, and their order spans all keys");
        }
        Ok(need)
    }

    /// An inserted event stays in its engine, so its key must be a copy of the key of what it was made from. Gives the
    /// statement that can't show this.
    fn carry_keys(&self, group: &[u32], needs: &[Need], keys: &mut Keys) -> Result<(), u32> {
        loop {
            let known = keys.len();
            for (&statement, need) in group.iter().zip(needs).rev() {
                let Some(field) = self.fed_type(statement).and_then(|fed| keys.field_of(fed)) else { continue };
                let main = self.main(statement);
                let cell = main.columns.iter().flat_map(|(_, column)| Column::cells(column)).nth(field as usize);
                let source = cell.and_then(|cell| match (&main.source, self.terms.kind(cell)) {
                    (Source::Stream(filter), &Kind::Field(field)) => {
                        Some(KeyField { event_type: filter.event_type, field })
                    }
                    _ => {
                        self.tagged_field(main, cell).filter(|(tag, _)| need.anchors.contains(tag)).map(|(_, key)| key)
                    }
                });
                source.filter(|&key| keys.add(&self.types, key)).ok_or(statement)?;
            }
            if keys.len() == known {
                return Ok(());
            }
        }
    }

    fn field(&self, term: Term) -> Option<u32> {
        if let Kind::Field(field) = *self.terms.kind(term) { Some(field) } else { None }
    }

    /// The tag and the field, if the term is just a field of a tag's event.
    fn tagged_field(&self, rule: &Rule, term: Term) -> Option<(TagId, KeyField)> {
        let Kind::Tagged { tag, value } = *self.terms.kind(term) else { return None };
        Some((tag, KeyField { event_type: rule.tags.get(tag as usize)?.event_type, field: self.field(value)? }))
    }
}
