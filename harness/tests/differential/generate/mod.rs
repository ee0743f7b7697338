//! Makes random cases from a seed, or from a fuzzer's bytes.
//!
//! Values come from small pools, shared by events and rules, so that keys meet and thresholds are hit exactly.
//! Times lie on a grid, so that timers tie with events and with each other.

mod expr;
mod pattern;
mod query;
mod recognize;
pub mod scenarios;

use std::collections::VecDeque;

use fastrand::Rng;

use crate::syntax::Tag;
use crate::value::{Event, Field, Input, Value};

const HALF_SECOND: i64 = 500_000_000;

/// Lengths on both sides of a machine word, and long texts that differ only at their ends.
const TEXTS: [&str; 9] = [
    "X",
    "Y",
    "XY",
    "",
    "XSEVEN7",
    "XSEVEN78",
    "a text that is too long for any word, the first",
    "a text that is too long for any word, the other",
    "Xé€",
];
const EXTREME_INTS: [i32; 4] = [i32::MIN, i32::MAX, -1, i32::MAX - 1];
const EXTREME_LONGS: [i64; 6] = [i64::MIN, i64::MAX, -1, 1 << 32, 1 << 53, (1 << 53) + 1];
const EXTREME_DOUBLES: [f64; 7] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0, -1.5, 9007199254740992.0];

pub struct Generator {
    /// The first choices, a byte each.
    script: VecDeque<u8>,
    random: Rng,
    /// The types that filters read.
    types: Vec<usize>,
    has_variables: bool,
    /// Patterns use the causal operators.
    has_causes: bool,
    /// A step may bind the tag of the one before it, whose event is then no longer of the match.
    rebinds: bool,
    /// How many values `k` takes.
    keys: usize,
    /// How many values `j`, `n` and `v` take.
    levels: usize,
    texts: Vec<&'static str>,
    null_percent: usize,
    extreme_percent: usize,
    tags: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self::scripted(seed, &[])
    }

    /// Rules are made before events, so a small change to a short script is a small change to the rules.
    pub fn scripted(seed: u64, script: &[u8]) -> Self {
        let mut new = Generator {
            script: script.iter().copied().collect(),
            random: Rng::with_seed(seed),
            types: Vec::new(),
            has_variables: false,
            has_causes: false,
            rebinds: true,
            keys: 0,
            levels: 0,
            texts: Vec::new(),
            null_percent: 0,
            extreme_percent: 0,
            tags: 0,
        };
        new.types = (0..new.pick(&[1, 2, 2, 3, 3, 4])).collect();
        new.keys = new.pick(&[1, 2, 2, 3, 5]);
        new.levels = new.pick(&[3, 5, 10]);
        new.texts = new.several(2, 3, |new| new.pick(&TEXTS));
        new.null_percent = new.pick(&[0, 0, 5, 15]);
        new.extreme_percent = new.pick(&[0, 0, 0, 15]);
        new
    }

    pub fn binding_tags_once(self) -> Self {
        Self { rebinds: false, ..self }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.script.pop_front().map_or_else(|| self.random.usize(..end), |byte| usize::from(byte) * end / 256)
    }

    pub fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.below(high - low + 1)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    fn maybe<T>(&mut self, percent: usize, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.percent(percent).then(|| make(self))
    }

    fn several<T>(&mut self, low: usize, high: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.between(low, high)).map(|_| make(self)).collect()
    }

    fn new_tag(&mut self) -> Tag {
        self.tags += 1;
        Tag(self.tags - 1)
    }

    fn some_type(&mut self) -> usize {
        self.pick(&self.types.clone())
    }

    /// A value that can be written in a rule.
    pub fn ordinary(&mut self, field: Field) -> Value {
        match field {
            Field::K => Value::Int(self.below(self.keys) as i32),
            Field::J => Value::Int(self.below(self.levels) as i32),
            Field::Id | Field::N => Value::Long(self.below(self.levels) as i64),
            Field::V => Value::Double(self.below(self.levels * 2) as f64 / 2.0),
            Field::S => Value::Text(self.pick(&self.texts.clone()).into()),
            Field::F => Value::Bool(self.percent(50)),
            Field::P => Value::Int(self.below(4) as i32),
        }
    }

    fn event(&mut self, ty: usize, id: usize) -> Event {
        let fields = Field::ALL.map(|field| match (field, self.percent(self.extreme_percent)) {
            (Field::Id, _) => Value::Long(id as i64),
            _ if self.percent(self.null_percent) => Value::Null,
            (Field::K | Field::J, true) => Value::Int(self.pick(&EXTREME_INTS)),
            (Field::N, true) => Value::Long(self.pick(&EXTREME_LONGS)),
            (Field::V, true) => Value::Double(self.pick(&EXTREME_DOUBLES)),
            _ => self.ordinary(field),
        });
        Event { ty, fields: fields.to_vec() }
    }

    /// Events that come in bursts of one type, of up to `burst` events. Time passes after about one in `pace`.
    fn inputs(&mut self, count: usize, burst: usize, pace: usize) -> Vec<Input> {
        let mut now = self.pick(&[0, 0, 7 * HALF_SECOND, 1_700_000_000_000_000_000]);
        let late_percent = self.pick(&[0, 0, 8]);
        let off_grid_percent = self.pick(&[0, 0, 0, 20]);
        let mut inputs: Vec<Input> = self.maybe(70, |_| Input::Clock(now)).into_iter().collect();
        while inputs.len() < count {
            let ty = self.some_type();
            for _ in 0..self.between(burst.div_ceil(4), burst) {
                if self.below(pace) == 0 {
                    now += HALF_SECOND * self.pick(&[0, 0, 1, 1, 1, 2, 2, 3, 7]);
                }
                let time = match (self.percent(late_percent), self.percent(off_grid_percent)) {
                    (true, _) => (now - 3 * HALF_SECOND).max(0),
                    (_, true) => (now + self.pick(&[-1, 1])).max(0),
                    _ => now,
                };
                let is_clock = self.below(20 * burst) == 0;
                inputs.push(if is_clock {
                    Input::Clock(time)
                } else {
                    Input::Event(time, self.event(ty, inputs.len()))
                });
            }
        }
        inputs.extend(self.maybe(80, |it| Input::Clock(now + it.pick(&[2, 20]) * HALF_SECOND)));
        inputs
    }

    /// Lulls and bursts, between which the clock may jump ahead.
    fn seasons(&mut self) -> Vec<Input> {
        const MINUTE: i64 = 120 * HALF_SECOND;
        let mut all: Vec<Input> = Vec::new();
        for _ in 0..self.between(2, 5) {
            let (count, burst, pace) = self.pick(&[(12, 1, 1), (30, 1, 2), (30, 4, 3), (60, 20, 12), (70, 150, 40)]);
            let season = self.inputs(count, burst, pace);
            let jump = self.pick(&[0, 0, 0, 2 * HALF_SECOND, 30 * HALF_SECOND, MINUTE, 60 * MINUTE, 600_000 * MINUTE]);
            let on_grid = |input: &Input| input.time() / HALF_SECOND * HALF_SECOND;
            let shift = all.iter().map(on_grid).max().map_or(0, |end| end + jump - on_grid(&season[0]));
            for input in season {
                all.push(match input {
                    Input::Clock(time) => Input::Clock(time + shift),
                    Input::Event(time, mut event) => {
                        event.fields[Field::Id as usize] = Value::Long(all.len() as i64);
                        Input::Event(time + shift, event)
                    }
                });
            }
        }
        all
    }
}
