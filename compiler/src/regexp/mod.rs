//! Regular expressions, compiled to a DFA over the bytes of a whole text.

mod java;

use std::collections::HashMap;

use followby_kernel::limits::REGEXP_BYTES_MAX;
use followby_kernel::tables::Regexp;
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};

use crate::diagnostic::Diagnostic;
use crate::syntax::ast::Span;

/// Of all the automata of a program, which keeps an image within 32-bit offsets.
const ALL_BYTES_MAX: usize = 256 << 20;

/// `earlier` are the program's other automata.
pub fn compile(pattern: &str, earlier: &[Regexp], span: Span) -> Result<Regexp, Diagnostic> {
    let malformed = |cause: &str| Diagnostic::error(format!("this regular expression is malformed: {cause}"), span);
    let too_large = || {
        let limit = REGEXP_BYTES_MAX >> 20;
        Diagnostic::error(format!("this regular expression needs an automaton past the limit of {limit} MB"), span)
            .help("a counted repeat after `.*` doubles it at each count; try several tests, joined by `and` or `or`")
    };
    let translated = java::translate(pattern).map_err(|problem| match problem {
        java::Problem::Unsupported(what) => Diagnostic::unsupported(&format!("{what} in a regular expression"), span),
        java::Problem::Malformed(cause) => malformed(cause),
    })?;
    let syntax = regex_syntax::parse(&translated).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => malformed(&error.kind().to_string()),
        regex_syntax::Error::Translate(error) => malformed(&error.kind().to_string()),
        other => malformed(&other.to_string()),
    })?;
    // The builder's tables are up to four times the size of the kernel's.
    let room = Some(4 * REGEXP_BYTES_MAX);
    let config = thompson::Config::new().which_captures(thompson::WhichCaptures::None).nfa_size_limit(room);
    let nfa = thompson::Compiler::new().configure(config).build_from_hir(&syntax).map_err(|_| too_large())?;
    let config = dense::Config::new().start_kind(StartKind::Anchored).match_kind(MatchKind::All).accelerate(false);
    let config = config.dfa_size_limit(room).determinize_size_limit(room);
    let dfa = dense::Builder::new().configure(config).build_from_nfa(&nfa).map_err(|_| too_large())?;
    let regexp = export(&dfa).filter(|regexp| bytes(regexp) <= REGEXP_BYTES_MAX).ok_or_else(too_large)?;
    if earlier.iter().map(bytes).sum::<usize>() + bytes(&regexp) > ALL_BYTES_MAX {
        let message = format!("the regular expressions together are past the limit of {} MB", ALL_BYTES_MAX >> 20);
        return Err(Diagnostic::error(message, span));
    }
    Ok(regexp)
}

fn bytes(regexp: &Regexp) -> usize {
    size_of_val(&regexp.next[..])
}

/// Numbers the states that can be reached, if 16 bits are enough.
fn export(dfa: &dense::DFA<Vec<u32>>) -> Option<Regexp> {
    let classes: Vec<u8> = (0..=u8::MAX).map(|byte| dfa.byte_classes().get(byte)).collect();
    let samples: Vec<u8> = dfa.byte_classes().representatives(..=u8::MAX).filter_map(|unit| unit.as_u8()).collect();
    let first = dfa.start_state(&start::Config::new().anchored(Anchored::Yes)).ok()?;
    let (mut states, mut numbers) = (vec![first], HashMap::from([(first, 1)]));
    let (mut next, mut accepts) = (vec![0; samples.len()], vec![false]);
    while let Some(&state) = states.get(accepts.len() - 1) {
        accepts.push(dfa.is_match_state(dfa.next_eoi_state(state)));
        for target in samples.iter().map(|&byte| dfa.next_state(state, byte)) {
            if !dfa.is_dead_state(target) && !numbers.contains_key(&target) {
                states.push(target);
                numbers.insert(target, u16::try_from(states.len()).ok()?);
            }
            next.push(if dfa.is_dead_state(target) { 0 } else { numbers[&target] });
        }
    }
    Some(Regexp { classes, class_count: samples.len() as u32, next, accepts })
}
