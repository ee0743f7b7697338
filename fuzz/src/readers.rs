//! What the targets of the file readers share: types to read as, and things to do with what was read.

use std::hint::black_box;
use std::io::{self, Cursor, Read, Write};
use std::sync::{Arc, LazyLock, Mutex};

use followby_formats::{
    Catalog, Chunk, Converter, Ids, Input, InputError, InputType, JsonRows, Merge, OutputFormat, Piece, ReadOptions,
    Reader, Stretch,
};
use followby_kernel::{Engine, Memory, Program, Row};

use crate::spread::compile;

const TICK: &str = "create schema Tick(sym string, price double, qty long, side int, open boolean);";
const ORDER: &str = "create schema Fill(qty long, venue string);
    create schema Order(id string, price double, best Fill, fill Fill[], tags string[], more Map, any Object);";
const READ_TICK: &str = "select * from Tick; select sym || '!', max(sym), sum(price) from Tick#length(2) group by sym;";
const READ_ORDER: &str = "select * from Order;
    select best.venue, fill[1].qty, tags[0].length(), more('a')?, cast(any, string) from Order#unique(id);";

/// Rules that read one flat type, one nested type, both, and both with their causes.
pub static RULES: LazyLock<[(Program, Arc<Catalog>); 4]> = LazyLock::new(|| {
    let both = [TICK, ORDER, READ_TICK, READ_ORDER].concat();
    let causal = format!("{both} select a.sym from pattern [every a=Tick => Order];");
    [[TICK, READ_TICK].concat(), [ORDER, READ_ORDER].concat(), both, causal].map(|rules| with_catalog(compile(&rules)))
});

pub fn with_catalog(program: Program) -> (Program, Arc<Catalog>) {
    let types = program.event_types().map(|ty| InputType {
        schema: program.schema(ty).clone(),
        is_used: program.is_read(ty),
        is_derived: program.is_inserted(ty),
    });
    let catalog = Arc::new(Catalog::new(types));
    (program, catalog)
}

/// A pipe that gives so many bytes at a time.
pub fn pipe(bytes: &[u8], len_max: usize) -> Input {
    struct Drip(Cursor<Vec<u8>>, usize);
    impl Read for Drip {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let len = buffer.len().min(self.1);
            self.0.read(&mut buffer[..len])
        }
    }
    Input::from_stream("fuzz", Drip(Cursor::new(bytes.to_vec()), len_max))
}

/// Shows `take` each piece, as far as any fault. In stretches, text is read as several threads would read it.
pub fn read(
    input: Input,
    catalog: &Arc<Catalog>,
    options: &ReadOptions,
    in_stretches: bool,
    mut take: impl FnMut(Piece<'_>),
) -> Result<(), InputError> {
    let reader = Reader::new(input, catalog, options)?;
    let (mut cutter, mut joiner) = match if in_stretches { reader.split() } else { Err(Box::new(reader)) } {
        Ok(halves) => halves,
        Err(reader) => {
            let mut merge = Merge::new(vec![*reader], catalog);
            while let Some(piece) = merge.next_piece()? {
                take(piece);
            }
            return Ok(());
        }
    };
    let (mut stretch, mut chunk) = (Stretch::default(), Chunk::new(catalog));
    while !cutter.has_ended() {
        cutter.cut(&mut stretch);
        joiner.fork().map(|fork| stretch.decode(fork, &mut chunk));
        let outcome = if joiner.accept(&mut stretch) { Ok(()) } else { joiner.redo(&mut stretch, &mut chunk) };
        chunk.pieces().for_each(&mut take);
        outcome?;
    }
    Ok(())
}

/// No message may steer a terminal.
fn check_message(message: &str) {
    assert!(!message.contains(char::is_control), "{message:?}");
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The events in another format, and the fault that ended them.
pub fn convert(
    input: Input,
    catalog: &Arc<Catalog>,
    options: &ReadOptions,
    in_stretches: bool,
    format: OutputFormat,
) -> (Vec<u8>, Option<String>) {
    let out = Shared::default();
    let mut converter = Converter::new(format, catalog, out.clone()).unwrap();
    let outcome = read(input, catalog, options, in_stretches, |piece| match piece {
        Piece::Events { ty, store, range } => converter.events(ty, store, range).unwrap(),
        Piece::Clock(time) => converter.clock(time).unwrap(),
        Piece::Warning(warning) => check_message(&warning),
        Piece::Pause => {}
    });
    converter.finish().unwrap();
    let fault = outcome.err().map(|error| error.to_string()).inspect(|message| check_message(message));
    (std::mem::take(&mut out.0.lock().unwrap()), fault)
}

/// Runs the rules over whatever is read. Each row must be JSON. Gives whether the engine took every record.
pub fn replay(input: Input, (program, catalog): &(Program, Arc<Catalog>), options: &ReadOptions) -> bool {
    let mut engine = Engine::builder(program).memory(Memory::UpTo(4 << 20)).horizon(64).build().unwrap();
    let (types, rows, mut is_taken) = (Vec::from_iter(program.event_types()), JsonRows::new(program.rules()), true);
    let mut sink = |row: Row<'_>| {
        let mut line = Vec::new();
        rows.write(&mut line, &row);
        let parsed = serde_json::from_slice::<serde_json::Value>(&line);
        assert!(parsed.is_ok(), "{parsed:?}: {}", String::from_utf8_lossy(&line));
    };
    let outcome = read(input, catalog, options, false, |piece| {
        let outcome = match piece {
            Piece::Events { ty, store, mut range } if program.tracks_causes() => range.try_for_each(|at| {
                let (id, causes) = Ids::split(store.links.get(at));
                engine.push_caused(types[ty], store.slice(at..at + 1), id, causes, &mut sink).map(drop)
            }),
            Piece::Events { ty, store, range } => engine.push_batch(types[ty], store.slice(range), &mut sink).map(drop),
            _ => Ok(()),
        };
        is_taken &= outcome.err().is_none_or(|error| error.is_limit());
    });
    black_box(outcome.ok());
    is_taken
}
