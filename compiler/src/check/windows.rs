//! Data windows, and the statistical views that may end a chain of them.

use followby_kernel::tables::{Batching, MathFunction, OpKind, Size};

use super::headings::heading;
use super::names::{Meaning, suggest};
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::query::{Function, Rows, Store, Window};
use crate::syntax::ast::{self, Expr, ExprKind};
use crate::term::{DOUBLE, INT, LONG, OBJECT, Term};

/// Each window, and the arguments that it takes.
const WINDOWS: [(&str, &str); 21] = [
    ("length", "a count"),
    ("time", "a period"),
    ("keepall", "no argument"),
    ("lastevent", "no argument"),
    ("firstevent", "no argument"),
    ("firstlength", "a count"),
    ("firsttime", "a period"),
    ("time_accum", "a period"),
    ("unique", "one or more keys"),
    ("firstunique", "one or more keys"),
    ("groupwin", "one or more keys"),
    ("ext_timed", "a time in milliseconds, and a period"),
    ("time_order", "a time in milliseconds, and a period"),
    ("timetolive", "a time in milliseconds"),
    ("sort", "a count, and one or more keys"),
    ("rank", "one or more keys, a count, and one or more keys"),
    ("length_batch", "a count"),
    ("time_batch", "a period, and then a reference point in milliseconds or keywords, or both"),
    ("time_length_batch", "a period and a count, and then keywords if any"),
    ("ext_timed_batch", "a time in milliseconds and a period, and then a reference point if any"),
    ("weighted_avg", "a value and a weight, and then any more columns"),
];
const UNSUPPORTED: [&str; 6] = ["merge", "expr", "expr_batch", "size", "linest", "correl"];

/// The columns of a statistical view.
type Derived = Vec<(String, Meaning)>;

