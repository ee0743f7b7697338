//! Draws latencies against their percentiles, as SVG. Both axes are logarithmic, so that the tail has room.

use std::fmt::Write;

use followby::Latencies;

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 440.0;
const LEFT: f64 = 72.0;
const RIGHT: f64 = WIDTH - 44.0;
const TOP: f64 = 92.0;
const BOTTOM: f64 = HEIGHT - 56.0;
const POINTS: u32 = 300;
const COLOURS: [&str; 2] = ["#1f6feb", "#bf5b04"];

struct Axes {
    /// The count of nines in the last percentile.
    nines: u32,
    /// The powers of ten of the shortest and the longest time, in nanoseconds.
    powers: [u32; 2],
}

impl Axes {
    fn x(&self, nines: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * nines / f64::from(self.nines)
    }

    fn y(&self, nanos: f64) -> f64 {
        let [low, high] = self.powers.map(f64::from);
        BOTTOM - (BOTTOM - TOP) * (nanos.max(1.0).log10() - low) / (high - low)
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}

fn time(nanos: u64) -> String {
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1000, "µs")];
    let (size, unit) = units.into_iter().find(|&(size, _)| nanos >= size).unwrap_or((1, "ns"));
    let value = nanos as f64 / size as f64;
    let digits = format!("{value:.*}", if value < 10.0 { 2 } else { usize::from(value < 100.0) });
    format!(
        "{} {unit}",
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits }
    )
}

fn percentile(nines: u32) -> String {
    match nines as usize {
        0 => "0%".to_owned(),
        1 => "90%".to_owned(),
        2 => "99%".to_owned(),
        nines => format!("99.{}%", "9".repeat(nines - 2)),
    }
}

/// At most two curves, each with its label. `title` has no control characters.
pub fn svg(title: &str, curves: &[(String, &Latencies)]) -> String {
    let all = || curves.iter().map(|(_, latencies)| latencies);
    let low = all().map(|it| it.quantile(0.0).max(1).ilog10()).min().unwrap_or(0);
    let high = all().map(|it| it.quantile(1.0).max(1).ilog10() + 1).max().unwrap_or(1);
    let nines = all().map(|it| (it.count().max(2) - 1).ilog10() + 1).max().unwrap_or(1);
    let axes = Axes { nines, powers: [low, high] };
    let mut out = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{HEIGHT}\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" \
         font-family=\"sans-serif\" font-size=\"12\" fill=\"#24292f\">\n<title>{title}</title>\n\
         <rect width=\"{WIDTH}\" height=\"{HEIGHT}\" fill=\"#fff\"/>\n\
         <text x=\"{LEFT}\" y=\"28\" font-size=\"16\" font-weight=\"bold\">{title}</text>\n",
        title = escaped(title)
    );
    let mut line = |text: std::fmt::Arguments<'_>| writeln!(out, "{text}").expect("a string takes any write");
    for power in low..=high {
        let (y, label) = (axes.y(10_f64.powi(power as i32)), time(10_u64.pow(power)));
        line(format_args!("<path d=\"M{LEFT} {y:.1}H{RIGHT}\" stroke=\"#d8dee4\"/>"));
        line(format_args!("<text x=\"{}\" y=\"{:.1}\" text-anchor=\"end\">{label}</text>", LEFT - 8.0, y + 4.0));
    }
    for nines in 0..=nines {
        let (x, label) = (axes.x(nines.into()), percentile(nines));
        line(format_args!("<path d=\"M{x:.1} {TOP}V{BOTTOM}\" stroke=\"#d8dee4\"/>"));
        line(format_args!("<text x=\"{x:.1}\" y=\"{}\" text-anchor=\"middle\">{label}</text>", BOTTOM + 18.0));
    }
    let middle = (LEFT + RIGHT) / 2.0;
    line(format_args!(
        "<text x=\"{middle}\" y=\"{}\" text-anchor=\"middle\">Percentile of events</text>",
        HEIGHT - 14.0
    ));
    for (((label, latencies), colour), y) in curves.iter().zip(COLOURS).zip([52, 72]) {
        // Past its last event, a curve has nothing to say.
        let last = (latencies.count().max(1) as f64).log10();
        let point = |step: u32| {
            let nines = last * f64::from(step) / f64::from(POINTS);
            let quantile = if step == POINTS { 1.0 } else { 1.0 - 10_f64.powf(-nines) };
            format!("{:.1},{:.1}", axes.x(nines), axes.y(latencies.quantile(quantile) as f64))
        };
        let points = (0..=POINTS).map(point).collect::<Vec<_>>().join(" ");
        line(format_args!("<polyline points=\"{points}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"2\"/>"));
        let [p50, p99, p9999, max] = latencies.summary().map(time);
        line(format_args!("<path d=\"M{LEFT} {}h20\" stroke=\"{colour}\" stroke-width=\"2\"/>", y - 4));
        let legend = format!("{}: p50 {p50}, p99 {p99}, p99.99 {p9999}, max {max}", escaped(label));
        line(format_args!("<text x=\"{}\" y=\"{y}\">{legend}</text>", LEFT + 28.0));
    }
    out + "</svg>\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_three_digits_and_a_unit() {
        let times = [0, 100, 1000, 1234, 56_789, 100_000, 2_500_000_000].map(time);
        assert_eq!(times, ["0 ns", "100 ns", "1 µs", "1.23 µs", "56.8 µs", "100 µs", "2.5 s"]);
    }
}
