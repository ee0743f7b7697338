//! Valid rules and their events, from the tests' generators: the kernel must give the rows of the tests' models.
//!
//! An input is a byte that picks the kind of case, a byte that picks how to run it, a seed of four bytes, and then the
//! generator's first choices.

use crate::generate::{Generator, scenarios};
use crate::simulation::{self, Tally};
use crate::{aggregates, engine, joins, show, verdict};

pub fn run(input: &[u8]) {
    let [kind, way, a, b, c, d, ref script @ ..] = *input else { return };
    let (way, seed) = (usize::from(way), u32::from_le_bytes([a, b, c, d]).into());
    let mut generator = Generator::scripted(seed, script);
    let window = aggregates::WINDOWS[way % aggregates::WINDOWS.len()];
    // The slow kinds have few values.
    let scenario = match kind {
        0..50 => scenarios::nested_patterns,
        50..90 => scenarios::keyed_chains,
        90..130 => scenarios::row_patterns,
        130..155 => scenarios::networks,
        155..180 => scenarios::causal_patterns,
        180..190 => scenarios::causal_networks,
        190..200 => scenarios::scans,
        200..204 => scenarios::wide_patterns,
        204 => scenarios::many_rules,
        205 => scenarios::crowds,
        206 => return aggregates::check_stream(seed, window),
        207 => return aggregates::check_named_window(seed, window),
        208..214 => {
            joins::check(seed);
            return;
        }
        214.. => return simulation::run(&mut generator, &mut Tally::default()).unwrap_or_else(|it| panic!("{it}")),
    };
    let (case, setups) = (scenario(&mut generator), engine::setups());
    show(|| case.rules());
    let setups = [way % 16, way / 16].map(|choice| setups[choice % setups.len()]);
    if let Err(fault) = verdict::check(&case, &setups) {
        panic!("{}", verdict::report(case, fault));
    }
}
