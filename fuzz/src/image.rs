//! Damaged tables behind a right checksum: whatever loads must run without a crash, by its tables and as native code.
//!
//! An input is two bytes that pick a specimen, one that picks the memory and what follows the run, and then four for
//! each change to the tables. So a corpus outlives changes to the image's frame.

use fastrand::Rng;
use followby_kernel::{Engine, ImageError, Isa, Memory, Program};

use crate::specimens::{Call, Shelf, Specimen, feel_through};
use crate::spread::{self, damage};
use crate::{CHECKSUM, repair_checksum, show};

static IMAGES: Shelf<(Vec<u8>, Specimen)> = Shelf::new();

pub fn run(input: &[u8]) {
    let [low, high, way, ref changes @ ..] = *input else { return };
    let (image, specimen) = IMAGES.pick([low, high], |specimen| (specimen.program.to_image(), specimen));
    let mut image = image.clone();
    // Past the form, the source, and the lengths of it, of no zone and of no schemas.
    let tables = &mut image[CHECKSUM.end + 4 + specimen.program.source().len() + 3 * 8..];
    for &change @ [kind, low, high, byte] in changes.as_chunks().0 {
        match kind % 2 {
            0 => tables[usize::from(u16::from_le_bytes([low, high])) % tables.len()] = byte,
            _ => damage::damage(tables, &mut Rng::with_seed(u32::from_le_bytes(change).into())),
        }
    }
    repair_checksum(&mut image);
    match Program::from_image_with(&image, &spread::functions()) {
        Ok(program) => {
            show(|| format!("{}\n{}", program.source(), differences(&specimen.program, &program)));
            play(&program, specimen, way);
        }
        Err(ImageError::Damaged { .. } | ImageError::Function { .. }) if changes.len() >= 4 => {}
        Err(error) => panic!("{error}"),
    }
}

fn play(program: &Program, specimen: &Specimen, way: u8) {
    let memory = [Memory::Fixed(8 << 10), Memory::Fixed(64 << 10), Memory::UpTo(256 << 10)][usize::from(way % 3)];
    let builder = Engine::builder(program).horizon(64);
    // With less memory a rule may halt, and hide its timers.
    let Ok(mut careful) = builder.clone().memory(Memory::UpTo(256 << 10)).isa(Isa::Scalar).build() else { return };
    let calls = feel_through(&mut careful, &specimen.calls);
    let builder = builder.memory(memory);
    let Ok(mut engine) = builder.clone().build() else { return };
    let (earlier, later) = calls.split_at(calls.len() / 2);
    earlier.iter().for_each(|call| call.make(&mut engine));
    match way / 3 % 4 {
        0 => engine = builder.restore(&engine.snapshot()).map_or(engine, |(restored, _)| restored),
        1 => _ = engine.remote().prepare(builder).map(|mut update| engine.swap(&mut update).is_ok()),
        _ => {}
    }
    later.iter().for_each(|call| call.make(&mut engine));
    (0..program.rules().len()).for_each(|rule| engine.set_enabled(rule, false));
    (0..8).for_each(|_| Call::Clock(i64::MIN).make(&mut engine));
}

/// The first few values of the tables that have changed, each with its path.
fn differences(sound: &Program, damaged: &Program) -> String {
    let [sound, damaged] = [sound, damaged].map(|program| format!("{:#?}", program.tables()));
    let [sound, damaged]: [Vec<&str>; 2] = [&sound, &damaged].map(|text| text.lines().collect());
    let start = sound.iter().zip(&damaged).take_while(|(a, b)| a == b).count();
    let changed = sound.iter().zip(&damaged).enumerate().skip(start).filter(|(_, (a, b))| a != b).take(12);
    let indent = |line: &str| line.len() - line.trim_start().len();
    let describe = |(at, (was, is)): (usize, (&&str, &&str))| {
        let mut depth = indent(was);
        let is_outer = |line: &&&str| indent(line) < depth && std::mem::replace(&mut depth, indent(line)) > 0;
        let mut path: Vec<&str> = sound[..at].iter().rev().filter(is_outer).map(|line| line.trim()).collect();
        path.reverse();
        format!("{} {} is now {}\n", path.concat(), was.trim(), is.trim())
    };
    changed.map(describe).collect()
}
