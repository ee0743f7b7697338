use std::sync::Arc;

use arrow_array::types::{Int8Type, Int64Type};
use arrow_array::*;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use followby_compiler::compile;
use followby_formats::{ArrowRows, Input, OnError, ReadOptions};
use followby_kernel::{Batch, Engine};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use super::tape::read_both;
use super::{Seen, TICKS, replay, stream};

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn in_memory(batch: &RecordBatch) -> Input {
    Input::from_batches("in", RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
}

fn parquet(batch: &RecordBatch, codec: &str) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(codec.parse().unwrap()).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// Reads the table from memory, from Parquet, and from an Arrow file and stream, which must make no difference.
#[track_caller]
fn read_table(rules: &str, batch: &RecordBatch, set: impl FnOnce(&mut ReadOptions)) -> Seen {
    let mut options = ReadOptions::default();
    set(&mut options);
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    for half in [batch.slice(0, 1), batch.slice(1, batch.num_rows() - 1)] {
        file.write(&half).and_then(|()| stream.write(&half)).unwrap();
    }
    let seen = replay(rules, vec![in_memory(batch)], &options);
    for bytes in [parquet(batch, "snappy"), file.into_inner().unwrap(), stream.into_inner().unwrap()] {
        let other = read_both(rules, &bytes, &options);
        assert_eq!((&seen.rows, &seen.warnings, &seen.error), (&other.rows, &other.warnings, &other.error));
    }
    seen
}

fn ticks() -> RecordBatch {
    table([
        ("Timestamp", Arc::new(TimestampMillisecondArray::from(vec![1, 2, 3]).with_timezone("UTC"))),
        ("SYM", Arc::new(DictionaryArray::<Int8Type>::from_iter([Some("IBM"), None, Some("longer than a word")]))),
        ("price", Arc::new(Decimal128Array::from(vec![1, -3, 1 << 60]).with_precision_and_scale(30, 1).unwrap())),
        ("unread", Arc::new(BinaryArray::from_vec(vec![b"\xFF"; 3]))),
        ("qty", Arc::new(UInt64Array::from(vec![Some(5), None, Some(i64::MAX as u64)]))),
        ("side", Arc::new(Float32Array::from(vec![1.0, -1.0, 0.0]))),
        ("ok", Arc::new(StringViewArray::from(vec!["True", "", "0"]))),
    ])
}

#[test]
fn columns_bind_as_those_of_a_csv_do() {
    read_table(TICKS, &ticks(), |_| {}).gives(&[
        r#"[1000000,"IBM",0.1,5,1,true]"#,
        "[2000000,null,-0.3,null,-1,null]",
        r#"[3000000,"longer than a word",1.152921504606847e+17,9223372036854775807,0,false]"#,
    ]);
}

#[test]
fn the_usual_codecs_are_read() {
    for codec in ["uncompressed", "gzip(6)", "zstd(1)", "lz4_raw", "lz4", "brotli(1)"] {
        let seen = replay(TICKS, vec![stream(parquet(&ticks(), codec), usize::MAX)], &ReadOptions::default());
        assert_eq!((seen.rows.len(), seen.error), (3, None), "{codec}");
    }
}

#[test]
fn a_bad_cell_names_its_row_and_can_be_skipped() {
    let rules = "create schema T(n int, text string); select * from T;";
    let batch = table([
        ("time", Arc::new(Int64Array::from(vec![Some(1), Some(2), None, Some(4)]))),
        ("n", Arc::new(Int64Array::from(vec![1, 1 << 40, 3, 4]))),
        ("text", Arc::new(LargeStringArray::from(vec!["", "b", "c", "12345678"]))),
    ]);
    read_table(rules, &batch, |_| {}).fails(1, "in, row 2: field `n`: `1099511627776`");
    let skipping = read_table(rules, &batch, |options| options.on_error = OnError::Skip);
    assert!(skipping.gives(&[r#"[1,1,""]"#, r#"[4,4,"12345678"]"#]).warnings[1].contains("row 3: the time, in `time`"));
}

#[test]
fn times_are_read_in_any_unit_and_zone() {
    let times = |column: ArrayRef, zone: Option<&str>| {
        let batch = table([("time", column), ("n", Arc::new(Int8Array::from(vec![1, 2])))]);
        let rules = "create schema T(n int); select * from T;";
        read_table(rules, &batch, |options| options.zone = zone.map(|zone| jiff::tz::TimeZone::get(zone).unwrap()))
            .gives(&["[1706693400000000000,1]", "[1706693401000000000,2]"]);
    };
    times(Arc::new(Int64Array::from(vec![1_706_693_400_000, 1_706_693_401_000])), None);
    times(Arc::new(StringArray::from(vec!["2024-01-31T09:30:00Z", "2024-01-31 09:30:01"])), None);
    let naive = TimestampMicrosecondArray::from(vec![1_706_675_400_000_000, 1_706_675_401_000_000]);
    times(Arc::new(naive), Some("America/New_York"));
    let zoned = TimestampNanosecondArray::from(vec![1_706_693_400_000_000_000, 1_706_693_401_000_000_000]);
    times(Arc::new(zoned.with_timezone("Asia/Tokyo")), Some("America/New_York"));
}

#[test]
fn structs_and_lists_are_nested_events_and_arrays() {
    let who = StructArray::from(table([("age", Arc::new(Int32Array::from(vec![Some(41), None])))]));
    let sizes = ListArray::from_iter_primitive::<Int64Type, _, _>([Some(vec![Some(1), None]), None]);
    let batch =
        table([("@time", Arc::new(Int64Array::from(vec![1, 2]))), ("who", Arc::new(who)), ("sizes", Arc::new(sizes))]);
    let rules = "create schema Who(age long); create schema T(who Who, sizes int[]); select * from T;";
    read_table(rules, &batch, |_| {}).gives(&[r#"[1,{"age":41},[1,null]]"#, r#"[2,{"age":null},null]"#]);
    let schemas = in_memory(&batch).schemas(&ReadOptions::default()).unwrap();
    let types: Vec<_> = schemas.iter().flat_map(|it| it.declared().map(|(_, field)| field.type_name())).collect();
    assert_eq!(types, ["int", "Event_who", "long[]"]);
}

#[test]
fn a_file_that_is_cut_short_is_an_error() {
    let bytes = parquet(&ticks(), "snappy");
    read_both(TICKS, &bytes[..bytes.len() - 9], &ReadOptions::default())
        .fails(0, "Parquet data is damaged or cut short");
}

#[test]
fn rows_gather_as_arrow_columns() {
    let rules = "create schema T(n int); @name('a') select n, t from T as t; @name('b') select n * 0.5 as n from T;";
    let program = compile(rules).unwrap().program;
    let ty = program.event_type("T").unwrap();
    let (mut rows, mut events) = (ArrowRows::new(&program, &[0, 1]), Batch::new(program.schema(ty)));
    events.add(7).set_int(0, 3);
    Engine::builder(&program).build().unwrap().push_batch(ty, events.records(), &mut rows).unwrap();
    assert!(rows.take_full().is_empty());
    let [(0, a), (1, b)] = &rows.take_all()[..] else { panic!("each rule has a table") };
    let (time, n): (ArrayRef, ArrayRef) = (Arc::new(Int64Array::from(vec![7])), Arc::new(Int32Array::from(vec![3])));
    assert_eq!(a[0].columns(), [time.clone(), n.clone(), n]);
    assert_eq!(a[0].schema().field(2).name(), "t.n");
    assert_eq!(b[0].columns(), [time, Arc::new(Float64Array::from(vec![1.5]))]);
    assert_eq!(rows.take_all()[1].1[0].num_rows(), 0);
}
