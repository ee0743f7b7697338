//! An image runs as its source does, or is refused.

mod damage;

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use followby_compiler::Compiler;
use followby_kernel::{Engine, ImageError, Program, Schema, Type};

use crate::{Rows, spread};

const VERSION_AT: usize = 8;
const CHECKSUM_AT: usize = 12;
const FORM_AT: usize = 16;
/// It compiles only with the options of `image`.
const SOURCE: &str = "@name('wake') select a.n as n from pattern [a=A -> timer:at(0, 9, *, *, *)];";

fn image() -> Vec<u8> {
    let compiler = Compiler::new().schema(Schema::new("A", [("n", Type::Long)])).zone("Asia/Tokyo");
    compiler.compile(SOURCE).unwrap().program.to_image()
}

static CRC_OF_BYTE: LazyLock<[u32; 256]> = LazyLock::new(|| {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xEDB8_8320);
    std::array::from_fn(|byte| (0..8).fold(byte as u32, shift))
});

fn crc32(bytes: &[u8]) -> u32 {
    let table = &*CRC_OF_BYTE;
    !bytes.iter().fold(!0, |crc, &byte| crc >> 8 ^ table[usize::from(crc as u8 ^ byte)])
}

fn repair_checksum(image: &mut [u8]) {
    let checksum = crc32(&image[FORM_AT..]);
    image[CHECKSUM_AT..FORM_AT].copy_from_slice(&checksum.to_le_bytes());
}

/// What a version with other tables would have written.
fn image_of_another_form() -> Vec<u8> {
    let mut image = image();
    image[FORM_AT + 3] = 0x7F;
    image.truncate(image.len() - 5);
    repair_checksum(&mut image);
    image
}

#[test]
fn an_image_gives_the_rows_of_its_source() {
    for case in spread::cases("") {
        let image = case.program.to_image();
        assert!(Program::is_image(&image));
        // At an odd address, as in a larger buffer.
        let loaded = Program::from_image_with(&[&[0], &image[..]].concat()[1..], &spread::functions()).unwrap();
        assert_eq!((loaded.source(), loaded.rules()), (case.program.source(), case.program.rules()));
        assert!(loaded.to_image() == image, "{}", case.text);
        let [rows, expected] = [&loaded, &case.program].map(|program| {
            let mut rows = Rows::default();
            Engine::builder(program).build().unwrap().push_batch(case.ty, &case.events(0, 200), &mut rows).unwrap();
            rows
        });
        rows.must_equal(&expected, format_args!("{}", case.text));
    }
}

#[test]
fn the_same_source_gives_the_same_image() {
    for (first, second) in spread::cases("").iter().zip(spread::cases("")) {
        assert!(first.program.to_image() == second.program.to_image(), "{}", first.text);
    }
}

#[test]
fn every_truncation_and_any_addition_is_refused() {
    let image = image();
    for len in 0..image.len() {
        let error = Program::from_image(&image[..len]).unwrap_err();
        match len {
            0..VERSION_AT => assert_eq!(error, ImageError::NotAnImage),
            _ => assert!(matches!(error, ImageError::Damaged { .. }), "{len} bytes: {error}"),
        }
    }
    assert!(matches!(Program::from_image(&[&image[..], &[0]].concat()), Err(ImageError::Damaged { .. })));
}

#[test]
fn every_changed_byte_is_refused() {
    let mut image = image();
    for (at, flip) in (0..image.len()).flat_map(|at| [0x01, 0x80, 0xFF].map(|flip| (at, flip))) {
        image[at] ^= flip;
        let error = Program::from_image(&image).unwrap_err();
        assert_ne!(error, ImageError::OtherTables, "byte {at}");
        assert_eq!(Compiler::of_image(&image).err(), Some(error), "byte {at}");
        image[at] ^= flip;
    }
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let mut image = image();
    image[VERSION_AT] = 77;
    let error = Program::from_image(&image).unwrap_err();
    assert_eq!(error, ImageError::Newer { version: 77 });
    assert_eq!(error.to_string(), "this image has format version 77, which needs a newer followby");
}

#[test]
fn tables_of_another_form_are_compiled_again_with_their_options() {
    let other = image_of_another_form();
    assert_eq!(Program::from_image(&other).unwrap_err(), ImageError::OtherTables);
    let (compiler, source) = Compiler::of_image(&other).unwrap();
    assert!(compiler.compile(&source).unwrap().program.to_image() == image());
}

#[test]
fn the_command_opens_tables_of_another_form() {
    let folder = tempfile::tempdir().unwrap();
    let events = "{\"@type\":\"A\",\"@time\":1,\"n\":7}\n{\"@time\":90000000000000}\n";
    for (name, bytes) in [("own", image()), ("other", image_of_another_form()), ("events", events.into())] {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let followby = |args: &[&str]| {
        let done = Command::new(env!("CARGO_BIN_EXE_followby")).args(args).current_dir(&folder).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8(done.stdout).unwrap()
    };
    // Nine in Tokyo is midnight in UTC.
    assert!(followby(&["run", "other", "events"]).starts_with(r#"{"@rule":"wake","@time":86400000000"#));
    assert_eq!(followby(&["explain", "other"]), followby(&["explain", "own"]));
}
