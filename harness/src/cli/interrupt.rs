//! Ctrl-C and SIGTERM, which ask a run to end at its next pause.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Once};

use followby_formats::Stop;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

const SIGNALS: [i32; 2] = [SIGINT, SIGTERM];

static IS_ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// It is asked for only after [`watch`].
pub fn stop() -> Stop {
    Stop::on(IS_ASKED.clone())
}

/// For an output's pause.
pub fn check() -> io::Result<()> {
    if IS_ASKED.load(Ordering::Relaxed) { Err(ErrorKind::Interrupted.into()) } else { Ok(()) }
}

/// Until this is called, as it is before anything is written, the signals end the process at once. So they still do if
/// the system refuses the handlers.
pub fn watch() {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(install_handlers);
}

fn install_handlers() {
    for signal in SIGNALS {
        _ = flag::register_usize(signal, SIGNAL.clone(), signal as usize);
        _ = flag::register(signal, IS_ASKED.clone());
    }
    #[cfg(unix)]
    {
        // A write past `ulimit -f` then fails as one to a full disk does.
        _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
        _ = signal_hook::iterator::Signals::new(SIGNALS)
            .and_then(|signals| std::thread::Builder::new().name("signals".to_owned()).spawn(|| insist(signals)));
    }
}

/// A run may be far from its next pause, so a second signal ends it at once.
#[cfg(unix)]
fn insist(mut signals: signal_hook::iterator::Signals) {
    /// `timeout` and other wrappers send one signal twice.
    const ECHO_TIME: std::time::Duration = std::time::Duration::from_millis(500);
    let mut first = None;
    for _ in signals.forever() {
        if first.get_or_insert_with(std::time::Instant::now).elapsed() > ECHO_TIME {
            pass_on();
        }
    }
}

/// If a signal came, ends the process by it. Only that tells a shell to leave the loop that runs the command.
pub fn pass_on() {
    let signal @ 1.. = SIGNAL.load(Ordering::SeqCst) as i32 else { return };
    // A container's first process can't signal itself.
    if std::process::id() != 1 {
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(128 + signal);
}
