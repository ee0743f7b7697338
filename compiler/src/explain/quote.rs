//! Quotes a rule's own text: on one line, cut short, and with control characters escaped.

use followby_kernel::tables::{CausalOp, OpKind, Site};

use super::study::RuleView;
use crate::causes::HIDDEN;
use crate::diagnostic::printable;
use crate::emit::Awaited;
use crate::rule::{Filter, Source};
use crate::syntax::ast::Span;
use crate::syntax::{one_line, period_text};
use crate::term::{BOOL, DOUBLE, INT, Kind, LONG, TagId, Term};

const CHARACTERS_MAX: usize = 160;

fn cut(mut characters: impl Iterator<Item = char>) -> String {
    let text = printable(&characters.by_ref().take(CHARACTERS_MAX).collect::<String>());
    if characters.next().is_some() { text + "..." } else { text }
}

pub fn name(name: &str) -> String {
    format!("`{}`", cut(name.chars()))
}

impl RuleView<'_> {
    fn text(&self, span: Span) -> String {
        cut(one_line(self.study.source, span))
    }

    pub fn quote(&self, span: Span) -> String {
        format!("`{}`", self.text(span))
    }

    pub fn tag_name(&self, tag: TagId) -> String {
        name(&self.rule.tags[tag as usize].name)
    }

    pub fn quote_filter(&self, tag: Option<TagId>, filter: &Filter) -> String {
        let name = tag.map(|tag| &self.rule.tags[tag as usize].name).filter(|name| !name.starts_with(HIDDEN));
        let tag = name.map(|name| cut(name.chars()) + "=");
        format!("`{}{}`", tag.unwrap_or_default(), self.text(filter.span))
    }

    pub fn quote_term(&self, term: Term, within: Span) -> String {
        format!("`{}`", self.term(term, within))
    }

    /// A count or a limit.
    pub fn amount(&self, term: Term) -> String {
        self.study.terms.word(term).map_or_else(|| self.quote_term(term, self.rule.span), |n| (n as i64).to_string())
    }

    pub fn period(&self, term: Term) -> String {
        match self.study.terms.word(term) {
            Some(nanos) => period_text(nanos as i64),
            None => self.quote_term(term, self.rule.span),
        }
    }

    /// What a site waits for.
    pub fn input(&self, site: u32) -> String {
        match (&self.notes.sites[site as usize], &self.table.sites[site as usize]) {
            (Awaited::Period(period), Site::Timer(timer)) if timer.guard => format!("{} is up", self.period(*period)),
            (Awaited::Period(period), _) => format!("a wait of {} ends", self.period(*period)),
            (Awaited::Calendar(span), _) => format!("{} is due", self.quote(*span)),
            (Awaited::Event { tag, filter }, _) => self.quote_filter(*tag, filter),
        }
    }

    /// A value of a tag's event, where the text doesn't spell it out. The compiler's own tags start with `#`.
    fn tagged(&self, id: TagId, value: Term) -> String {
        let tag = &self.rule.tags[id as usize];
        let schema = &self.study.tables.types[tag.event_type as usize].schema;
        let field = match *self.study.terms.kind(value) {
            Kind::Field(field) => &schema.fields[field as usize].name,
            Kind::Register(_) if tag.name == "#context" => return "context.key".to_owned(),
            Kind::Reading(OpKind::Causal(op)) => {
                let event = if tag.name.starts_with(HIDDEN) { &schema.name } else { &tag.name };
                return if op == CausalOp::Serial { event.clone() } else { format!("root({event})") };
            }
            _ => return "...".to_owned(),
        };
        match &self.rule.source {
            Source::Query(query) if tag.name.starts_with('#') => {
                let is_joined = |&&view: &&u32| query.sources > 1 && (view as usize) < query.sources;
                let Some(&view) = query.view_of_tag.get(&id).filter(is_joined) else { return field.clone() };
                format!("{}.{field}", self.study.aliases.get(&query.views[view as usize].span).unwrap_or(&schema.name))
            }
            _ => format!("{}.{field}", tag.name),
        }
    }

    /// As it is written, or else from its parts: `in` and `between` make tests that the text doesn't spell out.
    pub fn term(&self, term: Term, within: Span) -> String {
        let terms = &self.study.terms;
        let own = || self.filters.iter().map(|it| it.filter).find(|filter| filter.span == within);
        let of_context = || self.study.context_filters.get(&(self.rule.span, own()?.event_type));
        let written = |term| self.place(term, within).or_else(|| self.place(term, *of_context()?));
        if let Some(span) = written(term).or_else(|| written(terms.narrow(term)?)) {
            return self.text(span);
        }
        let part = |term| self.term(term, within);
        let infix = |a, op: &str, b| format!("{} {op} {}", part(a), part(b));
        let text = match *terms.kind(term) {
            Kind::Null => "null".to_owned(),
            Kind::Word(word) if matches!(terms.ty(term), INT | LONG) => (word as i64).to_string(),
            Kind::Word(word) if terms.ty(term) == DOUBLE => f64::from_bits(word).to_string(),
            Kind::Word(word) if terms.ty(term) == BOOL => (word != 0).to_string(),
            Kind::Field(field) if let Some(own) = own() => {
                self.study.tables.types[own.event_type as usize].schema.fields[field as usize].name.clone()
            }
            Kind::Tagged { tag, value } => self.tagged(tag, value),
            Kind::Op(OpKind::ToDouble | OpKind::Copy | OpKind::Coalesce | OpKind::TextHash, inner, _) => part(inner),
            Kind::Reading(OpKind::Causal(CausalOp::Serial)) => "event".to_owned(),
            Kind::Reading(OpKind::Causal(CausalOp::Root { is_second })) => {
                ["first_root(event)", "second_root(event)"][usize::from(is_second)].to_owned()
            }
            Kind::Fold { list, next, .. }
                if let Kind::List { tag, .. } = *terms.kind(list)
                    && terms.contains(next, |kind| matches!(kind, Kind::Op(OpKind::Causal(_), ..))) =>
            {
                format!("each of {} causes the event", self.rule.tags[tag as usize].name)
            }
            _ if terms.is_many_roots(term) => "the event has more than two roots".to_owned(),
            Kind::Op(OpKind::Causal(CausalOp::Leads), cause, effect) => {
                format!("{}.causes({})", part(cause), part(effect))
            }
            // A partition's key, as one word.
            Kind::Op(OpKind::Mix, start, only) if terms.is_constant(start) => format!("hash({})", part(only)),
            Kind::Op(OpKind::Mix, earlier, last) => format!("hash({}, {})", part(earlier), part(last)),
            Kind::Prior { depth, value } => format!("prior({depth}, {})", part(value)),
            // The product that `weighted_avg` sums.
            Kind::Op(OpKind::MultiplyDouble, a, b) => {
                [a, b].map(part).map(|it| if it.contains(' ') { format!("({it})") } else { it }).join(" * ")
            }
            // The tolerance of an interval relation.
            Kind::Op(OpKind::SaturatingAdd, time, shift) => infix(time, "+", shift),
            Kind::Op(OpKind::Not, inner, _) => format!("not ({})", part(inner)),
            Kind::Op(OpKind::Equal, a, b) => infix(a, "=", b),
            Kind::Op(OpKind::Is, a, b) => infix(a, "is", b),
            Kind::Op(OpKind::Less | OpKind::LessDouble | OpKind::LessText, a, b) => infix(a, "<", b),
            Kind::Op(OpKind::LessOrEqual | OpKind::LessOrEqualDouble | OpKind::LessOrEqualText, a, b) => {
                infix(a, "<=", b)
            }
            Kind::Chain(OpKind::And, ref ends) if let [low, high] = ends[..] => infix(low, "and", high),
            // A weight, which is null where its value is.
            Kind::Op(OpKind::WherePresent, weight, _) => part(weight),
            // An end of a range whose ends may come in either order.
            Kind::Choose { ref arms, otherwise } if let [[reversed, value]] = arms[..] => {
                let is_low = matches!(*terms.kind(reversed), Kind::Op(_, lesser, _) if lesser == value);
                if is_low {
                    format!("min({}, {})", part(otherwise), part(value))
                } else {
                    format!("max({}, {})", part(value), part(otherwise))
                }
            }
            _ => "...".to_owned(),
        };
        cut(text.chars())
    }
}
