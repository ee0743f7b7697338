//! Runs a case on the real engine, through its public API alone.

use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;

use followby_kernel::{
    self as kernel, Batch, Engine, EventType, EventView, Id, Isa, Memory, Program, Row, RunError, SetupError, Sink,
};
use followby_shards::{Block, Merged, ShardsBuilder, merge};

use crate::reference::Answer;
use crate::value::{Event, Field, Input, TYPE_NAMES, Value, row_text};

const MEMORY_MAX: usize = 1 << 28;
/// Longer than any causal case, and quicker to set up than the default.
pub const HORIZON: usize = 1 << 11;

/// One way to run a program. None may change the rows.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    isa: Isa,
    /// The most records in one `push_batch`, or none to `push` them singly.
    batch: Option<usize>,
    /// As in a gateway, the program is loaded from its image, runs in fixed memory, and is often restored.
    is_deployed: bool,
    /// With more than one, so many workers share the program out. They take turns, so that no thread need start.
    workers: usize,
}

pub fn setups() -> Vec<Setup> {
    // The vector sets run the same native code, which takes a while to write, so they share the batch sizes out.
    let of_scalar = [None, Some(3), Some(64), Some(71), Some(usize::MAX)].map(|batch| (Isa::Scalar, batch));
    let of_vectors =
        [(Isa::Avx2, None), (Isa::Avx2, Some(71)), (Isa::Avx512, Some(64)), (Isa::best(), Some(usize::MAX))];
    let available = of_scalar.into_iter().chain(of_vectors).filter(|(isa, _)| isa.is_available());
    let mut setups: Vec<Setup> =
        available.map(|(isa, batch)| Setup { isa, batch, is_deployed: false, workers: 1 }).collect();
    setups.push(Setup { isa: Isa::best(), batch: Some(1), is_deployed: true, workers: 1 });
    setups.push(Setup { isa: Isa::best(), batch: Some(97), is_deployed: false, workers: 3 });
    setups
}

pub fn run(program: &Program, inputs: &[Input], mut setup: Setup) -> Result<Answer, String> {
    // Causes come with single events, and never shard.
    if program.tracks_causes() {
        setup = Setup { batch: None, workers: 1, ..setup };
    }
    if setup.workers > 1 {
        return feed_workers(program, inputs, setup);
    }
    if !setup.is_deployed {
        return feed(program, inputs, setup, Memory::UpTo(MEMORY_MAX)).map_err(|error| error.describe(program));
    }
    let program = Program::from_image(&program.to_image()).expect("a fresh image loads");
    // A budget that is too small must end in an error, never in wrong rows.
    let mut budget = if program.tracks_causes() { 4 << 20 } else { 256 << 10 };
    loop {
        match feed(&program, inputs, setup, Memory::Fixed(budget)) {
            Err(error) if error.is_limit() && budget < MEMORY_MAX => budget *= 4,
            answer => return answer.map_err(|error| error.describe(&program)),
        }
    }
}

fn feed(program: &Program, inputs: &[Input], setup: Setup, memory: Memory) -> Result<Answer, RunError> {
    let mut engine =
        Engine::builder(program).isa(setup.isa).memory(memory).horizon(HORIZON).build().expect("the setup is valid");
    let mut rows = Vec::new();
    let mut sink = |row: Row<'_>| rows.push(text(row));
    for run in runs(inputs, setup.batch.unwrap_or(1)) {
        call(&mut engine, run, setup.batch.is_some(), &mut sink)?;
        if setup.is_deployed && engine.events().is_multiple_of(5) {
            let builder = Engine::builder(program).isa(setup.isa).memory(memory).horizon(HORIZON);
            match builder.restore(&engine.snapshot()) {
                Ok((restored, _)) => engine = restored,
                Err(error) => assert!(matches!(error, SetupError::Memory { .. }), "{error}"),
            }
        }
    }
    Ok(Answer { rows, late_events: engine.counters().late_events })
}

/// Cuts the inputs into what one call can take: a move of the clock, or events of one type.
pub fn runs(inputs: &[Input], len_max: usize) -> impl Iterator<Item = &[Input]> {
    let same_type = |a: &Input, b: &Input| matches!((a, b), (Input::Event(_, a), Input::Event(_, b)) if a.ty == b.ty);
    inputs.chunk_by(same_type).flat_map(move |run| run.chunks(len_max))
}