impl Checker<'_> {
    /// Gives a view its store. The view's events are in scope.
    pub(super) fn windows(
        &mut self,
        view: usize,
        written: &[ast::Window],
        may_derive: bool,
    ) -> Checked<Option<Derived>> {
        let (mut store, mut derived, mut keys) = (Store::default(), None, Vec::new());
        for (position, window) in written.iter().enumerate() {
            let name = window.name.text.to_ascii_lowercase();
            if let Some(at) = window.descending.iter().position(|&it| it).filter(|_| name != "sort" && name != "rank") {
                return Err(Diagnostic::error("only `sort` and `rank` take `desc`", window.args[at].span));
            }
            match (name.as_str(), &window.args[..]) {
                ("groupwin", _) if position > 0 => {
                    return Err(Diagnostic::unsupported("`groupwin` after another window", window.span));
                }
                ("groupwin", args @ [_, ..]) => {
                    store.pane_key = self.window_key(args)?;
                    keys = args.iter().map(|arg| heading(arg, self.source)).collect();
                }
                ("weighted_avg", [_, _, ..]) | ("uni", [_, ..]) if may_derive && position + 1 == written.len() => {
                    let keys = keys.iter().cloned().zip(store.pane_key.iter().map(|&key| Meaning::Value(key)));
                    derived = Some(self.statistics(&name, &window.args)?.into_iter().chain(keys).collect());
                    (self.query.select.group_by, self.query.select.is_derived) = (store.pane_key.clone(), true);
                }
                ("weighted_avg", [_, _, ..]) | ("uni", [_, ..]) => {
                    let error = Diagnostic::unsupported(
                        &format!("`{name}` anywhere but at the end of a lone stream"),
                        window.span,
                    );
                    return Err(
                        error.help("`insert into` a stream first, or use the aggregates `sum`, `avg` and `stddev`")
                    );
                }
                _ => {
                    self.data_window(&name, window, &mut store)?;
                    store.keeps_rows = true;
                }
            }
        }
        store.reclaim = self.draft.reclaim.filter(|_| !store.pane_key.is_empty() && store.keeps_rows);
        self.query.views[view].rows = Rows::Own(store);
        Ok(derived)
    }

    pub(super) fn add_size(&mut self, term: Term) -> Size {
        self.query.sizes.push(term);
        self.query.sizes.len() as Size - 1
    }

    fn length(&mut self, count: &Expr) -> Checked<Size> {
        self.positive_setting(count, "a window's length", false).map(|term| self.add_size(term))
    }

    fn duration(&mut self, period: &Expr) -> Checked<Size> {
        self.positive_setting(period, "a window's period", true).map(|term| self.add_size(term))
    }

    fn constant_size(&mut self, value: i64) -> Size {
        let term = self.terms.whole(value, LONG);
        self.add_size(term)
    }

    fn stamp(&mut self, stamp: &Expr) -> Checked<Term> {
        self.typed(stamp, &[LONG, INT], "a time is needed here, as a whole number of milliseconds")
    }

    fn window_key(&mut self, keys: &[Expr]) -> Checked<Vec<Term>> {
        if let Some(extra) = keys.get(followby_kernel::limits::KEY_PARTS_MAX) {
            return Err(Diagnostic::error(
                format!("too many keys: the limit is {}", followby_kernel::limits::KEY_PARTS_MAX),
                extra.span,
            ));
        }
        keys.iter().map(|key| self.value(key)).collect()
    }

    /// The arguments from `size` on are a count and the keys to sort by.
    fn sort(&mut self, window: &ast::Window, size: usize, is_ranking: bool) -> Checked<Window> {
        let key = |checker: &mut Self, (key, &is_descending): (&Expr, &bool)| match checker.value(key)? {
            term if checker.terms.ty(term) == OBJECT => Err(Diagnostic::error("an object has no order", key.span)),
            term => Ok((term, is_descending)),
        };
        let order = window
            .args
            .iter()
            .zip(&window.descending)
            .skip(size + 1)
            .map(|it| key(self, it))
            .collect::<Checked<_>>()?;
        Ok(Window::Sort { size: self.length(&window.args[size])?, order, is_ranking })
    }

    fn data_window(&mut self, name: &str, written: &ast::Window, store: &mut Store) -> Checked<()> {
        let count_at = |checker: &mut Self| {
            let is_count = |arg: &Expr| checker.value(arg).is_ok_and(|term| !checker.terms.reads(term).tags);
            written.args.iter().position(is_count).filter(|&at| at > 0 && at + 1 < written.args.len())
        };
        let window = match (name, &written.args[..]) {
            ("keepall", []) => return Ok(()),
            ("length", [count]) => Window::Length(self.length(count)?),
            ("time", [period]) => Window::Time(self.duration(period)?),
            ("lastevent", []) => Window::Length(self.constant_size(1)),
            ("firstevent", []) => Window::FirstLength(self.constant_size(1)),
            ("firstlength", [count]) => Window::FirstLength(self.length(count)?),
            ("firsttime", [period]) => Window::FirstTime(self.duration(period)?),
            ("time_accum", [period]) => Window::Accumulate(self.duration(period)?),
            ("unique", keys @ [_, ..]) => Window::Unique(self.window_key(keys)?),
            ("firstunique", keys @ [_, ..]) => Window::FirstUnique { keys: self.window_key(keys)?, is_primary: false },
            ("ext_timed", [stamp, period]) => Window::Stamped(self.stamp(stamp)?, self.duration(period)?),
            ("time_order", [stamp, period]) => Window::Until(self.stamp(stamp)?, self.duration(period)?),
            ("timetolive", [stamp]) => Window::Until(self.stamp(stamp)?, self.constant_size(0)),
            ("sort", [_, _, ..]) => self.sort(written, 0, false)?,
            ("rank", args) if let Some(size) = count_at(self) => {
                store.windows.push(Window::Unique(self.window_key(&args[..size])?));
                self.sort(written, size, true)?
            }
            _ if let Some(batching) = self.batching(name, &written.args)? => {
                return store
                    .batching
                    .replace(batching)
                    .map_or(Ok(()), |_| Err(Diagnostic::error("a stream takes one batch window", written.span)));
            }
            _ => return Err(misfit(name, written)),
        };
        // A ranking acts when the others have.
        let at = store.windows.iter().position(|known| matches!(known, Window::Sort { is_ranking: true, .. }));
        if at.is_some() && matches!(window, Window::Sort { is_ranking: true, .. }) {
            return Err(Diagnostic::unsupported("a second `rank`", written.span));
        }
        store.windows.insert(at.unwrap_or(store.windows.len()), window);
        Ok(())
    }

    fn batching(&mut self, name: &str, mut args: &[Expr]) -> Checked<Option<(Batching, Option<Term>)>> {
        let (mut batching, mut stamp) = (Batching::default(), None);
        if let ("time_batch" | "time_length_batch", [rest @ .., Expr { kind: ExprKind::Text(keywords), span }]) =
            (name, args)
        {
            for keyword in
                keywords.split(',').map(|keyword| keyword.trim().to_ascii_lowercase()).filter(|it| !it.is_empty())
            {
                if keyword != "force_update" && keyword != "start_eager" {
                    return Err(Diagnostic::error(
                        "the keywords of a batch window are `FORCE_UPDATE` and `START_EAGER`",
                        *span,
                    ));
                }
                (batching.is_forced, batching.is_eager) = (true, batching.is_eager || keyword == "start_eager");
            }
            args = rest;
        }
        let (period, length, origin) = match (name, args) {
            ("length_batch", [length]) => (None, Some(length), None),
            ("time_length_batch", [period, length]) => (Some(period), Some(length), None),
            ("time_batch", [period, origin @ ..]) if origin.len() < 2 => (Some(period), None, origin.first()),
            ("ext_timed_batch", [time, period, origin @ ..]) if origin.len() < 2 => {
                stamp = Some(self.stamp(time)?);
                (Some(period), None, origin.first())
            }
            _ => return Ok(None),
        };
        batching.period = period.map(|period| self.duration(period)).transpose()?;
        batching.length = length.map(|length| self.length(length)).transpose()?;
        if let Some(origin) = origin {
            let (millis, unit) = (self.setting(origin, Self::stamp)?, self.terms.whole(1_000_000, LONG));
            let nanos = self.terms.op(OpKind::SaturatingMultiply, millis, unit, LONG);
            // As in Esper, an eager start sets the grid itself.
            batching.origin = (!batching.is_eager).then(|| self.add_size(nanos));
        }
        Ok(Some((batching, stamp)))
    }

    /// `weighted_avg` and `uni`, as aggregates. With no rows, their values are NaN.
    fn statistics(&mut self, name: &str, args: &[Expr]) -> Checked<Derived> {
        let (own, extra) = args.split_at(if name == "uni" { 1 } else { 2 });
        let numbers = own.iter().map(|arg| self.number(arg)).collect::<Checked<Vec<_>>>()?;
        let extra =
            extra.iter().map(|arg| Ok((heading(arg, self.source), self.value(arg)?))).collect::<Checked<Vec<_>>>()?;
        let (value, nan) = (self.terms.widen(numbers[0], DOUBLE), self.terms.double(f64::NAN));
        self.draft.aggregates = Some(Vec::new());
        let mut columns = if let Some(&weight) = numbers.get(1) {
            let weight = self.terms.widen(weight, DOUBLE);
            let product = self.terms.op(OpKind::MultiplyDouble, value, weight, DOUBLE);
            let counted = self.terms.op(OpKind::WherePresent, weight, value, DOUBLE);
            let [total, weights] = [product, counted].map(|term| self.plain_aggregate(Function::Sum, term, DOUBLE));
            vec![("average", self.terms.op(OpKind::Average, total, weights, DOUBLE))]
        } else {
            let (total, zero) = (self.plain_aggregate(Function::Sum, value, DOUBLE), self.terms.double(0.0));
            let [of_sample, of_all] =
                [true, false].map(|of_sample| self.plain_aggregate(Function::Variance { of_sample }, value, DOUBLE));
            let [deviation, deviation_of_all] =
                [of_sample, of_all].map(|it| self.terms.unary(OpKind::Math(MathFunction::Sqrt), it, DOUBLE));
            let mean = self.plain_aggregate(Function::Mean, value, DOUBLE);
            let rest =
                [("stddev", deviation), ("stddevpa", deviation_of_all), ("variance", of_sample), ("average", mean)];
            let first = [
                ("datapoints", self.plain_aggregate(Function::Count, value, LONG)),
                ("total", self.terms.op(OpKind::Coalesce, total, zero, DOUBLE)),
            ];
            first
                .into_iter()
                .chain(rest.map(|(name, term)| (name, self.terms.op(OpKind::Coalesce, term, nan, DOUBLE))))
                .collect()
        }
        .into_iter()
        .map(|(name, term)| (name.to_owned(), Meaning::Value(term)))
        .collect::<Derived>();
        columns.extend(extra.into_iter().map(|(name, term)| (name, Meaning::Value(self.latest(term)))));
        self.query.select.aggregates = self.draft.aggregates.take().unwrap_or_default();
        Ok(columns)
    }
}

fn misfit(name: &str, window: &ast::Window) -> Diagnostic {
    let known = WINDOWS.into_iter().chain([("uni", "a value, and then any more columns")]);
    match known.clone().find(|(known, _)| *known == name) {
        Some((_, takes)) => Diagnostic::error(format!("`{name}` takes {takes}"), window.span),
        None if UNSUPPORTED.contains(&name) => {
            Diagnostic::unsupported(&format!("the window `{name}`"), window.name.span)
        }
        None => suggest(
            Diagnostic::error(format!("there is no window `{name}`"), window.name.span),
            &window.name,
            known.map(|(name, _)| name),
        ),
    }
}
