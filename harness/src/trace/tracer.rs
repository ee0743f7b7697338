//! Takes what the kernel tells of a traced program, and hands it to the graph, the tallies and the witness.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use followby_formats::write_json;
use followby_kernel::observer::{Arrival, Examined, Subject, TracedEvent, Verdict};
use followby_kernel::tables::{Body, Effect, Input, OTHER_TYPE};
use followby_kernel::{Id, Observer, Program, Row, Sink, Value};

use super::graph::{Graph, Members, Node};
use super::outline::{Cause, Tree};
use super::provenance::{Origins, OwnedId};
use super::story::{Shown, Story};
use super::tally::{Scene, Tally};
use super::{Answer, Event, EventRef, Funnel, Question, Witness};
use crate::replay::{EngineOptions, Output, Progress};

pub struct State<'a> {
    program: &'a Program,
    question: &'a Question,
    witness: Option<&'a mut dyn Witness>,
    scene: Scene<'a>,
    origins: Option<Origins>,
    gives_provenance: bool,
    /// The rows that have lost some of their provenance.
    forgetful_rows: u64,
    /// For each rule of the tables, if its statement is asked about.
    tallies: Vec<Option<Tally<'a>>>,
    /// The rule that is reading a test's values.
    reader: u32,
    tickets: usize,
    /// For each statement: its rows in focus, and how many of them have stories.
    rows: Vec<(u64, usize)>,
    type_names: Vec<Rc<str>>,
    answer: Answer,
    causes: Vec<u64>,
    json: Vec<u8>,
}

fn json(value: &Value<'_>) -> String {
    let mut out = Vec::new();
    write_json(&mut out, value);
    String::from_utf8_lossy(&out).into_owned()
}

/// Each that isn't null, as `name=value`.
fn brief<'v>(values: impl Iterator<Item = (&'v str, Value<'v>)>) -> String {
    let mut out = Vec::new();
    for (name, value) in values.filter(|(_, value)| !matches!(value, Value::Null)) {
        out.extend((!out.is_empty()).then_some(b' '));
        out.extend([name.as_bytes(), b"="].into_iter().flatten());
        write_json(&mut out, &value);
    }
    String::from_utf8_lossy(&out).into_owned()
}

impl<'a> State<'a> {
    pub fn new(
        program: &'a Program,
        options: &EngineOptions,
        witness: Option<&'a mut dyn Witness>,
        question: &'a Question,
    ) -> Self {
        let tables = program.tables();
        let outlines = tables.causes.as_ref().map_or(&[][..], |causes| &causes.outlines);
        let mut tallies = Vec::new();
        for (statement, (_, ids)) in tables.parts().enumerate() {
            let sources =
                if let Body::Query(query) = &tables.rules[ids.end as usize - 1].body { query.sources } else { 0 };
            for id in ids.clone() {
                let rule = &tables.rules[id as usize];
                let is_source =
                    matches!(rule.output.effect, Effect::Feed { input: Input::Row { view, .. }, .. } if view < sources);
                let is_asked = question.rules.get(statement) == Some(&true) && (is_source || id + 1 == ids.end);
                let tree =
                    outlines.get(id as usize).filter(|_| is_asked).map(|outline| Tree::new(program, rule, outline));
                tallies.push(tree.map(|tree| Tally::new(tree, statement, question.examples)));
            }
        }
        // As the kernel's, with room for what rules make.
        let window = options.horizon.saturating_mul(2).max(1 << 10);
        Self {
            program,
            question,
            witness,
            scene: Scene { graph: Graph::new(window), focus: &question.focus, latest: 0, time: i64::MIN },
            origins: (options.provenance || question.examples > 0).then(|| Origins::new(window)),
            gives_provenance: options.provenance,
            forgetful_rows: 0,
            tallies,
            reader: 0,
            tickets: 0,
            rows: vec![(0, 0); program.rules().len()],
            type_names: tables.types.iter().map(|table| table.schema.name.as_str().into()).collect(),
            answer: Answer::default(),
            causes: Vec::new(),
            json: Vec::new(),
        }
    }

    fn tally<T: Default>(&mut self, rule: u32, act: impl FnOnce(&mut Tally<'a>, &Scene<'a>) -> T) -> T {
        let tally = self.tallies.get_mut(rule as usize).and_then(Option::as_mut);
        tally.map(|tally| act(tally, &self.scene)).unwrap_or_default()
    }

