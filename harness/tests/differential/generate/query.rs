//! Makes stream queries, as text. The interpreter doesn't know them, so the simulation has another model for them.
//!
//! The statements of query `n` are named `q<n>` or `q<n>-<role>`, and all that they declare ends in `n`.

use super::Generator;
use super::expr::{KEYS, NUMBERS};
use crate::syntax::{Expr, Subject, Tag};
use crate::value::{Field, TYPE_NAMES, joined};

impl Generator {
    pub(super) fn query(&mut self, number: usize) -> String {
        let (ty, key) = (self.type_name(), self.key());
        let (helpers, select) = match self.below(20) {
            0..9 => (String::new(), self.over_one_stream(ty)),
            9..12 => (String::new(), self.join()),
            12 => {
                let inner = format!("{}{}", self.type_name(), self.sliding_window());
                (String::new(), self.subquery(&inner))
            }
            13..15 => {
                let end = match self.below(3) {
                    0 => String::new(),
                    1 => format!(" terminated after {}", self.constant_period()),
                    _ => format!(" terminated by {ty}({})", self.constant_test(Subject::Current)),
                };
                let select = format!("context C{number} {}", self.over_one_stream(ty));
                (format!("create context C{number} partition by {key} from {ty}{end};\n"), select)
            }
            15..18 => {
                let (name, window) = (format!("W{number}"), self.window());
                let mut helpers = format!("@name('q{number}-store') create window {name}{window} as {ty};\n");
                helpers +=
                    &format!("@name('q{number}-fill') insert into {name} select * from {};\n", self.filtered(ty));
                helpers += &self.or_nothing(70, |it| format!("@name('q{number}-edit') {};\n", it.edit(&name)));
                let select = if self.percent(40) { self.subquery(&name) } else { self.select_over(&name, &[], false) };
                (helpers, select)
            }
            _ => {
                let (name, key) = (format!("T{number}"), self.pick(&[Field::K, Field::S]));
                let columns = Field::ALL.map(|field| {
                    format!("{} {}{}", field.name(), field.type_name(), if field == key { " primary key" } else { "" })
                });
                let (key, values) =
                    (key.name(), joined(Field::ALL.map(|it| format!("t0.{0} as {0}", it.name())), ", "));
                let helpers = format!(
                    "@name('q{number}-store') create table {name}({});\n\
                     @name('q{number}-fill') on {ty}({key} is not null) as t0 merge {name} as t1 where t1.{key} = t0.{key} \
                     when not matched then insert select {values} when matched and {} then delete \
                     when matched then update set v = t0.v, j = t1.j + 1;\n",
                    columns.join(", "),
                    self.constant_test(Subject::Tag(Tag(0))),
                );
                (helpers, self.subquery(&name))
            }
        };
        let throttle = self.or_nothing(6, |it| format!("@throttle(c0, {}) ", it.constant_period()));
        // A cap that is never reached takes the statement off the fast routines.
        let cap = self.or_nothing(8, |_| "@cap(64 MB) ".to_owned());
        format!("{helpers}@name('q{number}') {throttle}{cap}{select};\n")
    }

    fn or_nothing(&mut self, percent: usize, make: impl FnOnce(&mut Self) -> String) -> String {
        self.maybe(percent, make).unwrap_or_default()
    }

