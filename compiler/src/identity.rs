//! What each statement depends on, and the fingerprint by which its state is known in another program.
//!
//! A statement is taken to use every declared name that it mentions. That may be more than it does use, and never less.
//! Snapshots store fingerprints, so how they are worked out is a format.

use std::collections::{BTreeSet, HashMap};

use followby_kernel::Schema;
use followby_kernel::tables::{self, Setting};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::syntax::ast::{Name, Statement, StatementKind};
use crate::syntax::{Piece, pieces};

/// Something that statements name: a stream, a variable, a table or a context.
#[derive(Default)]
struct Named {
    /// Of its declaration, and of all that that mentions.
    declaration: u64,
    /// It holds state of its own, which stays good whoever writes to it.
    is_stored: bool,
    /// A schema may be declared twice, and the second time changes nothing.
    has_statement: bool,
}

#[derive(Default)]
struct Names<'a> {
    numbers: HashMap<&'a str, u32>,
    all: Vec<Named>,
}

impl<'a> Names<'a> {
    fn number(&mut self, name: &'a str) -> u32 {
        *self.numbers.entry(name).or_insert_with(|| {
            self.all.push(Named::default());
            self.all.len() as u32 - 1
        })
    }

    fn declare(&mut self, name: &'a str, hash: u64, is_stored: bool) {
        let number = self.number(name);
        let named = &mut self.all[number as usize];
        (named.declaration, named.is_stored) = (combine([named.declaration, hash]), named.is_stored | is_stored);
    }

    /// The hash of a statement and of the declarations that it mentions, and the names that it reads.
    fn read(&self, source: &str, statement: &Statement, written: &[&Name]) -> (u64, BTreeSet<u32>) {
        let (mut hasher, mut reads) = (Xxh3::new(), BTreeSet::new());
        for Piece { text, name, span } in pieces(source, statement.span) {
            hasher.update(text.as_bytes());
            hasher.update(&[0xFF]);
            if let Some(&number) = name.and_then(|name| self.numbers.get(name)) {
                hasher.update(&self.all[number as usize].declaration.to_le_bytes());
                reads.extend(written.iter().all(|target| target.span != span).then_some(number));
            }
        }
        (hasher.digest(), reads)
    }
}

fn combine(hashes: impl IntoIterator<Item = u64>) -> u64 {
    xxh3_64(&hashes.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<u8>>())
}

fn schema_hash(schema: &Schema) -> u64 {
    combine(schema.fields.iter().map(|field| xxh3_64(format!("{} {}", field.name, field.type_name()).as_bytes())))
}

/// Gives a statement for each that runs, with `rules` yet to be set, and the variables their fingerprints.
pub fn statements(
    source: &str,
    written: &[Statement],
    schemas: &[Schema],
    zone: Option<&str>,
    variables: &mut [Setting],
) -> Vec<tables::Statement> {
    let (mut names, mut statements) = (Names::default(), Vec::new());
    let mut contexts: HashMap<&str, BTreeSet<u32>> = HashMap::new();
    let mut types: HashMap<&str, &Schema> = schemas.iter().map(|schema| (schema.name.as_str(), schema)).collect();
    for statement in written {
        // A type that no statement declares comes into being where it is first mentioned.
        for schema in pieces(source, statement.span).filter_map(|piece| types.remove(piece.name?)) {
            names.declare(&schema.name, schema_hash(schema), false);
        }
        let targets = statement.kind.targets();
        let (mut hash, mut reads) = names.read(source, statement, &targets);
        if let Some(zone) = zone.filter(|_| crate::syntax::find(source, statement.span, "at").is_some()) {
            hash = combine([hash, xxh3_64(zone.as_bytes())]);
        }
        let declared = statement.kind.declared();
        // What uses a context reads the context's streams.
        reads.extend(statement.options.context.iter().filter_map(|name| contexts.get(name.text.as_str())).flatten());
        if let StatementKind::Context(context) = &statement.kind {
            contexts.insert(context.name.text.as_str(), reads.clone());
        }
        if let Some((name, is_stored)) = declared
            && let number = names.number(&name.text)
            && !std::mem::replace(&mut names.all[number as usize].has_statement, true)
        {
            names.declare(&name.text, hash, is_stored);
        }
        if statement.kind.runs() {
            let written = targets.into_iter().chain(statement.kind.changed()).chain(declared.map(|(name, _)| name));
            let writes = written.map(|name| names.number(&name.text)).collect();
            // A table only borrows its fields from the types that it names.
            let (reads, cap) = (reads.into_iter().filter(|_| declared.is_none()).collect(), statement.cap);
            statements.push(tables::Statement { rules: 1, fingerprint: hash, cap, reads, writes });
        }
    }
    for variable in variables {
        variable.fingerprint =
            names.numbers.get(variable.name.as_str()).map_or(0, |&it| names.all[it as usize].declaration);
    }
    add_upstream(&mut statements, &names.all);
    statements
}

/// In a program that tracks causes, a statement that inserts, or shares a store, keeps more than it does elsewhere.
pub fn mark_members(tables: &mut tables::Tables) {
    let shares = |rule: &tables::Rule| matches!(&rule.body, tables::Body::Query(it) if it.owners().next().is_some());
    let is_marked = |(statement, ids): (&tables::Statement, std::ops::Range<u32>)| {
        tables.causes.is_some() && (!statement.writes.is_empty() || shares(&tables.rules[ids.end as usize - 1]))
    };
    let marks: Vec<bool> = tables.parts().map(is_marked).collect();
    for (statement, _) in tables.statements.iter_mut().zip(marks).filter(|(_, is_marked)| *is_marked) {
        statement.fingerprint = combine([statement.fingerprint, 1]);
    }
}

/// Mixes into each fingerprint those of the statements whose events reach it, in loops too.
fn add_upstream(statements: &mut [tables::Statement], names: &[Named]) {
    let mut graph = DiGraph::<u64, ()>::new();
    statements
        .iter()
        .map(|statement| statement.fingerprint)
        .chain(names.iter().map(|_| 0))
        .for_each(|own| _ = graph.add_node(own));
    let stream =
        |name: &u32| (!names[*name as usize].is_stored).then(|| NodeIndex::new(statements.len() + *name as usize));
    for (node, statement) in (0..).map(NodeIndex::new).zip(statements.iter()) {
        statement.reads.iter().filter_map(stream).for_each(|read| _ = graph.add_edge(node, read, ()));
        statement.writes.iter().filter_map(stream).for_each(|written| _ = graph.add_edge(written, node, ()));
    }
    // Each loop comes after all that feed it. Sums make the order of statements count for nothing.
    let mut upstream = vec![0u64; graph.node_count()];
    for nodes in kosaraju_scc(&graph) {
        let feeding = nodes.iter().flat_map(|&node| graph.neighbors(node)).map(|from| upstream[from.index()]);
        let sum = feeding.chain(nodes.iter().map(|&node| graph[node])).fold(0, u64::wrapping_add);
        nodes.iter().for_each(|node| upstream[node.index()] = if sum == 0 { 0 } else { combine([sum]) });
    }
    for (statement, upstream) in statements.iter_mut().zip(upstream) {
        statement.fingerprint = combine([statement.fingerprint, upstream]);
    }
}