    fn event(&mut self, traced: TracedEvent<'_>) {
        let TracedEvent { serial, event_type, time, arrival, fields } = traced;
        let (id, made_by, members) = match arrival {
            Arrival::Input { id, position } => {
                self.origins.iter_mut().for_each(|origins| origins.add_input(serial, id, position, &self.causes));
                (Some(id.unwrap_or(Id::Number(position as i64))), None, 0)
            }
            Arrival::Inserted { statement, members } => {
                self.origins.iter_mut().for_each(|origins| origins.add_made(&self.causes));
                self.causes.pop_if(|last| *last == members);
                (None, Some(statement), members)
            }
        };
        self.causes.sort_unstable();
        self.causes.dedup();
        let is_other = &*self.type_names[event_type] == OTHER_TYPE;
        let own_name = is_other
            .then(|| fields.get(0))
            .and_then(|name| if let Value::Text(name) = name { Some(name) } else { None });
        let type_name = own_name.map_or_else(|| self.type_names[event_type].clone(), |name| (*name).into());
        if let Some(witness) = &mut self.witness {
            self.json.clear();
            if is_other {
                self.json.extend(b"{}")
            } else {
                write_json(&mut self.json, &Value::Event(fields))
            }
            let (fields, graph) = (&*String::from_utf8_lossy(&self.json), &self.scene.graph);
            let causes: Vec<EventRef> = self.causes.iter().copied().map(EventRef).collect();
            let event = Event { at: EventRef(serial), id, type_name: &type_name, time, fields, made_by };
            witness.event(event, &causes, Members { graph, serial: members });
        }
        let shown = (self.question.examples > 0).then(|| {
            let (fields, causes) = (brief(fields.iter().filter(|_| !is_other)), self.causes[..].into());
            Rc::new(Shown {
                serial,
                id: id.map(OwnedId::from),
                type_name,
                time,
                fields: fields.into(),
                made_by,
                causes,
            })
        });
        let marks = self.scene.focus.marks(id, fields) | self.scene.graph.marks(&[members]);
        self.scene.graph.add(serial, if id.is_some() { Node::Input } else { Node::Inserted(members) }, marks, shown);
        (self.scene.latest, self.scene.time) = (serial, time);
        self.answer.focused_events += u64::from(id.is_some() && self.scene.takes_latest());
        if let Some(rule) = made_by.filter(|&rule| !self.program.rules()[rule].outputs) {
            self.note_row((rule, time, false), members, || brief(fields.iter()));
        }
    }

    fn note_row(&mut self, row @ (rule, time, _): (usize, i64, bool), members: u64, columns: impl FnOnce() -> String) {
        if self.question.rules.get(rule) != Some(&true)
            || !self.scene.focus.takes(self.scene.graph.marks(&[members]), time, time)
        {
            return;
        }
        let (rows, told) = &mut self.rows[rule];
        *rows += 1;
        if let Some(origins) = self.origins.as_ref().filter(|_| *told < self.question.examples) {
            *told += 1;
            self.answer.stories.push(Story::new(&self.scene.graph, origins, row, columns(), members));
        }
    }

    pub fn finish(mut self) -> Answer {
        let mut funnels: Vec<Funnel> = Vec::new();
        for tally in self.tallies.into_iter().flatten() {
            let (is_query, is_recognizer) =
                (matches!(tally.tree.rule.body, Body::Query(_)), matches!(tally.tree.rule.body, Body::Recognize(_)));
            let mut funnel = tally.finish(&self.scene);
            funnel.rows = if self.scene.focus.is_narrow() { self.rows[funnel.rule].0 } else { funnel.rows };
            if is_recognizer {
                funnel.matches = funnel.rows + funnel.drops.iter().map(|drop| drop.count).sum::<u64>();
                funnel.recognized = Some(funnel.matches);
            }
            let sources = funnels.iter_mut().rev().take_while(|source| source.rule == funnel.rule);
            sources.for_each(|source| source.rows = funnel.rows);
            match funnels.last_mut().filter(|source| is_query && source.rule == funnel.rule) {
                Some(source) => {
                    source.drops.append(&mut funnel.drops);
                    source.misses.splice(..0, funnel.misses);
                    source.misses.truncate(self.question.examples);
                }
                None => funnels.push(funnel),
            }
        }
        self.answer.stories.sort_by_key(|story| story.rule);
        Answer { funnels, ..self.answer }
    }
}

pub struct Tracer<'s, 'a>(pub &'s RefCell<State<'a>>);

impl Observer for Tracer<'_, '_> {
    fn passed(&mut self, rule: u32, site: u32) {
        self.0.borrow_mut().tally(rule, |tally, _| tally.cause = Cause::Site(site));
    }

    fn matched(&mut self, rule: u32) {
        self.0.borrow_mut().tally(rule, |tally, _| tally.funnel.rows += 1);
    }

    fn reported(&mut self, rule: u32, node: u32, frame: u32, time: i64) {
        self.0.borrow_mut().tally(rule, |tally, scene| tally.matched(scene, node, frame, time));
    }

