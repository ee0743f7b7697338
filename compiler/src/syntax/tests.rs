//! The shapes of trees, and the limits. The wording of errors is tested through `compile`, in `tests/`.

use followby_kernel::limits::{NESTING_MAX, OPERANDS_MAX};

use super::ast::*;
use super::parse;

fn select(source: &str) -> Select {
    match parse(source).unwrap_or_else(|errors| panic!("{source}: {}", errors[0])).remove(0).kind {
        StatementKind::Select(select) => *select,
        other => panic!("{other:?}"),
    }
}

fn expr(text: &str) -> String {
    show(&select(&format!("select * from A where {text}")).test.unwrap())
}

fn pattern(text: &str) -> String {
    let Source::Pattern { pattern, .. } = select(&format!("select * from pattern [{text}]")).from.remove(0).source
    else {
        panic!()
    };
    show_pattern(&pattern)
}

fn list(head: &str, parts: impl IntoIterator<Item = String>) -> String {
    format!("({head} {})", parts.into_iter().collect::<Vec<_>>().join(" "))
}

fn show(expr: &Expr) -> String {
    match &expr.kind {
        ExprKind::Name(name) => name.text.clone(),
        ExprKind::Int(value) => value.to_string(),
        ExprKind::Period(parts) => {
            list("period", parts.iter().map(|(amount, unit)| format!("{}*{unit}", show(amount))))
        }
        ExprKind::Member { base, name } => format!("{}.{}", show(base), name.text),
        ExprKind::Index { base, index } => format!("{}[{}]", show(base), show(index)),
        ExprKind::Call { base, name, args } => list(&name.text, base.as_deref().into_iter().chain(args).map(show)),
        ExprKind::Lambda { parameter, body } => list("lambda", [parameter.text.clone(), show(body)]),
        ExprKind::Negate(inner) => list("-", [show(inner)]),
        ExprKind::Not(inner) => list("not", [show(inner)]),
        ExprKind::Binary { op, left, right } => list(&format!("{op:?}"), [show(left), show(right)]),
        ExprKind::And(operands) => list("and", operands.iter().map(show)),
        ExprKind::Or(operands) => list("or", operands.iter().map(show)),
        ExprKind::In { value, items, negated } => {
            list(&format!("in {negated} {}", show(value)), items.iter().map(show))
        }
        ExprKind::Range { value, low, high, includes, negated } => {
            list(&format!("range {negated} {includes:?}"), [show(value), show(low), show(high)])
        }
        other => format!("{other:?}"),
    }
}

fn show_pattern(pattern: &Pattern) -> String {
    let optional = |expr: &Option<Expr>| expr.as_ref().map_or("_".to_owned(), show);
    match &pattern.kind {
        PatternKind::Filter { filter, .. } => filter.event_type.text.clone(),
        PatternKind::Interval(period) => show(period),
        PatternKind::At(fields) => list("at", fields.iter().map(|field| field.items.len().to_string())),
        PatternKind::FollowedBy { steps, limits } => {
            list("->", steps.iter().map(show_pattern).chain(limits.iter().map(optional)))
        }
        PatternKind::Or(operands) => list("or", operands.iter().map(show_pattern)),
        PatternKind::And(operands) => list("and", operands.iter().map(show_pattern)),
        PatternKind::Not(inner) => list("not", [show_pattern(inner)]),
        PatternKind::Every(inner) => list("every", [show_pattern(inner)]),
        PatternKind::EveryDistinct { keys, expiry, inner } => {
            list("distinct", keys.iter().map(show).chain([optional(expiry), show_pattern(inner)]))
        }
        PatternKind::Within { inner, max, .. } => list("within", [show_pattern(inner), optional(max)]),
        PatternKind::While { inner, test } => list("while", [show_pattern(inner), show(test)]),
        PatternKind::Repeat { low, high, inner, until } => {
            let patterns = [&**inner].into_iter().chain(until.as_deref()).map(show_pattern);
            list(&format!("[{}:{}]", optional(low), optional(high)), patterns)
        }
    }
}

#[test]
fn operators_bind_as_in_esper() {
    for (text, tree) in [
        ("a or b and not c = d", "(or a (and b (not (Equal c d))))"),
        ("not a & b = c", "(BitAnd (not a) (Equal b c))"),
        ("a < b = c", "(Equal (Less a b) c)"),
        ("a || b + c * -d <> e", "(NotEqual (Concat a (Add b (Multiply c (- d)))) e)"),
        ("a - 1 - -2", "(Subtract (Subtract a 1) -2)"),
        ("a NOT BETWEEN 1 AND 2 and b", "(and (range true [true, true] a 1 2) b)"),
        ("a in (1:5]", "(range false [false, true] a 1 5)"),
        ("a + 1 not in [2, 3]", "(in true (Add a 1) 2 3)"),
        ("not a is not null", "(not (IsNot a Null))"),
        ("a[0].`b c`>MAX(1, CURRENT_TIMESTAMP())", "(Greater a[0].b c (max 1 current_timestamp))"),
        ("a.sumOf(p => p.end) /* ; */ // ;", "(sumOf a (lambda p p.end))"),
    ] {
        assert_eq!(expr(text), tree);
    }
}

