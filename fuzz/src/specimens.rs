//! Programs that between them have every kind of table and of state, each with events that move it.

use std::hint::black_box;
use std::sync::{LazyLock, OnceLock};

use fastrand::Rng;
use followby_kernel::{Batch, Engine, Id, Program, Row, RunError};

use crate::generate::{Generator, scenarios};
use crate::spread::{self, damage, native};
use crate::value::Input;
use crate::{engine, reference};

const COUNT: usize = 512;
/// Damage may make a period a nanosecond, or set a clock far back.
const DEADLINES_MAX: usize = 400;
const SEEDS: [&str; 8] = [
    include_str!("../seeds/compile/absence.epl"),
    include_str!("../seeds/compile/calendar.epl"),
    include_str!("../seeds/compile/expressions.epl"),
    include_str!("../seeds/compile/network.epl"),
    include_str!("../seeds/compile/recognize.epl"),
    include_str!("../seeds/compile/repeats.epl"),
    include_str!("../seeds/compile/sequence.epl"),
    include_str!("../seeds/compile/values.epl"),
];

pub struct Specimen {
    pub program: Program,
    pub calls: Vec<Call>,
}

pub enum Call {
    /// With the position of their type.
    Events(usize, Batch),
    Clock(i64),
}

/// Each is made when it is first picked.
pub struct Shelf<T>([OnceLock<T>; COUNT]);

impl<T> Shelf<T> {
    pub const fn new() -> Self {
        Self([const { OnceLock::new() }; COUNT])
    }

    pub fn pick(&self, choice: [u8; 2], make: impl FnOnce(Specimen) -> T) -> &T {
        let number = usize::from(u16::from_le_bytes(choice)) % COUNT;
        self.0[number].get_or_init(|| make(specimen(number)))
    }
}

fn specimen(number: usize) -> Specimen {
    static SPREAD: LazyLock<Vec<spread::Case>> = LazyLock::new(|| spread::cases(""));
    let (mut random, index) = (Rng::with_seed(number as u64), number / 4);
    let written = damage::BRISK.len() + SEEDS.len();
    match number % 4 {
        0 | 1 => {
            let case = &SPREAD[(2 * index + number % 4) % SPREAD.len()];
            in_pieces(case.program.clone(), "A", &case.events(0, 100))
        }
        2 if index < 2 * written => by_schema(
            match damage::BRISK.get(index % written) {
                Some(statements) => damage::program(statements),
                None => spread::compile(SEEDS[index % written - damage::BRISK.len()]),
            },
            &mut random,
        ),
        2 => {
            let program = native::program(&mut random);
            let events = native::events(&mut random, &program, 160);
            in_pieces(program, "T", &events)
        }
        _ => generated(&mut random),
    }
}

/// Single events, and batches that are long enough for the sieve.
fn in_pieces(program: Program, name: &str, events: &Batch) -> Specimen {
    let ty = program.event_type(name).expect("the type is declared");
    let (mut calls, mut start) = (Vec::new(), 0);
    for len in [1, 1, 30, 1, 1, 1, 5, 1, 1, 1, 1, 20, 1, 1, usize::MAX] {
        let end = events.len().min(len.saturating_add(start));
        let (mut piece, (records, text)) = (Batch::new(program.schema(ty)), events.slice(start..end).parts());
        (*piece.parts_mut().0, *piece.parts_mut().1) = (records.to_vec(), text.to_vec());
        calls.push(Call::Events(ty.index(), piece));
        start = end;
    }
    calls.push(Call::Clock(events.time(events.len() - 1) + 200 * spread::MILLISECOND));
    Specimen { program, calls }
}

fn by_schema(program: Program, random: &mut Rng) -> Specimen {
    let (mut calls, mut now) = (Vec::new(), 0);
    for count in [1, 17, 1, 2, 1, 17, 1] {
        for ty in program.event_types() {
            let times = (now..now + count).map(|step| 100 * step);
            calls.push(Call::Events(ty.index(), damage::events(program.schema(ty), times, random)));
            now += count;
        }
    }
    Specimen { program, calls }
}

fn generated(random: &mut Rng) -> Specimen {
    use scenarios::{causal_networks, causal_patterns, keyed_chains, nested_patterns, networks, row_patterns};
    let scenario =
        [causal_networks, causal_patterns, keyed_chains, nested_patterns, networks, row_patterns][random.usize(..6)];
    let case = scenario(&mut Generator::new(random.u64(..)));
    if case.inputs.len() > 100 || reference::run(&case).is_none_or(|answer| !(3..300).contains(&answer.rows.len())) {
        return generated(random);
    }
    let program = spread::compile(&case.rules());
    let call = |run: &[Input]| match run[0] {
        Input::Clock(time) => Call::Clock(time),
        Input::Event(..) => {
            let (ty, batch) = engine::records(&program, run);
            Call::Events(ty.index(), batch)
        }
    };
    Specimen { calls: engine::runs(&case.inputs, usize::MAX).map(call).collect(), program }
}

pub fn look_at(row: Row<'_>) {
    black_box(format!("{row:?}"));
}

impl Call {
    /// Damage may have changed the types, so any error will do. It goes on past one, so that halted rules are freed.
    pub fn make(&self, engine: &mut Engine) {
        let outcome = match self {
            Call::Clock(time) => engine.advance(*time, &mut look_at),
            Call::Events(position, batch) => match engine.program().event_types().nth(*position) {
                None => Err(RunError::UnknownType),
                Some(ty) if batch.len() > 1 => engine.push_batch(ty, batch, &mut look_at),
                Some(ty) => {
                    let [own, earlier] = [0, 1].map(|back| format!("event {}", engine.events().wrapping_sub(back) % 7));
                    engine.push_caused(
                        ty,
                        batch,
                        Some(Id::Text(&own)),
                        [Id::Text(&earlier), Id::Number(3)],
                        &mut look_at,
                    )
                }
            },
        };
        black_box(outcome.map_err(|error| error.describe(engine.program()))).ok();
    }

    fn end(&self) -> i64 {
        match self {
            Call::Clock(time) => *time,
            Call::Events(_, batch) => (0..batch.len()).map(|index| batch.time(index)).max().unwrap_or(i64::MIN),
        }
    }
}

/// Makes the calls that come before the timers get out of hand, an event at a time, and gives those calls.
pub fn feel_through<'c>(engine: &mut Engine, calls: &'c [Call]) -> &'c [Call] {
    let mut deadlines = 0..DEADLINES_MAX;
    let mut reach = |engine: &mut Engine, time: i64| {
        while let Some(deadline) = engine.next_deadline().filter(|&deadline| deadline <= time) {
            deadlines.next()?;
            Call::Clock(deadline).make(engine);
        }
        Some(())
    };
    let is_made = |call: &&Call| match call {
        Call::Events(position, batch) if batch.len() > 1 => (0..batch.len()).all(|index| {
            let is_reached = reach(engine, batch.time(index)).is_some();
            let ty = engine.program().event_types().nth(*position).filter(|_| is_reached);
            black_box(ty.map(|ty| engine.push(ty, batch.slice(index..index + 1), &mut look_at)));
            is_reached
        }),
        _ => reach(engine, call.end()).map(|()| call.make(engine)).is_some(),
    };
    &calls[..calls.iter().take_while(is_made).count()]
}
