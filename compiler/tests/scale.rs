//! Rules at the stated limits compile, and are explained, on a small stack and with tables in proportion to their text.

use followby_compiler::{Compiled, Compiler, Diagnostics};
use followby_kernel::limits::{FIELDS_MAX, NESTING_MAX, OPERANDS_MAX};
use followby_kernel::tables::Atom;
use followby_kernel::{Schema, Type};

const SMALL_STACK_BYTES: usize = 128 << 10;

fn compile(source: &str) -> Result<Compiled, Diagnostics> {
    let tick = Schema::new("T", [("n", Type::Int), ("x", Type::Double), ("s", Type::Text), ("b", Type::Bool)]);
    let work = || {
        let compiled = Compiler::new().schema(tick).compile(source)?;
        assert!(compiled.explain().len() < 50_000);
        assert!(compiled.explain_svg().len() < 100_000);
        Ok(compiled)
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(SMALL_STACK_BYTES).spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

fn in_proportion(source: &str) -> Compiled {
    let compiled = compile(source).unwrap_or_else(|errors| panic!("{errors}"));
    let bytes = compiled.program.to_image().len();
    assert!(bytes < 100 * source.len() + (1 << 20), "{bytes} bytes for {:.200}", source);
    compiled
}

fn refused(source: &str, words: &str) {
    let errors = compile(source).unwrap_err().to_string();
    assert!(errors.contains(words), "{errors}");
}

/// Puts `core` in the place of `#`, and the result in the place of `#` again.
fn nest(shell: &str, core: &str, depth: usize) -> String {
    let (before, after) = shell.split_once('#').unwrap();
    format!("{}{core}{}", before.repeat(depth), after.repeat(depth))
}

/// The deepest nesting of `shell` that the parser takes, which one level more must pass.
fn deepest(shell: &str, core: &str, statement: impl Fn(&str) -> String) -> String {
    let is_too_deep = |depth: &usize| {
        let source = statement(&nest(shell, core, *depth));
        Compiler::new().compile(&source).is_err_and(|errors| errors.to_string().contains(&NESTING_MAX.to_string()))
    };
    let depths: Vec<usize> = (0..=NESTING_MAX + 1).collect();
    let depth = depths.partition_point(|depth| !is_too_deep(depth)) - 1;
    assert!((NESTING_MAX / 5..=NESTING_MAX).contains(&depth), "{shell} nests {depth} deep");
    nest(shell, core, depth)
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

#[test]
fn the_deepest_expressions() {
    let statement = |test: &str| format!("select a.n from pattern [every a=T -> T({test})]");
    for (shell, core, outside) in [
        ("Math.abs(#)", "a.n", "n > #"),
        ("# + a.n", "n", "# > 0"),
        ("not #", "a.b", "#"),
        ("(#) in (b, a.b)", "b", "#"),
        ("(# or n = a.n) and b", "b", "#"),
        ("case when # then b else a.b end", "b", "#"),
        ("case # when n then 1 when a.n then 2 end", "n", "# = 1"),
        ("case when # not between n and a.x then 1 end", "a.n", "# = 1"),
        ("case when n between # and a.n then 1 end", "a.n", "n between # and 5"),
    ] {
        let statement = |inner: &str| statement(&outside.replace('#', inner));
        in_proportion(&statement(&deepest(shell, core, statement)));
    }
}

#[test]
fn the_deepest_patterns_round_the_deepest_expression() {
    let filter = |test: &str| format!("a=T({test} > 0)");
    let core = filter(&deepest("coalesce(#, 1)", "n", |test| format!("select * from pattern [{}]", filter(test))));
    let statement = |pattern: &str| format!("select * from pattern [{pattern}]");
    for shell in [
        "every (#)",
        "[2] (#)",
        "(#) until T",
        "T -> (#)",
        "(#) -> T",
        "T or (#)",
        "T and not (#)",
        "(#) where timer:within(1)",
    ] {
        in_proportion(&statement(&deepest(shell, &core, statement)));
    }
}

#[test]
fn the_deepest_and_widest_row_patterns() {
    let statement = |rows: &str| format!("select * from T match_recognize (measures 1 as one pattern ({rows}))");
    for shell in ["(#)*", "(# | B)", "(B #)?"] {
        in_proportion(&statement(&deepest(shell, "A", statement)));
    }
    in_proportion(&statement(&joined(OPERANDS_MAX, " ", |n| format!("V{n}"))));
}

#[test]
fn the_widest_patterns() {
    for operator in [" -> ", " and ", " or "] {
        let operands = joined(OPERANDS_MAX, operator, |n| format!("t{n}=T(n = {n})"));
        in_proportion(&format!("select * from pattern [every ({operands})]"));
    }
    let side = |tag: char| joined(OPERANDS_MAX / 2, " -> ", |n| format!("{tag}{n}=T"));
    in_proportion(&format!("select * from pattern [({}) until ({})]", side('a'), side('b')));
}

#[test]
fn the_widest_filters() {
    let compiled =
        in_proportion(&format!("select n from T({})", joined(OPERANDS_MAX, " and ", |n| format!("n != {}", 2 * n))));
    let [Atom { ranges, .. }] = &compiled.program.tables().types[0].network.atoms[..] else { panic!("not one atom") };
    assert_eq!((ranges.len(), ranges[0], ranges[7]), (OPERANDS_MAX + 1, [i64::MIN, -1], [13, 13]));

    let tests = joined(OPERANDS_MAX, " and ", |n| format!("(n > a.n + {n} or b)"));
    in_proportion(&format!("select a.n from pattern [every a=T -> T({tests})]"));
}

#[test]
fn a_long_constant_is_kept_once() {
    let uses = joined(OPERANDS_MAX, ", ", |n| format!("big || '{n}' as c{n}"));
    let source = format!("create constant variable string big = '{}'; select {uses} from T", "x".repeat(1 << 20));
    assert!(in_proportion(&source).program.to_image().len() < 3 * source.len());
}

#[test]
fn lambdas_nest_four_deep() {
    let statement =
        |depth| format!("select {} as mean from pattern [[2] a=T]", nest("a.average(e => #)", "e.x", depth));
    in_proportion(&statement(4));
    refused(&statement(5), "lambdas nest deeper here than the limit of 4");
    refused(&statement(60), "the limit of 4");
}

#[test]
fn a_row_of_whole_events_has_a_limit() {
    let schema = format!("create schema W({});", joined(FIELDS_MAX, ", ", |n| format!("f{n} int")));
    let statement = |tags| format!("{schema} select * from pattern [{}]", joined(tags, " -> ", |n| format!("t{n}=W")));
    in_proportion(&statement(2));
    refused(&statement(OPERANDS_MAX), "more values than the limit of 131072");
}

#[test]
fn thousands_of_errors_among_thousands_of_names() {
    let statements = |n| {
        format!("create schema Type{n}(); create variable int var{n}; select vra{n} from T; select * from Tpye{n};")
    };
    let errors = compile(&joined(5000, "\n", statements)).unwrap_err();
    assert_eq!(errors.iter().len(), 10_000);
    assert!(errors.iter().next().unwrap().apply_fix(&statements(0)).unwrap().contains("select var0 from"));
}

#[test]
fn parts_that_match_as_they_start_are_counted_with_their_guards() {
    let chain = |steps: usize, guards: usize| {
        let step = format!("{}(not A){}", "(".repeat(guards), " while (true))".repeat(guards));
        let source =
            format!("create schema A(k int); select * from pattern [A -> {}];", vec![step; steps].join(" -> "));
        followby_compiler::compile(&source).map(|compiled| compiled.program.to_image())
    };
    assert!(followby_kernel::Program::from_image(&chain(320, 0).unwrap()).is_ok());
    for (steps, guards) in [(321, 0), (250, 20)] {
        assert!(chain(steps, guards).unwrap_err().to_string().contains("limit of 320"));
    }
}