#[test]
fn literals_mean_what_they_do_in_esper() {
    for (text, value) in [
        ("010", "10"),
        ("0x1F", "31"),
        ("1L", "Long(1)"),
        ("-2147483648", "Long(-2147483648)"),
        ("-9223372036854775808", "Long(-9223372036854775808)"),
        (".5e1", "Double(5.0)"),
        ("1d", "Double(1.0)"),
        ("-0.0", "Double(-0.0)"),
        ("1.1f", "Double(1.100000023841858)"),
        (r"'\'\n\\\u00e9\ud83d\ude00'", r#"Text("'n\\é😀")"#),
    ] {
        assert_eq!(expr(text), value);
    }
}

#[test]
fn patterns_bind_as_in_esper() {
    for (text, tree) in [
        ("every a=A() -> B or C and not D -[2]> E", "(-> (every A) (or B (and C (not D))) E _ 2)"),
        ("every a=A where timer:within(1)", "(every (within A _))"),
        ("(A -> B) -> C where timer:withinmax(1, 2)", "(-> (-> A B _) (within C 2) _)"),
        ("every [2] A until B", "([_:_] (every ([2:2] A)) B)"),
        ("[:3] every A until B while (x) and C", "(and ([_:3] (every A) (while B x)) C)"),
        ("every-distinct(a.k, 1day 2 NSEC) a=A", "(distinct a.k (period 1*86400000000000 2*1) A)"),
        ("timer:interval(a.k + 1 sec)", "(period (Add a.k 1)*1000000000)"),
        ("timer:at(*/5, [1, 2:3], last, *, 5 last)", "(at 1 2 1 1 1)"),
    ] {
        assert_eq!(pattern(text), tree);
    }
}

#[test]
fn a_span_takes_in_its_parentheses() {
    let source = "select * from pattern [ (every (A)) ] where (a) + (b)";
    let Select { from, test: Some(test), .. } = select(source) else { panic!() };
    let Source::Pattern { pattern, .. } = &from[0].source else { panic!() };
    assert_eq!((pattern.span.text(source), test.span.text(source)), ("(every (A))", "(a) + (b)"));
}

#[test]
fn each_statement_gets_its_own_error() {
    let errors =
        parse("module a.b; select from A; @public select 1 from A; select * from B#time(1 month);;").unwrap_err();
    let messages: Vec<_> = errors.iter().map(|error| error.message()).collect();
    assert_eq!(messages, ["expected an expression, found `from`", "a period in months or years is not supported yet"]);
}

#[test]
fn nesting_is_read_up_to_the_limit() {
    const EXPR: &str = "select * from A where $";
    const PATTERN: &str = "select * from pattern [$]";
    const ROWS: &str = "select * from A match_recognize (measures 1 as x pattern $)";
    let deepest_filter = format!("A({}x{})", "(1 + ".repeat(NESTING_MAX), ")".repeat(NESTING_MAX));
    let forms = [
        (EXPR, "(", "x", ")"),
        (EXPR, "(1 + ", "x", ")"),
        (EXPR, "", "x", " + 1"),
        (EXPR, "", "x", ".y"),
        (EXPR, "not ", "x", ""),
        (EXPR, "- ", "x", ""),
        (EXPR, "f((", "x", "))"),
        (EXPR, "x[", "x", "]"),
        (EXPR, "x in ((", "x", "))"),
        (EXPR, "cast(", "x", " as int)"),
        (EXPR, "(case when ", "x", " then 1 end)"),
        (PATTERN, "(", "A", ")"),
        (PATTERN, "(A -> ", &deepest_filter, ")"),
        (PATTERN, "every (", &deepest_filter, ")"),
        (PATTERN, "[2] (", &deepest_filter, ")"),
        (PATTERN, "(", "A", " until B)"),
        (PATTERN, "", "A", " while (x)"),
        (ROWS, "(A | ", "A", ")"),
    ];
    let check = || {
        for (frame, left, middle, right) in forms {
            let source = |depth| frame.replace('$', &format!("{}{middle}{}", left.repeat(depth), right.repeat(depth)));
            assert!(parse(&source(NESTING_MAX)).is_ok(), "{}", source(1));
            for depth in [NESTING_MAX + 1, 20_000] {
                let errors = parse(&source(depth)).unwrap_err();
                assert_eq!(errors[0].message(), "nesting is too deep: the limit is 256 levels", "{}", source(1));
            }
        }
    };
    crate::stack::with_room(check);
}

#[test]
fn operands_are_read_up_to_the_limit() {
    for (frame, separator) in [
        ("select * from A where $", " or "),
        ("select * from A where x in ($)", ", "),
        ("select * from pattern [$]", " -> "),
        ("select * from pattern [$]", " and "),
        ("select * from A match_recognize (measures 1 as x pattern ($))", " "),
    ] {
        let source = |count| frame.replace('$', &vec!["x"; count].join(separator));
        assert!(parse(&source(OPERANDS_MAX)).is_ok());
        assert!(parse(&source(OPERANDS_MAX + 1)).unwrap_err()[0].message().ends_with("the limit is 4096"));
    }
}