    fn stopped(&mut self, rule: u32, frame: u32, time: i64) {
        self.0.borrow_mut().tally(rule, |tally, scene| tally.stopped(scene, frame, time));
    }

    fn ending(&mut self, rule: u32, is_discard: bool) {
        let cause = if is_discard { Cause::Discard } else { Cause::Outside };
        self.0.borrow_mut().tally(rule, |tally, _| tally.cause = cause);
    }

    fn bundled(&mut self, serial: u64, parts: &mut dyn Iterator<Item = u64>) {
        let (state, parts) = (&mut *self.0.borrow_mut(), parts.collect::<Box<[u64]>>());
        state.origins.iter_mut().for_each(|origins| origins.add_made(&parts));
        let marks = state.scene.graph.marks(&parts);
        state.scene.graph.add(serial, Node::Bundle(parts), marks, None);
    }

    fn event(&mut self, event: TracedEvent<'_>, causes: &mut dyn Iterator<Item = u64>) {
        let state = &mut *self.0.borrow_mut();
        state.causes.clear();
        state.causes.extend(causes);
        state.event(event);
    }

    fn began(&mut self, rule: u32, node: u32, frame: u32, time: i64, members: Vec<u64>) -> Option<usize> {
        let state = &mut *self.0.borrow_mut();
        state.tickets += 1;
        let ticket = state.tickets;
        state.tally(rule, |tally, scene| tally.began(scene, [node, frame], time, members, ticket)).then_some(ticket)
    }

    fn dropped(&mut self, rule: u32, node: u32, time: i64, members: Vec<u64>) {
        self.0.borrow_mut().tally(rule, |tally, scene| tally.dropped(scene, node, time, &members));
    }

    fn keeps(&mut self, rule: u32, ticket: usize) -> bool {
        self.0.borrow_mut().tally(rule, |tally, _| tally.keeps(ticket))
    }

    fn examines(&mut self, rule: u32) -> bool {
        self.0.borrow_mut().tally(rule, |_, scene| scene.takes_latest())
    }

    fn examined(&mut self, rule: u32, subject: Subject<'_>, failures: &[Verdict]) -> Examined {
        let state = &mut *self.0.borrow_mut();
        state.reader = rule;
        let wants_readings = state.tally(rule, |tally, scene| match subject {
            Subject::Start => tally.tried(scene, 0, &[], failures),
            Subject::Variable { variable, members } => tally.tried(scene, 1 + variable as usize, members, failures),
            Subject::Watch { ticket } => tally.watch_examined(scene, ticket, failures),
            Subject::Row { clause, time, members } => tally.row_examined(scene, (clause, time, members), failures),
        });
        if wants_readings { Examined::WantsReadings } else { Examined::Done }
    }

    fn reading(&mut self, value: Value<'_>) {
        let state = &mut *self.0.borrow_mut();
        state.tally(state.reader, |tally, _| tally.read(json(&value)));
    }
}

/// Shows each row to the tracer, and then to the caller's output.
pub struct TracedOutput<'s, 'a> {
    pub state: &'s RefCell<State<'a>>,
    pub output: &'s mut dyn Output,
}

impl Sink for TracedOutput<'_, '_> {
    fn row(&mut self, row: Row<'_>) {
        let (state, members) = (&mut *self.state.borrow_mut(), row.members().unwrap_or(0));
        let columns = || brief(row.info().columns.iter().map(|column| column.name.as_str()).zip(row.values()));
        state.note_row((row.rule(), row.time(), row.is_removed()), members, columns);
        if let Some(witness) = &mut state.witness {
            witness.row(&row, Members { graph: &state.scene.graph, serial: members });
        }
        let Some(origins) = state.origins.as_ref().filter(|_| state.gives_provenance) else {
            return self.output.row(row);
        };
        let provenance = origins.provenance(&state.scene.graph, members);
        state.forgetful_rows +=
            u64::from([&provenance.events, &provenance.roots].iter().any(|ids| ids.contains(&OwnedId::Forgotten)));
        self.output.traced_row(row, &provenance);
    }
}

impl Output for TracedOutput<'_, '_> {
    fn warning(&mut self, text: &str) {
        self.output.warning(text);
    }

    fn pause(&mut self, progress: Progress) -> io::Result<()> {
        self.output.pause(progress)
    }

    fn finish(&mut self) -> io::Result<()> {
        let finished = self.output.finish();
        if let rows @ 1.. = self.state.borrow().forgetful_rows {
            let rows = indicatif::HumanCount(rows);
            self.output
                .warning(&format!("in {rows} of the rows, null stands for events beyond the horizon; raise --horizon"));
        }
        finished
    }
}
