//! Nested, indexed, mapped and dynamic properties.
//!
//! A nested event's fields are fields of the event that holds it. Arrays and maps are objects, which calls take apart.

use followby_kernel::tables::{Builtin, OpKind};
use followby_kernel::{Contents, Type};

use super::functions::expect_arguments;
use super::names::{Event, Holder, Meaning, suggest};
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Expr, ExprKind, Name, Span};
use crate::term::{BOOL, INT, Kind, LONG, OBJECT, TEXT, Term, Ty};

/// What an array's elements are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Items {
    Values(Type),
    Events(u32),
}

/// Whether a `?` comes earlier in this chain of properties. All that follows one is dynamic too.
fn is_dynamic(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Dynamic(_) => true,
        ExprKind::Member { base, .. } | ExprKind::Index { base, .. } | ExprKind::Call { base: Some(base), .. } => {
            is_dynamic(base)
        }
        _ => false,
    }
}

impl Checker<'_> {
    /// What a field of an event stands for.
    pub(super) fn property(&mut self, event: Event, field: usize) -> Meaning {
        let declared = self.catalog.schema(event.event_type).fields[field].clone();
        match (&declared.contents, self.catalog.type_in(&declared), event.holder) {
            (Contents::Event { .. }, Some(event_type), Holder::Packed(map)) => {
                let nested = declared.name.split('.').fold(map, |map, key| self.entry(map, key, Type::Object));
                Meaning::Event(Event::whole(event_type, Holder::Packed(nested)))
            }
            (Contents::Event { .. }, Some(event_type), holder) => {
                Meaning::Event(Event { event_type, holder, offset: event.offset + field as u32 + 1 })
            }
            (Contents::Events { .. }, Some(event_type), _) => {
                Meaning::Array { array: self.field(event, field), items: Items::Events(event_type) }
            }
            (&Contents::Array(ty), ..) => Meaning::Array { array: self.field(event, field), items: Items::Values(ty) },
            _ => Meaning::Value(self.field(event, field)),
        }
    }

    fn entry(&mut self, map: Term, key: &str, ty: Type) -> Term {
        let key = self.terms.text(key);
        self.terms.builtin(Builtin::Entry(ty), &[map, key])
    }

    /// A field of an event in an array, which is the map of its declared fields.
    pub(super) fn packed_field(&mut self, map: Term, event_type: u32, field: usize) -> Term {
        let schema = self.catalog.schema(event_type);
        let (at, outer) = schema.declared().take_while(|&(at, _)| at <= field).last().expect("the first is declared");
        let (outer, nested) = (outer.clone(), self.catalog.type_in(outer));
        let (Contents::Event { .. }, Some(nested)) = (&outer.contents, nested) else {
            return self.entry(map, &outer.name, outer.ty);
        };
        let map = self.entry(map, &outer.name, Type::Object);
        if field == at { self.true_or_null(map) } else { self.packed_field(map, nested, field - at - 1) }
    }

    fn true_or_null(&mut self, object: Term) -> Term {
        self.terms.op(OpKind::Equal, object, object, BOOL)
    }

    /// A term that is true where there is an event, and else null.
    pub(super) fn event_presence(&mut self, event: Event) -> Term {
        let yes = self.terms.truth(true);
        let present = match (event.holder, event.offset) {
            (Holder::Packed(map), _) => return self.true_or_null(map),
            (_, 0) => yes,
            (_, offset) => {
                let (flag, none) = (self.terms.add(Kind::Field(offset - 1), BOOL), self.terms.null(BOOL));
                self.terms.choose(flag, yes, none)
            }
        };
        self.of_event(event, present)
    }

    fn unknown_value(&mut self) -> Meaning {
        Meaning::Value(self.terms.null(Ty::Null))
    }

    /// `base.name`, where `base` means `owner`. What a dynamic property lacks is null.
    pub(super) fn member_of(&mut self, owner: Meaning, base: &Expr, name: &Name, dynamic: bool) -> Checked<Meaning> {
        let (text, dynamic) = (base.span.text(self.source), dynamic || is_dynamic(base));
        let event = match owner {
            Meaning::Event(event) => event,
            Meaning::List { tag, list } => self.aggregated_element(tag, list, base)?,
            Meaning::Value(map) if self.terms.ty(map) == OBJECT => {
                return Ok(Meaning::Value(self.entry(map, &name.text, Type::Object)));
            }
            _ if dynamic => return Ok(self.unknown_value()),
            Meaning::Value(_) => {
                return Err(Diagnostic::error(format!("`{text}` is a value, and has no fields"), base.span));
            }
            Meaning::Array { .. } => {
                return Err(Diagnostic::error(format!("`{text}` is an array, so say which element"), base.span)
                    .fix(base.span, format!("{text}[0]")));
            }
        };
        self.named_property(event, name, dynamic)
    }

    fn named_property(&mut self, event: Event, name: &Name, dynamic: bool) -> Checked<Meaning> {
        let schema = self.catalog.schema(event.event_type);
        if let Some(field) = schema.field(&name.text) {
            return Ok(self.property(event, field));
        }
        if !dynamic {
            let error = Diagnostic::error(format!("`{}` has no field `{}`", schema.name, name.text), name.span);
            return Err(suggest(error, name, schema.declared().map(|(_, field)| field.name.as_str())));
        }
        let mut subtypes = (0..self.catalog.types.len() as u32).filter(|&ty| self.catalog.is_a(ty, event.event_type));
        if subtypes.any(|ty| self.catalog.schema(ty).field(&name.text).is_some()) {
            return Err(Diagnostic::unsupported("a dynamic property that only a subtype has", name.span)
                .help("name the subtype in the rule, or declare the field in the parent"));
        }
        Ok(self.unknown_value())
    }

    /// `inner?`
    pub(super) fn dynamic(&mut self, inner: &Expr) -> Checked<Meaning> {
        match (&inner.kind, self.current_event().or_else(|| self.only_stream())) {
            (ExprKind::Name(name), Some(event)) => self.name(name).or_else(|_| self.named_property(event, name, true)),
            (ExprKind::Member { base, name }, _) => {
                let owner = self.dynamic_base(base)?;
                self.member_of(owner, base, name, true)
            }
            (ExprKind::Index { base, index }, _) => {
                let owner = self.dynamic(base)?;
                self.index_of(owner, base, index)
            }
            (ExprKind::Call { base, name, args }, current) if let [key] = &args[..] => {
                let name = &self.as_written(name);
                let map = match (base, current) {
                    (None, Some(event)) => self.named_property(event, name, true)?,
                    (None, None) => self.name(name)?,
                    (Some(base), _) => {
                        let owner = self.dynamic_base(base)?;
                        self.member_of(owner, base, name, true)?
                    }
                };
                self.mapped(map, name, key)
            }
            _ => self.meaning(inner),
        }
    }

    /// An unknown name before a dot is more likely a misspelt tag than a dynamic property.
    fn dynamic_base(&mut self, base: &Expr) -> Checked<Meaning> {
        if matches!(base.kind, ExprKind::Name(_)) { self.base(base) } else { self.dynamic(base) }
    }

    /// The parser puts the name of a function in lower case.
    pub(super) fn as_written(&self, name: &Name) -> Name {
        Name { text: name.span.text(self.source).trim_matches('`').to_owned(), span: name.span }
    }

    /// `name(key)`, if the event has a field of that name.
    pub(super) fn mapped_property(&mut self, event: Event, name: &Name, args: &[Expr]) -> Option<Checked<Meaning>> {
        let (name, [key]) = (self.as_written(name), args) else { return None };
        let schema = self.catalog.schema(event.event_type);
        let field = schema.field(&name.text)?;
        let declared = &schema.fields[field];
        (declared.ty == Type::Object || declared.contents != Contents::Value).then(|| {
            let map = self.property(event, field);
            self.mapped(map, &name, key)
        })
    }

    fn mapped(&mut self, map: Meaning, name: &Name, key: &Expr) -> Checked<Meaning> {
        if let Meaning::Array { array, items } = map {
            let index = self.whole_number(key, "an index")?;
            return Ok(self.array_element(array, items, index));
        }
        let term = self.typed(key, &[TEXT], "the key of a map is text")?;
        match (map, self.terms.constant_text(term)) {
            (Meaning::Event(event), Some(text)) => self.named_property(event, &Name { text, span: key.span }, true),
            (Meaning::Event(_), None) => Err(Diagnostic::unsupported("a computed key of a nested event", key.span)
                .help(format!("declare `{}` as a `Map`", name.text))),
            (Meaning::Value(map), _) if matches!(self.terms.ty(map), OBJECT | Ty::Null) => {
                Ok(Meaning::Value(self.terms.builtin(Builtin::Entry(Type::Object), &[map, term])))
            }
            _ => Err(Diagnostic::error(format!("`{}` is not a map", name.text), name.span)),
        }
    }

    /// `base[index]`, where `base` means `owner`.
    pub(super) fn index_of(&mut self, owner: Meaning, base: &Expr, index: &Expr) -> Checked<Meaning> {
        let (array, items) = match owner {
            Meaning::List { tag, list } => {
                let index = self.whole_number(index, "an index")?;
                let element = self.terms.op(OpKind::ListItem, list, index, Ty::Element);
                return Ok(Meaning::Event(self.element_of(tag, element)));
            }
            Meaning::Array { array, items } => (array, items),
            Meaning::Value(array) if matches!(self.terms.ty(array), OBJECT | Ty::Null) => {
                (array, Items::Values(Type::Object))
            }
            _ => {
                let message = format!("`{}` is not a list here", base.span.text(self.source));
                return Err(Diagnostic::error(message, base.span).help("a tag is a list after its repeat has ended"));
            }
        };
        let index = self.whole_number(index, "an index")?;
        Ok(self.array_element(array, items, index))
    }

    fn array_element(&mut self, array: Term, items: Items, index: Term) -> Meaning {
        let index = self.terms.widen(index, LONG);
        match items {
            Items::Values(ty) => Meaning::Value(self.terms.builtin(Builtin::Element(ty), &[array, index])),
            Items::Events(event_type) => {
                let map = self.terms.builtin(Builtin::Element(Type::Object), &[array, index]);
                Meaning::Event(Event::whole(event_type, Holder::Packed(map)))
            }
        }
    }

    pub(super) fn array_method(
        &mut self,
        (array, items): (Term, Items),
        name: &Name,
        args: &[Expr],
        span: Span,
    ) -> Checked<Meaning> {
        let size = self.terms.builtin(Builtin::Size, &[array]);
        let (zero, one) = (self.terms.whole(0, INT), self.terms.whole(1, INT));
        let index = match (name.text.to_ascii_lowercase().as_str(), args) {
            ("size" | "countof", []) => return Ok(Meaning::Value(size)),
            ("firstof", []) => zero,
            ("lastof", []) => self.terms.op(OpKind::Subtract, size, one, INT),
            ("get", _) => self.whole_number(&expect_arguments::<1>(name, args, span)?[0], "an index")?,
            _ => {
                return Err(Diagnostic::unsupported(&format!("this use of `{}` on an array", name.text), name.span)
                    .help("an array has `size()`, `countOf()`, `get(index)`, `firstOf()` and `lastOf()`"));
            }
        };
        Ok(self.array_element(array, items, index))
    }

    /// The methods of a map, or `name(key)` for a map inside it.
    pub(super) fn object_method(&mut self, object: Term, name: &Name, args: &[Expr]) -> Checked<Meaning> {
        match (name.text.as_str(), args) {
            ("size", []) => Ok(Meaning::Value(self.terms.builtin(Builtin::Size, &[object]))),
            ("get", [key]) => self.mapped(Meaning::Value(object), name, key),
            (_, [key @ Expr { kind: ExprKind::Text(_), .. }]) if !super::methods::is_method(&name.text) => {
                let map = self.entry(object, &name.text, Type::Object);
                self.mapped(Meaning::Value(map), name, key)
            }
            _ => Err(Diagnostic::unsupported(&format!("the method `{}` of an object", name.text), name.span)
                .help("a map has `size()` and `get(key)`; to use a value's methods, `cast` it first")),
        }
    }
}
