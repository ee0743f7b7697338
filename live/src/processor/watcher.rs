//! Notices that a rule file has changed, and does all the slow work of a swap, away from the engine's thread.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use followby_formats::Catalog;
use followby_kernel::Update;

use super::Context;
use super::rules::{self, Rules};
use crate::part::log_lines;
use crate::{Error, list};

/// A file must be the same at two looks in a row, so that one which is still being written is left alone.
const LOOK_PERIOD: Duration = Duration::from_millis(200);

pub struct Swap {
    pub rules: Rules,
    pub update: Update,
    /// The types that the stream is to have.
    pub stream_catalog: Arc<Catalog>,
    /// Takes the update back, since it then holds the old tables.
    pub done: Sender<Result<Update, Error>>,
}

fn look(path: &Path) -> Option<(u64, u64, [i64; 4])> {
    let it = path.metadata().ok()?;
    Some((it.ino(), it.len(), [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()]))
}

/// `running` is the file as the engine has it.
pub fn watch(cx: &Context<'_>, mut running: Vec<u8>, swaps: &Sender<Swap>) {
    let (file, counters) = (&cx.config.rules, &cx.part.counters);
    let (mut handled, mut last) = (None, look(&file.value));
    while cx.signals.stop.sleep(LOOK_PERIOD) {
        let seen = look(&file.value);
        let now = Some((seen, cx.signals.hangups.get()));
        if std::mem::replace(&mut last, seen) != seen || now == handled {
            continue;
        }
        let bytes = rules::read(file);
        if look(&file.value) != seen {
            continue;
        }
        handled = now;
        let swapped = bytes.and_then(|bytes| {
            if bytes != running {
                swap(cx, &bytes, swaps)?;
            }
            Ok(bytes)
        });
        counters.is_stale.set(swapped.is_err().into());
        match swapped {
            Ok(bytes) => running = bytes,
            Err(error) => {
                cx.part.alert(format_args!("the old rules go on, since {} cannot be used:", file.value.display()));
                log_lines(&error.0);
                counters.refused_swaps.add(1);
            }
        }
    }
}

fn swap(cx: &Context<'_>, bytes: &[u8], swaps: &Sender<Swap>) -> Result<(), Error> {
    let (rules, name) = (Rules::new(cx.config, bytes, cx.zone)?, cx.config.rules.value.display().to_string());
    let proposal = cx.input.types.propose(cx.reader, &rules.catalog).map_err(|cause| Error::new(&name, cause))?;
    let update = cx.gauges.remote.prepare(rules.builder(cx.config)).map_err(|error| Error::new(&name, error))?;
    let (done, answer) = mpsc::channel();
    _ = swaps.send(Swap { rules, update, stream_catalog: proposal.catalog.clone(), done });
    cx.input.events.poke(cx.reader);
    // With no answer, the processor has ended.
    let Ok(update) = answer.recv() else { return Ok(()) };
    let update = update?;
    if let Some(schema) = proposal.catalog.inherited_type() {
        let name = &schema.name;
        cx.part.alert(format_args!(
            "events that name no type are still read as `{name}`; before a restart, give their sources `type = \"{name}\"`"
        ));
    }
    proposal.accept();
    let (changes, all) = (update.changes(), update.program().rules());
    let names = |rules: &[usize]| list(rules.iter().map(|&rule| all[rule].name.as_str()));
    let (kept, reset, added) = (changes.kept.len(), names(&changes.reset), names(&changes.added));
    let removed = list(changes.removed.iter().map(String::as_str));
    cx.part.note(format_args!("swapped in {name}: kept {kept}; reset {reset}; added {added}; removed {removed}"));
    cx.part.counters.swaps.add(1);
    Ok(())
}
