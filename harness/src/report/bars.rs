//! Counts over time, in bars that widen as the run goes on, so that there are never many.

const BARS_MAX: i64 = 240;
const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The bars of all series.
#[derive(Default)]
pub struct Axis {
    /// The first and the last time seen.
    pub span: Option<[i64; 2]>,
    width: i64,
}

/// The bars that aren't empty, in order, each by its start over its width.
#[derive(Default)]
pub struct Series {
    width: i64,
    bars: Vec<(i64, u64)>,
}

/// Each width is a multiple of the one before, so bars merge exactly.
fn wider(width: i64) -> i64 {
    const ROUND: [i64; 11] = [
        5 * SECOND,
        10 * SECOND,
        30 * SECOND,
        MINUTE,
        5 * MINUTE,
        10 * MINUTE,
        30 * MINUTE,
        HOUR,
        3 * HOUR,
        6 * HOUR,
        DAY,
    ];
    match ROUND.into_iter().find(|&round| round > width) {
        Some(round) if width >= SECOND => round,
        Some(_) if 10_i64.pow(width.ilog10()) == width => 5 * width,
        _ => 2 * width,
    }
}

impl Axis {
    /// Takes in a time, and gives it. One that is late counts as the clock's.
    pub fn reach(&mut self, time: i64) -> i64 {
        let [first, last] = self.span.get_or_insert([time; 2]);
        (*last, self.width) = (time.max(*last), self.width.max(1));
        while last.div_euclid(self.width).saturating_sub(first.div_euclid(self.width)) >= BARS_MAX {
            self.width = wider(self.width);
        }
        *last
    }

    pub fn count(&mut self, series: &mut Series, time: i64) {
        let bar = self.reach(time).div_euclid(self.width);
        if series.width != self.width {
            *series = Series { width: self.width, bars: self.merged(series) };
        }
        add(&mut series.bars, bar, 1);
    }

    fn merged(&self, series: &Series) -> Vec<(i64, u64)> {
        let mut bars = Vec::new();
        series.bars.iter().for_each(|&(bar, count)| add(&mut bars, bar.div_euclid(self.width / series.width), count));
        bars
    }

    pub fn width(&self) -> Option<u64> {
        self.span.map(|_| self.width.unsigned_abs())
    }

    /// When each bar starts.
    pub fn starts(&self) -> impl Iterator<Item = i64> {
        let bars = self.span.map(|[first, last]| first.div_euclid(self.width)..=last.div_euclid(self.width));
        bars.into_iter().flatten().map(|bar| bar.saturating_mul(self.width))
    }

    /// The counts that aren't zero, each with its place among the starts.
    pub fn counts(&self, series: &Series) -> Vec<(i64, u64)> {
        let first = self.span.map_or(0, |[first, _]| first.div_euclid(self.width));
        self.merged(series).into_iter().map(|(bar, count)| (bar - first, count)).collect()
    }
}

fn add(bars: &mut Vec<(i64, u64)>, bar: i64, count: u64) {
    match bars.last_mut() {
        Some(last) if last.0 == bar => last.1 += count,
        _ => bars.push((bar, count)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bar_counts_the_times_within_it_however_often_it_widened() {
        let mut random = fastrand::Rng::with_seed(8);
        for shift in 0..63 {
            let mut times: Vec<i64> = (0..500).map(|_| random.i64(..) >> shift).collect();
            times.sort_unstable();
            let (mut axis, mut series) = (Axis::default(), Series::default());
            times[..300].iter().for_each(|&time| axis.count(&mut series, time));
            axis.reach(times[499]);
            let starts: Vec<i64> = axis.starts().collect();
            let mut expected = Vec::new();
            times[..300]
                .iter()
                .for_each(|time| add(&mut expected, starts.partition_point(|it| it <= time) as i64 - 1, 1));
            assert!(starts.len() <= BARS_MAX as usize);
            assert_eq!(axis.counts(&series), expected, "shift {shift}");
        }
    }
}
