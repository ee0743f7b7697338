//! Patterns and row patterns.

/// Patterns whose partial matches all end within a second.
pub const PATTERNS: &[&str] = &[
    "every a=A -> b=A(k = a.k, v > a.v) where timer:within(40 msec)",
    "every a=A -> b=A(v > a.v + 4) where timer:within(60 msec)",
    "every a=A -> b=A(k = a.k, v = a.v, note != a.note) where timer:within(60 msec)",
    "every a=A -> (b=A(k = a.k) -> c=A(note = b.note)) where timer:within(30 msec)",
    "every a=A -> (timer:interval(9 msec) and not A(k = a.k))",
    "every a=A -> timer:interval(a.id % 9 * 5 msec)",
    "every a=A(v < 3) -> (every b=A(k = a.k)) where timer:within(25 msec)",
    "every a=A(v < 2) -> ((every b=A(v > 6)) and (every c=A(k = a.k))) where timer:within(15 msec)",
    "every a=A -> (b=A(k = a.k, v = 1) or c=A(note = a.note) or timer:interval(20 msec))",
    "every a=A -[4]> b=A(k = a.k) where timer:within(30 msec)",
    "every a=A(v < 4) -> ([3] b=A(k = a.k)) where timer:within(50 msec)",
    "every a=A(v < 3) -> ([1:9] b=A until c=A(k = a.k, v > 5)) where timer:within(40 msec)",
    "every a=A(v = 0) -> ([2] ([2] b=A -> c=A(v > 3))) where timer:within(40 msec)",
    "every a=A(v < 2) -> (every-distinct(b.k, b.note) b=A) where timer:within(20 msec)",
    "every a=A(v < 2) -> (every-distinct(b.k, 5 msec) (every b=A(v > 7))) where timer:within(12 msec)",
    "every a=A(v < 3) -> ((every b=A) while (b.k != a.k)) where timer:within(20 msec)",
    "every a=A(v < 3) -> (every b=A(k = a.k)) where timer:withinmax(30 msec, 2)",
    "every a=A(v < 3) -> timer:at(*, *, *, *, *, *)",
];

/// Other statements whose state all ends within a second.
pub const STATEMENTS: &[&str] = &[
    "select note || k as text from A(note like '%note%', k != 'a constant that is long')",
    "select a.k || b.note as text from pattern [every a=A -> b=A(k || note = a.k || a.note) where timer:within(1 sec)]",
    "select note.repeat(v).toUpperCase() as loud, cast(v / 3, string) as third from A(note regexp '(note){2,}')",
    "select b.note.replace('t', a.k) as text
        from pattern [every a=A -> b=A(k.substring(1) = a.k.substring(1)) where timer:within(20 msec)]",
    "select b.sumOf(x => x.v) as total, b.max(x => x.note) as high, b.lastOf(x => x.v > 2) as last
        from pattern [every a=A(v < 4) -> ([4] b=A) where timer:within(9 msec)] where b.anyOf(x => x.k = a.k)",
    "select * from pattern @SuppressOverlappingMatches [every a=A -> b=A(v > 7) where timer:within(20 msec)]",
    "select * from pattern @DiscardPartialsOnMatch [every a=A -> b=A(v > a.v + 5) where timer:within(20 msec)]",
    "select * from A#time(30 msec) match_recognize (partition by k measures X.note as x, Y as ys, Z.id as z
        pattern (X Y* Z) define X as X.v < 5, Y as Y.v < 8, Z as Z.v >= 8)",
    "select * from A#time(12 msec) match_recognize (measures X.note as x, sum(Y.v) as total, Z.k as z
        all matches after match skip to current row pattern (X Y+ Z) define Y as Y.k != X.k, Z as Z.v > X.v + 4)",
    "select * from A#time(30 msec) match_recognize (partition by k, v > 4 measures X.note as x, count(Y.id) as n
        pattern (X Y*) interval 15 msec or terminated define Y as Y.v >= X.v)",
];

/// Statements that keep some state for ever, or that work together.
pub const LASTING: &[&str] = &[
    "@name('q') select * from pattern [every-distinct(a.note, a.k) a=A -> b=A(k = a.k, v > a.v)]",
    "@name('q') select * from A match_recognize (partition by k measures X.id as x, Z.note as z
        pattern (X Y+ Z) define Y as Y.note < prev(Y.note), Z as Z.v > prev(Z.v, 2))",
    "@name('q') select * from A#length(9) match_recognize (partition by k measures X.id as x, Z.note as z
        after match skip to next row pattern (X (Y | W){1,3} Z) define Y as Y.v < 5, W as W.v > 3)",
    "create variable string latest = 'a first value that is long';
     @name('keep') on A(v > 6) set latest = note || k;
     @name('q') select latest, a.id as id from pattern [every a=A -> A(k = a.k) where timer:within(20 msec)]",
    "@name('both') insert into Both select a, b from pattern [every a=A -> b=A(v > 7) where timer:within(20 msec)];
     @name('q') select p, q.b as b from pattern [every p=Both -> q=Both(a.k = p.b.k) where timer:within(20 msec)]",
    "@name('runs') insert into Run select a.k as k, b from pattern [every a=A -> ([3] b=A) where timer:within(9 msec)];
     @name('q') select p.b as parts, q.b[2].note as note
        from pattern [every p=Run -> q=Run(b[0].k = p.b[1].k) where timer:within(20 msec)]",
    "@name('pair') insert into Pair select a.k as k, a.note || b.note as notes
        from pattern [every a=A -> b=A(v > 7) where timer:within(20 msec)];
     @name('q') select p.notes as notes from pattern [every p=Pair -> (timer:interval(9 msec) and not Pair(k = p.k))]",
];
