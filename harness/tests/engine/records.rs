//! Malformed records get an error, and leave the engine whole.

use followby_kernel::{Batch, ByteOrder, Encoding, Engine, EventType, Isa, Layout, Place, RunError};

use crate::wire::{self, Event, Raw};
use crate::{Rig, Rows, available_isas, compile};

const U64: Encoding = Encoding::Integer { width: 8, signed: false, order: ByteOrder::Little };

#[test]
fn bytes_that_are_not_whole_records_do_nothing() {
    let mut rig = Rig::new("@name('q') select n from A;");
    let ty = rig.engine.program().event_type("A").unwrap();
    let size = Layout::native(rig.engine.program().schema(ty)).size;
    let bytes = vec![1; 3 * size];
    for len in [0, 1, size - 1, size + 1, 2 * size] {
        let error = rig.engine.push(ty, &bytes[..len], &mut rig.rows).unwrap_err();
        assert_eq!(error.to_string(), format!("got {len} bytes for records of {size} bytes"));
        assert!(!error.is_limit());
    }
    for len in [1, size + 1, 3 * size - 1] {
        assert!(matches!(rig.engine.push_batch(ty, &bytes[..len], &mut rig.rows), Err(RunError::Size { .. })));
    }
    rig.send("A", []).unwrap();
    assert_eq!(rig.engine.counters().events, 0);
    rig.send("A", [(5, 6)]).unwrap();
    assert_eq!(rig.rows.0, ["q at 5: [Long(6)]"]);
}

#[test]
fn a_type_that_the_program_lacks_is_refused() {
    let foreign = Rig::new("create schema C(n long); select n from C;").engine.program().event_type("C").unwrap();
    let mut rig = Rig::new("select n from A;");
    assert_eq!(rig.engine.push(foreign, &[0; 24][..], &mut rig.rows), Err(RunError::UnknownType));
}

/// Records of 27 bytes: the time, then `n`, `on` and `text`. Every fourth is on.
fn feed(isa: Isa) -> (Engine, EventType, Vec<u8>) {
    let program =
        compile("create schema T(n long, is_on boolean, text string); @name('q') select n, text from T(is_on);");
    let text = Place::new(17, Encoding::PaddedText { width: 10, pad: b' ' });
    let layout = Layout::new(27, Place::new(0, U64), [Place::new(8, U64), Place::new(16, Encoding::U8), text]);
    let event = |n: i64| (n, vec![Raw::Whole(n.into()), Raw::Whole((n % 4 == 0).into()), Raw::Text("fine")]);
    let bytes = wire::encode(&layout, &(0..200).map(event).collect::<Vec<Event>>());
    let ty = program.event_type("T").unwrap();
    (Engine::builder(&program).isa(isa).layout(ty, layout).build().unwrap(), ty, bytes)
}

#[test]
fn a_batch_ends_at_a_malformed_record_and_can_go_on_after_it() {
    let faults = [
        (7, "the time of a record cannot be read: its value is too large for a `long`"),
        (15, "field 0 of a record cannot be read: its value is too large for a `long`"),
        (18, "field 2 of a record cannot be read: its text is not UTF-8"),
    ];
    for (isa, bad) in available_isas().flat_map(|isa| [0, 64, 100, 196].map(|bad| (isa, bad))) {
        for (offset, message) in faults {
            let ((mut engine, ty, mut bytes), mut rows) = (feed(isa), Rows::default());
            bytes[27 * bad + offset] = 0xFF;
            let error = engine.push_batch(ty, &bytes[..], &mut rows).unwrap_err();
            assert_eq!((error.to_string().as_str(), error.is_limit()), (message, false));
            assert_eq!(rows.0.len(), bad / 4, "{isa}: {message}");
            assert_eq!(engine.counters().events, bad as u64 + 1, "{isa}: {message}");
            engine.push_batch(ty, &bytes[27 * (bad + 1)..], &mut rows).unwrap();
            assert_eq!(rows.0.len(), 49, "{isa}: {message}");
        }
    }
}

#[test]
fn a_batch_and_single_events_agree_on_a_malformed_record_that_no_rule_wants() {
    for (isa, offset) in available_isas().flat_map(|isa| [7, 15, 18].map(|offset| (isa, offset))) {
        let ((mut single, ty, mut bytes), (mut batched, ..)) = (feed(isa), feed(isa));
        bytes[27 * 101 + offset] = 0xFF;
        let (mut expected, mut rows) = (Rows::default(), Rows::default());
        let pushed = bytes.chunks(27).try_for_each(|record| single.push(ty, record, &mut expected).map(drop));
        assert_eq!(batched.push_batch(ty, &bytes[..], &mut rows).map(drop), pushed, "{isa}, byte {offset}");
        assert_eq!(rows, expected);
    }
}

#[test]
fn long_text_must_come_with_its_batch() {
    let program = compile("create schema T(text string); @name('q') select text from T;");
    let ty = program.event_type("T").unwrap();
    let layout = Layout::native(program.schema(ty));
    let mut engine = Engine::builder(&program).build().unwrap();
    let (mut batch, mut rows) = (Batch::new(program.schema(ty)), Rows::default());
    batch.add(1).set_text(0, "text that is too long for a word").unwrap();
    engine.push(ty, &batch, &mut rows).unwrap();
    let mut record = vec![1; layout.size];
    record[8..16].copy_from_slice(&followby_kernel::word::span(0, 32).to_le_bytes());
    let error = engine.push(ty, &record[..], &mut rows).unwrap_err();
    assert!(error.to_string().ends_with("it points to text that the batch doesn't hold"), "{error}");
    assert_eq!(rows.0, [r#"q at 1: [Text("text that is too long for a word")]"#]);
}

#[test]
fn noise_gives_rows_or_errors_and_text_stays_text() {
    let program = compile(
        "create schema T(text string, n long, x double, is_on boolean);
         @name('q') select a.text || b.text as text, a.text, a.n - b.n, a.x, b.is_on from pattern [
            every a=T(text like '%_') -> b=T(text > a.text or x > a.x) where timer:within(1 hour)];",
    );
    let ty = program.event_type("T").unwrap();
    let mut record = vec![0; Layout::native(program.schema(ty)).size];
    let mut engine = Engine::builder(&program).build().unwrap();
    let (mut random, mut rows, mut errors) = (fastrand::Rng::with_seed(3), Rows::default(), 0);
    for _ in 0..5000 {
        random.fill(&mut record);
        let pushed = engine.push(ty, &record[..], &mut rows);
        assert!(matches!(pushed, Ok(_) | Err(RunError::Record { field: Some(0), .. })), "{pushed:?}");
        errors += usize::from(pushed.is_err());
    }
    assert!(errors > 0 && !rows.0.is_empty(), "{errors} errors, {} rows", rows.0.len());
}