/// Unless it is a batch, the run has one input.
pub fn call(engine: &mut Engine, run: &[Input], is_batch: bool, sink: &mut impl Sink) -> Result<(), RunError> {
    let Input::Event(_, event) = &run[0] else { return engine.advance(run[0].time(), sink).map(drop) };
    let (ty, batch) = records(engine.program(), run);
    if is_batch {
        return engine.push_batch(ty, &batch, sink).map(drop);
    }
    let id = event.fields[Field::Id as usize].whole().map(Id::Number);
    engine.push_caused(ty, &batch, id, event.causes().into_iter().map(Id::Number), sink).map(drop)
}

pub fn records(program: &Program, events: &[Input]) -> (EventType, Batch) {
    let Input::Event(_, first) = &events[0] else { unreachable!("a batch holds only events") };
    let ty = program.event_type(TYPE_NAMES[first.ty]).expect("the type is declared");
    let mut batch = Batch::new(program.schema(ty));
    events.iter().for_each(|input| write(input, &mut batch));
    (ty, batch)
}

fn feed_workers(program: &Program, inputs: &[Input], setup: Setup) -> Result<Answer, String> {
    let builder = ShardsBuilder::new(program, setup.workers.try_into().unwrap());
    let plan = builder.plan().unwrap();
    let mut workers = builder.workers(&plan, Arc::new(|row, out| out.push(text(row)))).unwrap();
    let (mut block, mut rows, mut late_events) = (Block::new(&plan), Vec::new(), 0);
    for inputs in inputs.chunks(setup.batch.unwrap_or(1)) {
        block.restart(block.clock());
        for input in inputs {
            match input {
                Input::Clock(time) => block.add_clock(&plan, *time),
                Input::Event(..) => {
                    let (ty, batch) = records(program, std::slice::from_ref(input));
                    block.add_records(&plan, ty.index(), batch.records());
                }
            }
        }
        late_events += block.late_events();
        let mut all = Vec::new();
        for worker in &mut workers {
            let mut own = Vec::new();
            worker.run(&block, &mut own);
            all.append(&mut own);
        }
        let mut fault = None;
        _ = merge(&mut all, |merged| {
            match merged {
                Merged::Rows(own) => rows.extend_from_slice(own),
                Merged::Fault(error) => fault = Some(error.describe(program)),
            }
            ControlFlow::Continue(())
        });
        fault.map_or(Ok(()), Err)?;
    }
    Ok(Answer { rows, late_events })
}

pub fn text(row: Row<'_>) -> String {
    let columns = row.info().columns.iter().map(|column| &column.name).zip(row.values().map(owned));
    row_text(&row.info().name, row.time(), columns) + if row.is_removed() { " removed" } else { "" }
}

fn write(input: &Input, batch: &mut Batch) {
    let Input::Event(time, event) = input else { unreachable!("a batch holds only events") };
    let mut record = batch.add(*time);
    for (field, value) in event.fields.iter().enumerate() {
        match value {
            Value::Null => {}
            Value::Bool(value) => record.set_bool(field, *value),
            Value::Int(value) => record.set_int(field, *value),
            Value::Long(value) => record.set_long(field, *value),
            Value::Double(value) => record.set_double(field, *value),
            Value::Text(value) => record.set_text(field, value).expect("the text is within the limit"),
            Value::Event(_) | Value::List(_) => unreachable!("fields are plain"),
        }
    }
}

fn owned(value: kernel::Value<'_>) -> Value {
    match value {
        kernel::Value::Null => Value::Null,
        kernel::Value::Bool(value) => Value::Bool(value),
        kernel::Value::Int(value) => Value::Int(value),
        kernel::Value::Long(value) => Value::Long(value),
        kernel::Value::Double(value) => Value::Double(value),
        kernel::Value::Text(value) => Value::Text((*value).into()),
        kernel::Value::Event(event) => Value::Event(owned_event(event)),
        kernel::Value::List(list) => Value::List(list.iter().map(owned_event).collect()),
        _ => panic!("no generated rule gives this kind of value"),
    }
}

fn owned_event(event: EventView<'_>) -> Rc<Event> {
    let schema = event.schema();
    let ty = TYPE_NAMES.iter().position(|name| *name == schema.name).expect("the type is declared");
    Rc::new(Event { ty, fields: (0..schema.fields.len()).map(|field| owned(event.get(field))).collect() })
}
