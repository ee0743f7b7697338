//! Checks that the parts fit together: every event has a way out, and none can come round again.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::{At, Config, SinkKind, SourceKind};
use crate::{Error, list};

pub fn check(config: &Config, path: &Path) -> Result<(), Error> {
    if config.sources.is_empty() {
        return Err(Error::new(&path.display().to_string(), "the network has no source; add a table `[sources.NAME]`"));
    }
    check_names(config)?;
    check_streams(config)?;
    check_loops(config)?;
    check_files(config, path)
}

/// A stream's readers go by their names alone, in the metrics.
fn check_names(config: &Config) -> Result<(), Error> {
    let is_taken = |name: &str| config.processors.iter().any(|processor| processor.name.value == name);
    config.sinks.iter().map(|sink| &sink.name).find(|name| is_taken(&name.value)).map_or(Ok(()), |name| {
        Err(Error::new(&name.place, format!("a sink and a processor are both named `{}`", name.value)))
    })
}

fn check_streams(config: &Config) -> Result<(), Error> {
    fn named(stream: &At<String>) -> (&str, &str) {
        (&stream.value, &stream.place)
    }
    let from_sources = config.sources.iter().map(|source| named(&source.to));
    let written: Vec<_> = from_sources.chain(config.processors.iter().flat_map(|it| it.outputs())).collect();
    let by_processors = config.processors.iter().map(|processor| named(&processor.from));
    let read: Vec<_> = by_processors.chain(config.sinks.iter().map(|sink| named(&sink.from))).collect();
    let declared = || config.streams.iter().map(|stream| stream.name.value.as_str());
    if let Some((name, place)) = written.iter().chain(&read).find(|(name, _)| declared().all(|it| it != *name)) {
        let cause = format!("there is no stream `{name}`; declare it with `[streams.{name}]`, or name one of these");
        return Err(Error::new(place, format!("{cause}: {}", list(declared()))));
    }
    for (name, place) in config.streams.iter().map(|stream| named(&stream.name)) {
        for (users, verb) in [(&written, "writes to"), (&read, "reads")] {
            if users.iter().all(|(used, _)| *used != name) {
                return Err(Error::new(place, format!("nothing {verb} the stream `{name}`")));
            }
        }
    }
    for sink in &config.sinks {
        if let Some(source) = config.sources.iter().find(|source| source.to.value == sink.from.value) {
            let (stream, source) = (&sink.from.value, &source.name.value);
            let cause = format!("a sink takes rows, but the stream `{stream}` has the events of source `{source}`");
            return Err(Error::new(&sink.from.place, format!("{cause}; put a processor between them")));
        }
    }
    Ok(())
}

fn check_loops(config: &Config) -> Result<(), Error> {
    for processor in &config.processors {
        let (mut reached, mut next): (Vec<&str>, _) = (processor.outputs().map(|(stream, _)| stream).collect(), 0);
        while let Some(&stream) = reached.get(next) {
            if stream == processor.from.value {
                let name = &processor.name.value;
                let cause = format!("the rows of processor `{name}` would come back to it, by the stream `{stream}`");
                return Err(Error::new(&processor.from.place, format!("{cause}; use `insert into` for a loop")));
            }
            for (further, _) in
                config.processors.iter().filter(|it| it.from.value == stream).flat_map(|it| it.outputs())
            {
                if !reached.contains(&further) {
                    reached.push(further);
                }
            }
            next += 1;
        }
    }
    Ok(())
}

/// What is written has no other use, and a pipe has one reader.
fn check_files(config: &Config, path: &Path) -> Result<(), Error> {
    let standard = |name: &str, part: &At<String>| At { value: PathBuf::from(name), place: part.place.clone() };
    let mut shared = vec![At { value: path.to_owned(), place: path.display().to_string() }];
    let mut sole: Vec<At<PathBuf>> = config.snapshot.iter().cloned().collect();
    for source in &config.sources {
        match &source.kind {
            SourceKind::File { path, .. } => shared.push(path.clone()),
            SourceKind::Pipe(path) => sole.push(path.clone().unwrap_or(standard("standard input", &source.name))),
            _ => {}
        }
    }
    for processor in &config.processors {
        shared.extend(processor.load.iter().map(|(_, file)| file).chain([&processor.rules]).cloned());
        sole.extend(processor.record.clone());
    }
    for sink in &config.sinks {
        match &sink.kind {
            SinkKind::File(path) if path.value.metadata().is_ok_and(|it| it.file_type().is_char_device()) => {}
            SinkKind::File(path) => sole.push(path.clone()),
            SinkKind::Pipe(path) => sole.push(path.clone().unwrap_or(standard("standard output", &sink.name))),
            _ => {}
        }
    }
    for (index, file) in sole.iter().enumerate() {
        if let Some(other) = shared.iter().chain(&sole[..index]).find(|it| resolved(&it.value) == resolved(&file.value))
        {
            let cause = format!("{} is already in use, by {}", file.value.display(), other.place);
            return Err(Error::new(&file.place, cause));
        }
    }
    Ok(())
}

/// The same for every spelling of a path, though its file may not be there yet.
fn resolved(path: &Path) -> PathBuf {
    let by_folder = || Some(crate::snapshot::folder_of(path).canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(by_folder).unwrap_or_else(|| path.to_owned())
}
