//! The names of columns that have no `as`. Each expected name is the one that Esper 9 gives.

fn name_of(annotations: &str, column: &str) -> String {
    let source = format!(
        "create schema A(k int, v double, s string, b boolean);
         {annotations} select {column} from pattern [every a=A -> [2] list=A]"
    );
    let compiled = followby_compiler::compile(&source).unwrap_or_else(|errors| panic!("{column}: {errors}"));
    compiled.program.rules()[0].columns[0].name.clone()
}

#[test]
fn a_column_is_named_as_in_esper() {
    for (column, name) in [
        ("(a . `k`)", "a.k"),
        ("(a.k + 1) * 2", "(a.k+1)*2"),
        ("a.k + (a.k * 2)", "a.k+a.k*2"),
        ("a.k - (a.k - 1)", "a.k-a.k-1"),
        ("-a.k * 3", "-1*a.k*3"),
        ("a.k <> 1", "a.k!=1"),
        ("(a.k & 1) = 1", "(a.k&1)=1"),
        ("NOT (a.b AND a.b)", "not (a.b and a.b)"),
        ("a.k NOT IN(1, 2)", "a.k not in (1,2)"),
        ("a.k in [1:4]", "a.k between 1 and 4"),
        ("a.k in [1:2)", "a.k in [1:2)"),
        ("a.s not like 'b' escape '!'", r#"a.s not like "b" escape "!""#),
        ("a.s IS NOT NULL", "a.s is not null"),
        ("(CASE WHEN (a.b) THEN (1+2) END) + 1", "(case when a.b then 1+2 end)+1"),
        ("COALESCE(a.k, (1 + 2))", "coalesce(a.k,1+2)"),
        ("CAST(a.k as Double)", "cast(a.k,Double)"),
        ("CURRENT_TIMESTAMP + 1", "current_timestamp()+1"),
        ("java.lang.Math.abs(a.k)", "java.lang.Math.abs(a.k)"),
        ("Math.PI", "3.141592653589793"),
        ("Integer.MAX_VALUE", "2147483647"),
        ("Double.POSITIVE_INFINITY", "Infinity"),
        ("1.50", "1.5"),
        ("1.1f", "1.1"),
        ("1e7", "1.0E7"),
        ("0x11", "17"),
        ("list[ 1 ].k", "list[1].k"),
        ("list.where(x => x.k > 2).sumOf(x => x.k)", "list.where().sumOf()"),
    ] {
        assert_eq!(name_of("", column), name);
    }
}

#[test]
fn hints_and_audits_change_nothing() {
    assert_eq!(name_of("@Hint('reclaim_group_aged=10') @Audit @Audit('pattern')", "a.k"), "a.k");
}
