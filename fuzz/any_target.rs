//! All the targets in one program, which `run` builds and links just once. `FUZZ_TARGET` names the one to run.

#![no_main]

use std::sync::LazyLock;

use followby_fuzz::{compile, feeds, image, rules, snapshot, tape, text};

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
        "compile" => compile::run,
        "feeds" => feeds::run,
        "image" => image::run,
        "rules" => rules::run,
        "snapshot" => snapshot::run,
        "tape" => tape::run,
        "text" => text::run,
        other => panic!("FUZZ_TARGET is {other:?}, which names no target"),
    });

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
