//! The `caused by` clauses of schemas. They are checked after all else, since they may name types that come later.

use std::collections::HashSet;

use followby_kernel::tables::OTHER_TYPE;
use followby_kernel::{Contents, Schema, Type};
use xxhash_rust::xxh3::xxh3_64;

use super::names::{Event, Holder, suggest};
use super::{Catalog, Checked, Checker};
use crate::causes::{KeyedEvents, Link, Tracking};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{self, CausedBy, Name, SchemaDeclaration, Statement, StatementKind};
use crate::syntax::pieces;
use crate::term::{INT, Kind, LONG, Term};

pub fn schemas(statements: &[Statement]) -> impl Iterator<Item = &SchemaDeclaration> {
    statements.iter().filter_map(|it| if let StatementKind::Schema(schema) = &it.kind { Some(schema) } else { None })
}

impl Catalog {
    /// Finds the types whose events are caused only by others of the same type and key. Then each event that passes the
    /// clause's filter causes the next that does, and so it causes all the later ones with its key, and no others.
    pub(super) fn find_closed_types(&mut self, statements: &[Statement]) {
        let inserted = statements.iter().flat_map(|statement| statement.kind.targets());
        let parents = schemas(statements).flat_map(|schema| &schema.inherits);
        let mut open: HashSet<&str> = inserted.chain(parents).map(|name| name.text.as_str()).collect();
        for schema in schemas(statements).filter(|schema| !schema.caused_by.is_empty()) {
            let name = &schema.name.text;
            match &schema.caused_by[..] {
                [clause @ CausedBy { is_only: true, sources, keys, .. }]
                    if open.insert(name)
                        && schema.inherits.is_empty()
                        && matches!(&sources[..], [source] if source.event_type.text == *name)
                        && keys.iter().all(|[own, other]| own.text == other.text) =>
                {
                    self.causality.closed.insert(name.clone(), clause.clone());
                }
                _ => {
                    open.insert(name);
                    self.causality.closed.remove(name);
                }
            }
        }
    }

    /// It comes last, so that the other types have the numbers that they would have without it.
    pub(super) fn add_other_type(&mut self) {
        if self.causality.tracking != Tracking::None {
            self.add_type(Schema::new(OTHER_TYPE, [("type", Type::Text)]));
        }
    }
}

impl Checker<'_> {
    pub(super) fn declare_causes(&mut self, schema: &SchemaDeclaration, clause: &CausedBy) -> Checked<()> {
        let event_type = self.catalog.event_type(&schema.name)?;
        let key = clause.keys.iter().map(|[own, _]| self.key_field(event_type, own)).collect::<Checked<Vec<_>>>()?;
        let sources = clause.sources.iter().map(|source| self.cause_source(source, clause, &key));
        let sources = sources.collect::<Checked<_>>()?;
        let words: Vec<_> = pieces(self.source, clause.span).map(|piece| piece.text.to_string()).collect();
        // Zero is the space of ids.
        let space = xxh3_64(format!("{} {}", schema.name.text, words.join(" ")).as_bytes()).max(1);
        let effect = KeyedEvents { event_type, tests: Vec::new(), key };
        self.catalog.causality.links.push(Link { space, is_only: clause.is_only, effect, sources });
        Ok(())
    }

    /// `own_key` is that of the effects.
    pub(super) fn cause_source(
        &mut self,
        source: &ast::Filter,
        clause: &CausedBy,
        own_key: &[Term],
    ) -> Checked<KeyedEvents> {
        let filter = self.apart(|checker| checker.filter(source, None))?;
        let is_steady =
            |&test: &Term| !self.terms.contains(test, |kind| matches!(kind, Kind::Reading(_) | Kind::Register(_)));
        if !filter.tests.iter().all(is_steady) {
            return Err(Diagnostic::error("the filter of `caused by` can read only the event's fields", source.span));
        }
        let key = clause.keys.iter().map(|[_, other]| self.key_field(filter.event_type, other));
        let key = key.collect::<Checked<Vec<_>>>()?;
        let kind = |term: Term| if self.terms.ty(term) == INT { LONG } else { self.terms.ty(term) };
        if let Some(at) = own_key.iter().zip(&key).position(|(&own, &other)| kind(own) != kind(other)) {
            let ([own, other], theirs) = (&clause.keys[at], &source.event_type.text);
            let message =
                format!("`{}` and `{theirs}.{}` differ in type, so they are never equal", own.text, other.text);
            return Err(Diagnostic::error(message, own.span.to(other.span)));
        }
        Ok(KeyedEvents { event_type: filter.event_type, tests: filter.tests, key })
    }

    fn key_field(&mut self, event_type: u32, name: &Name) -> Checked<Term> {
        let schema = self.catalog.schema(event_type);
        let Some(field) = schema.field(&name.text) else {
            let error = Diagnostic::error(format!("`{}` has no field `{}`", schema.name, name.text), name.span);
            return Err(suggest(error, name, schema.fields.iter().map(|field| field.name.as_str())));
        };
        if schema.fields[field].ty == Type::Object || schema.fields[field].contents != Contents::Value {
            return Err(Diagnostic::error("the key of `caused by` must be a number, text or a boolean", name.span));
        }
        Ok(self.field(Event::whole(event_type, Holder::Current), field))
    }
}
