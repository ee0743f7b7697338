use super::*;
use crate::machine::{Reader, Writer};
use crate::store::keys::mix;

fn history(horizon: usize) -> History {
    History::new(&Causes::default(), horizon, false).ok().unwrap()
}

fn add(history: &mut History, position: u64, id: Option<Id<'_>>, causes: &[Id<'_>]) -> u64 {
    causes.iter().for_each(|&cause| history.link_id(cause, position));
    let serial = history.graph.add(if id.is_some() { Origin::Named } else { Origin::Unnamed }, position);
    history.set_id(id, position, serial);
    serial
}

fn restored(saved: &History, events: u64) -> History {
    let (mut out, mut new) = (Writer::default(), history(saved.graph.horizon as usize));
    saved.save(&mut out);
    assert!(new.restore(&mut Reader(&out.0), events).is_ok());
    new
}

/// From sparse forests, through processes that exchange messages, to graphs too wide for any clock.
#[test]
fn ancestry_is_reachability_within_the_horizon() {
    const EVENTS: u64 = 600;
    let mut answers = [0; 2];
    for (seed, (horizon, reach, most)) in
        (0..).zip([(1000, 5, 1), (1000, 40, 2), (1000, 300, 3), (100, 90, 2), (63, 30, 3), (127, 100, 6), (200, 20, 1)])
    {
        let (mut history, mut state) = (history(horizon), seed);
        let mut random = |below: u64| {
            state = mix(state, 1);
            (state >> 20) % below
        };
        let mut ancestors = vec![vec![false; EVENTS as usize + 1]];
        for effect in 1..=EVENTS {
            let causes: Vec<u64> =
                (0..random(most + 1)).filter_map(|_| effect.checked_sub(2 + random(reach))).map(|it| it + 1).collect();
            let ids: Vec<Id<'_>> = causes.iter().map(|&cause| Id::Number(cause as i64)).collect();
            assert_eq!(add(&mut history, effect, None, &ids), effect);
            let is_ancestor =
                |it: u64| causes.iter().any(|&cause| cause == it || ancestors[cause as usize][it as usize]);
            ancestors.push((0..=EVENTS).map(is_ancestor).collect());
            if effect % 97 == 0 {
                history = restored(&history, effect);
            }
            let oldest = effect.saturating_sub(horizon as u64).max(1);
            for later in [effect, oldest + random(effect - oldest + 1)] {
                for _ in 0..40 {
                    let cause = oldest + random(effect - oldest + 1);
                    let expected = ancestors[later as usize][cause as usize];
                    assert_eq!(history.graph.leads(cause, later), expected, "seed {seed}: {cause} to {later}");
                    answers[usize::from(expected)] += 1;
                }
            }
        }
        assert_eq!(history.counters(), CauseCounters { horizon: horizon as u64, ..CauseCounters::default() });
    }
    assert!(answers.iter().all(|&count| count > 10_000), "{answers:?}");
}

#[test]
fn causes_that_cannot_be_followed_are_counted() {
    let mut history = history(3);
    let first = add(&mut history, 1, Some(Id::Text("first")), &[Id::Text("first"), Id::Text("nobody"), Id::Number(3)]);
    add(&mut history, 2, None, &[Id::Text("later"), Id::Text("later")]);
    add(&mut history, 3, None, &[Id::Number(1)]);
    let later = add(&mut history, 4, Some(Id::Text("later")), &[Id::Text("2")]);
    assert!(history.graph.leads(2, later));
    (5..=8).for_each(|position| _ = add(&mut history, position, None, &[]));
    let mut history = restored(&history, 8);
    let last = add(&mut history, 9, None, &[Id::Text("first"), Id::Number(2)]);
    assert!(history.graph.leads(first, last));
    let CauseCounters { unknown, late, beyond_horizon, .. } = history.counters();
    assert_eq!([unknown, late, beyond_horizon], [2, 4, 2]);
}

#[test]
fn a_position_is_found_among_derived_events() {
    let (mut history, mut serials) = (history(50), Vec::new());
    for position in 1..=12 {
        serials.push(add(&mut history, position, None, &[]));
        (0..position % 3).for_each(|_| _ = history.graph.add(Origin::Made, position));
        let found: Vec<_> = (1..=position).filter_map(|earlier| history.graph.unnamed_at(earlier)).collect();
        assert_eq!(found, serials);
    }
}

#[test]
fn only_the_plain_spelling_of_a_number_is_that_number() {
    assert!(matches!(Id::parse("-12"), Id::Number(-12)) && matches!(Id::parse("0"), Id::Number(0)));
    for text in ["007", "+7", "-0", "", "7 ", "9223372036854775808"] {
        assert!(matches!(Id::parse(text), Id::Text(_)), "{text}");
    }
}
