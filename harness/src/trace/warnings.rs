//! What a replay says, at its end, of the causes that it could not follow.

use followby_kernel::CauseCounters;
use indicatif::HumanCount;

pub fn cause_warnings(counters: &CauseCounters, horizon_asked: usize, events: u64) -> Vec<String> {
    let horizon = HumanCount(counters.horizon);
    let remedy = if counters.horizon < horizon_asked as u64 { "--memory" } else { "--horizon" };
    let or_old = if events > counters.horizon { ", or one from long before the horizon" } else { "" };
    let warnings = [
        (counters.unknown, "cause", format!("named no event of the input{or_old}; ignored")),
        (counters.late, "cause", "came no earlier than the effect; ignored".to_owned()),
        (counters.overruled, "cause", "came with an event whose type is `caused only by` others; ignored".to_owned()),
        (
            counters.beyond_horizon,
            "cause",
            format!("lay beyond the horizon of {horizon} events; taken for roots, unless you raise {remedy}"),
        ),
        (
            counters.inexact_tests,
            "test",
            format!(
                "of ancestry reached beyond the horizon of {horizon} events; taken as false, unless you raise {remedy}"
            ),
        ),
    ];
    let sentence =
        |(count, noun, rest)| format!("{} {noun}{} {rest}", HumanCount(count), if count == 1 { "" } else { "s" });
    warnings.into_iter().filter(|(count, ..)| *count > 0).map(sentence).collect()
}
