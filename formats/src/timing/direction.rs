//! Tells from its first steps in time that an input runs newest first.

/// So many steps settle it.
const STEPS_MAX: u32 = 32;
/// An input that runs newest first may have a few events out of that order too.
const FORWARD_MAX: u32 = 3;
/// An input whose time stands still for this long is watched no more.
const TIMES_MAX: u32 = 1 << 16;

#[derive(Debug, Default)]
pub(crate) struct Direction {
    last: Option<i64>,
    times: u32,
    forward: u32,
    backward: u32,
    has_warned: bool,
}

impl Direction {
    pub fn is_settled(&self) -> bool {
        self.forward > FORWARD_MAX || self.forward + self.backward >= STEPS_MAX || self.times >= TIMES_MAX
    }

    pub fn watch(&mut self, mut times: impl Iterator<Item = i64>) {
        while !self.is_settled()
            && let Some(time) = times.next()
        {
            let last = self.last.replace(time).unwrap_or(time);
            self.forward += u32::from(time > last);
            self.backward += u32::from(time < last);
            self.times += 1;
        }
    }

    /// By what has been seen so far.
    pub fn is_newest_first(&self) -> bool {
        self.backward >= 2 + 8 * self.forward
    }

    /// Given at most once.
    pub fn warning(&mut self, has_ended: bool) -> Option<String> {
        let is_due = (has_ended || self.is_settled()) && self.is_newest_first();
        (is_due && !std::mem::replace(&mut self.has_warned, true))
            .then(|| "it runs newest first, so nearly every event is late; --sort puts them in time order".to_owned())
    }
}
