//! Damaged snapshots behind a right checksum: whatever is restored must run on without a crash, and be freed whole.
//!
//! An input is two bytes that pick a specimen, one that picks when its snapshot was taken, one that picks the memory,
//! and then five for each change.

use std::sync::LazyLock;

use followby_kernel::{Engine, Isa, Memory, Program, SetupError};

use crate::specimens::{Call, Shelf, Specimen, feel_through};
use crate::{CHECKSUM, repair_checksum, show, spread};

const HORIZON: usize = 64;
const WORDS: [u64; 12] = [
    0,
    255,
    1 << 16,
    u32::MAX as u64 - 1,
    1 << 32,
    (1 << 56) - 1,
    i64::MAX as u64,
    1 << 63,
    u64::MAX,
    f64::NAN.to_bits(),
    f64::INFINITY.to_bits(),
    // It looks like a reference.
    (-3i64 << 56 | 12) as u64,
];

/// A snapshot, cut so that a part may change its length.
#[derive(Clone)]
struct Parts {
    /// Each is bytes, and then the bytes that their length comes before: a statement's state, or the history.
    pairs: Vec<[Vec<u8>; 2]>,
    calls_made: usize,
}

static SNAPSHOTS: Shelf<([Parts; 3], Specimen)> = Shelf::new();

pub fn run(input: &[u8]) {
    let [low, high, when, way, ref changes @ ..] = *input else { return };
    let (all, specimen) = SNAPSHOTS.pick([low, high], |it| ([1, 2, 3].map(|quarters| take(&it, quarters)), it));
    let Parts { mut pairs, calls_made } = all[usize::from(when) % all.len()].clone();
    changes.as_chunks().0.iter().for_each(|&bytes| change(&mut pairs, bytes));
    show(|| format!("{}\nwas {:02x?}\nis  {pairs:02x?}", specimen.program.source(), all[usize::from(when) % 3].pairs));
    let mut snapshot: Vec<u8> =
        pairs.iter().flat_map(|[head, state]| [&head[..], &word(state.len() as u64), state].concat()).collect();
    repair_checksum(&mut snapshot);

    let builder = Engine::builder(&specimen.program).horizon(HORIZON).memory(Memory::UpTo(1 << 20));
    let mut careful = match builder.clone().isa(Isa::Scalar).restore(&snapshot) {
        Ok((engine, _)) => engine,
        Err(SetupError::Snapshot(_) | SetupError::Memory { .. }) if changes.len() >= 5 => return,
        Err(error) => panic!("{error}"),
    };
    let calls = feel_through(&mut careful, &specimen.calls[calls_made..]);
    let memory = [Memory::Fixed(16 << 10), Memory::Fixed(64 << 10), Memory::UpTo(1 << 20)][usize::from(way % 3)];
    let Ok((mut engine, _)) = builder.memory(memory).restore(&snapshot) else { return };
    calls.iter().for_each(|call| call.make(&mut engine));
    std::hint::black_box((engine.snapshot(), engine.counters()));
    assert_eq!(bytes_left_with_no_rules(engine), 0);
}

fn bytes_left_with_no_rules(mut engine: Engine) -> u64 {
    static EMPTY: LazyLock<Program> = LazyLock::new(|| spread::compile(""));
    engine.swap(&mut engine.remote().prepare(Engine::builder(&EMPTY)).unwrap()).unwrap();
    for _ in 0..10_000 {
        if engine.counters().state_bytes == 0 {
            break;
        }
        Call::Clock(i64::MIN).make(&mut engine);
    }
    engine.counters().state_bytes
}

fn take(specimen: &Specimen, quarters: usize) -> Parts {
    let mut engine = Engine::builder(&specimen.program).horizon(HORIZON).build().unwrap();
    let calls_made = specimen.calls.len() * quarters / 4;
    specimen.calls[..calls_made].iter().for_each(|call| call.make(&mut engine));
    let snapshot = engine.snapshot();
    let pairs = (CHECKSUM.end..snapshot.len()).find_map(|start| cut(&snapshot, start, &specimen.program));
    Parts { pairs: pairs.expect("the snapshot ends with its statements, and perhaps a history"), calls_made }
}

/// On the guess that the first statement begins at `start`.
fn cut(snapshot: &[u8], start: usize, program: &Program) -> Option<Vec<[Vec<u8>; 2]>> {
    let (mut pairs, mut head, mut rest) = (Vec::new(), snapshot, &snapshot[start..]);
    let names = program.rules().iter().map(|rule| Some(rule.name.as_bytes()));
    for name in names.chain(program.tracks_causes().then_some(None)) {
        if let Some(name) = name {
            rest = rest.strip_prefix(&word(name.len() as u64)[..])?.strip_prefix(name)?;
            // Its fingerprint, shape, status, rows and losses.
            (0..5).try_for_each(|_| take_word(&mut rest).map(drop))?;
        }
        let own_head = head[..head.len() - rest.len()].to_vec();
        let len = take_word(&mut rest)? as usize;
        pairs.push([own_head, rest.split_off(..len)?.to_vec()]);
        head = rest;
    }
    rest.is_empty().then_some(pairs)
}

fn word(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number > 0x7F {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

fn take_word(bytes: &mut &[u8]) -> Option<u64> {
    let own = bytes.split_off(..=bytes.iter().position(|&byte| byte < 0x80)?)?;
    Some(own.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7F)))
}

/// Changes a byte or a number, or drops or repeats some numbers.
fn change(pairs: &mut [[Vec<u8>; 2]], [kind, part, low, high, byte]: [u8; 5]) {
    let mut parts: Vec<&mut Vec<u8>> = pairs.as_flattened_mut().iter_mut().filter(|part| !part.is_empty()).collect();
    // Most changes go to the longest part, which has most of the state.
    let longest = (0..parts.len()).max_by_key(|&index| parts[index].len()).expect("there is a header");
    let index = if part < 128 { longest } else { usize::from(part) % parts.len() };
    let (part, fixed) = (&mut *parts[index], if index == 0 { CHECKSUM.end } else { 0 });
    let mut words: Vec<Vec<u8>> = part[fixed..].split_inclusive(|&byte| byte < 0x80).map(<[u8]>::to_vec).collect();
    let Some(at) = usize::from(u16::from_le_bytes([low, high])).checked_rem(words.len()) else { return };
    let (number, span) =
        (take_word(&mut &words[at][..]).unwrap_or(0), at..words.len().min(at + 1 + usize::from(byte % 16)));
    match kind % 8 {
        0 => words[at][0] = byte,
        1 | 2 => words[at] = word((byte % 8).into()),
        3 => words[at] = word(number.wrapping_add_signed(i64::from(byte as i8 >> 5))),
        4 => words[at] = word(WORDS[usize::from(byte) % WORDS.len()]),
        5 => words[at] = words[at.saturating_sub(byte.into())].clone(),
        6 => _ = words.drain(span),
        _ => words[at] = [words[span.clone()].concat(), words[at].clone()].concat(),
    }
    part.splice(fixed.., words.concat());
}