    fn type_name(&mut self) -> &'static str {
        TYPE_NAMES[self.some_type()]
    }

    fn key(&mut self) -> &'static str {
        self.pick(&KEYS).name()
    }

    fn filtered(&mut self, ty: &str) -> String {
        ty.to_owned() + &self.or_nothing(35, |it| format!("({})", it.constant_test(Subject::Current)))
    }

    fn sliding_window(&mut self) -> String {
        let (length, period, key) = (self.pick(&[1, 2, 3, 7, 20]), self.constant_period(), self.key());
        match self.below(10) {
            0..4 => format!("#length({length})"),
            4..8 => format!("#time({period})"),
            8 => format!("#unique({key})"),
            _ => format!("#groupwin({key})#length(2)"),
        }
    }

    fn window(&mut self) -> String {
        let (length, period) = (self.pick(&[1, 2, 3, 7, 20]), self.constant_period());
        let (key, number, direction) = (self.key(), self.pick(&NUMBERS).name(), self.pick(&["", " desc"]));
        match self.below(32) {
            0 => "#keepall".to_owned(),
            1 => format!("#time_accum({period})"),
            2 => format!("#firstlength({length})"),
            3 => format!("#firsttime({period})"),
            4 => format!("#firstunique({key})#time({period})"),
            5 => format!("#time({period})#unique({key})"),
            6 => format!("#ext_timed(id, {length} msec)"),
            7 => format!("#sort({length}, {number}{direction})"),
            8 => format!("#rank({key}, {length}, {number}{direction})"),
            9 => format!("#length_batch({length})"),
            10 | 11 => format!("#time_batch({period})"),
            12 => format!("#time_length_batch({period}, {length})"),
            13 => format!("#ext_timed_batch(id, {length} msec)"),
            14 => format!("#groupwin({key})#time({period})"),
            15 => format!("#groupwin({key})#length_batch({length})"),
            16 => format!("#time({period})#length({length})"),
            _ => self.sliding_window(),
        }
    }

    /// A field of one of the sources. With none, the one source has no name.
    fn read(&mut self, field: Field, sources: &[Tag]) -> Expr {
        Expr::Field(if sources.is_empty() { Subject::Current } else { Subject::Tag(self.pick(sources)) }, field)
    }

    fn read_any(&mut self, fields: &[Field], sources: &[Tag]) -> Expr {
        let field = self.pick(fields);
        self.read(field, sources)
    }

    fn total(&mut self, sources: &[Tag]) -> String {
        let (number, any) = (self.read_any(&NUMBERS, sources), self.read_any(&Field::ALL, sources));
        match self.below(20) {
            0..3 => "count(*)".to_owned(),
            3..11 => format!("{}({number})", self.pick(&["sum", "sum", "avg", "min", "max", "count"])),
            11 => format!("sum({number} * {})", self.read_any(&NUMBERS, sources)),
            12 | 13 => format!("{}({number})", self.pick(&["stddev", "median", "avedev"])),
            14 => format!("{}(distinct {number})", self.pick(&["count", "sum", "avg"])),
            15 => format!("sum({number}, filter: {})", self.read(Field::F, sources)),
            16 => format!("{}({any}, 1)", self.pick(&["first", "last"])),
            17 => format!("{}({any})", self.pick(&["minever", "maxever", "firstever", "lastever"])),
            _ => format!("{}({any})", self.pick(&["min", "max", "first", "last"])),
        }
    }

    fn over_one_stream(&mut self, ty: &str) -> String {
        let (stream, window) = (self.filtered(ty), self.or_nothing(88, Self::window));
        self.select_over(&(stream + &window), &[], window.matches('#').count() == 1)
    }

    fn select_over(&mut self, from: &str, sources: &[Tag], may_look_back: bool) -> String {
        let is_aggregated = self.percent(if sources.is_empty() { 75 } else { 30 });
        let key = self.maybe(if is_aggregated { 55 } else { 0 }, |it| it.read_any(&KEYS, sources));
        let mut columns: Vec<String> = key.iter().map(Expr::to_string).collect();
        if !is_aggregated || self.percent(20) {
            columns.push(self.read(Field::Id, sources).to_string());
            columns.extend(self.several(0, 2, |it| it.read_any(&Field::ALL, sources).to_string()));
        }
        if is_aggregated {
            columns.extend(self.several(1, 3, |it| it.total(sources)));
        } else if may_look_back && self.percent(40) {
            columns.push(format!("{}({}, {})", self.pick(&["prev", "prior"]), self.between(1, 3), self.key()));
        }
        let (stream, distinct) = (self.pick(&["", "", "", "irstream ", "rstream "]), self.percent(5));
        let columns = joined(columns.iter().enumerate().map(|(index, it)| format!("{it} as c{index}")), ", ");
        let mut text = format!("select {stream}{}{columns} from {from}", if distinct { "distinct " } else { "" });
        if sources.is_empty() {
            text += &self.or_nothing(12, |it| format!(" where {}", it.constant_test(Subject::Current)));
        }
        text.extend(key.map(|key| format!(" group by {key}")));
        text += &self.or_nothing(if is_aggregated { 20 } else { 0 }, |_| " having count(*) > 1".to_owned());
        text += &self.or_nothing(22, |it| {
            let rows = it.pick(&["", "last ", "all ", "first ", "snapshot "]);
            match it.percent(60) {
                true => format!(" output {rows}every {}", it.constant_period()),
                false => format!(" output {rows}every {} events", it.between(2, 9)),
            }
        });
        text + &self.or_nothing(10, |it| format!(" order by c0{}", it.pick(&["", " desc", " limit 2"])))
    }

    /// A test between two sources, which an index can usually serve.
    fn link(&mut self, left: Tag, right: Tag) -> String {
        let (subject, visible, key) = (Subject::Tag(right), [(left, false)], self.pick(&KEYS));
        match self.below(4) {
            0 => self.threshold_test(subject, &visible).to_string(),
            1 => format!("{} and {}", self.key_test(subject, key, &visible), self.threshold_test(subject, &visible)),
            _ => self.key_test(subject, key, &visible).to_string(),
        }
    }

    fn join(&mut self) -> String {
        let sources: Vec<Tag> = (0..self.pick(&[2, 2, 2, 3])).map(Tag).collect();
        let mut from = String::new();
        for (index, &tag) in sources.iter().enumerate() {
            let window = if sources.len() > 2 { "#length(3)".to_owned() } else { self.sliding_window() };
            let ty = self.type_name();
            let source = format!("{}{window} as {tag}", self.filtered(ty));
            from += &match index {
                0 => source,
                _ => {
                    let kind = self.pick(&["inner", "inner", "left outer", "right outer", "full outer"]);
                    let partner = self.pick(&sources[..index]);
                    format!(" {kind} join {source} on {}", self.link(partner, tag))
                }
            };
        }
        self.select_over(&from, &sources, false)
    }

    fn subquery(&mut self, inner: &str) -> String {
        let rows = format!("from {inner} as t1 where {}", self.link(Tag(0), Tag(1)));
        let value = match self.below(5) {
            0 => format!("(select t1.s {rows})"),
            1 => format!("exists (select * {rows})"),
            2 => format!("t0.j in (select t1.j {rows})"),
            _ => {
                format!("(select {}(t1.{}) {rows})", self.pick(&["min", "max", "sum", "count"]), self.pick(&["j", "v"]))
            }
        };
        format!("select t0.id as c0, {value} as c1 from {} as t0", self.type_name())
    }

    fn edit(&mut self, window: &str) -> String {
        let (ty, test) = (self.type_name(), self.link(Tag(0), Tag(1)));
        match self.percent(50) {
            true => format!("on {} as t0 delete from {window} as t1 where {test}", self.filtered(ty)),
            false => {
                format!("on {} as t0 update {window} as t1 set v = t0.v, s = t0.s where {test}", self.filtered(ty))
            }
        }
    }
}
