//! Stream queries. The field `id` serves as a timestamp, in milliseconds.

/// Statements whose state all ends within a second.
pub const PASSING: &[&str] = &[
    // Windows.
    "select irstream id, k, note from A#time(9 msec)",
    "select irstream id, note from A(v < 3)#time_accum(3 msec)",
    "select irstream id, note from A#time_order(id - id % 9, 7 msec)",
    "select irstream id, note from A#groupwin(k, note)#time(12 msec)#length(2)",
    "select irstream id, k from A#unique(k)#unique(note, v)#time(15 msec)",
    "select irstream id, k from A#firstunique(k)#time(6 msec)",
    "select irstream id, k from A#sort(4, note desc, v)#time(8 msec)",
    "select irstream id, note from A#groupwin(k)#time_batch(7 msec, 0L)",
    // Aggregates, of rows that leave in order and of rows that don't.
    "select k, min(note) as low, max(v) as high, first(note) as head, last(note) as tail
        from A#time(14 msec) group by k",
    "select irstream note, max(k) as high, first(k) as head, last(k, 1) as other, minby(v).k as least
        from A#unique(k, v)#time(14 msec) group by note",
    "select k, median(v) as middle, avedev(v) as off, stddev(v) as spread, avg(v) as mean, sum(v) as total
        from A#time(20 msec) group by k",
    "select k, count(distinct note) as notes, sum(distinct v) as total, bytes(note) as size, count(*, v > 4) as n
        from A#time(20 msec) group by k having count(*) > 1",
    "select note, sum(Math.pow(10, v * 30) / 3) as wide, avg(1 / (v - 3)) as odd from A#time(9 msec) group by note",
    "select k, sum(v * 0.1) / sum(v) as mean, count(*) as n from A#time(14 msec) group by k",
    "select max(v) as high, min(v) as low, avg(v) as mean from A#time(14 msec) having max(v) > 5",
    // Rows that wait to go out.
    "select irstream id, k || note as text from A#time(5 msec) output every 7 msec",
    "select irstream k, max(note) as high from A#time(9 msec) group by k output last every 7 msec order by k",
    "select distinct k, note from A output every 9 msec order by note desc, k limit 4 offset 1",
    // Joins and subqueries.
    "select irstream a.id as a, b.note as note from A(v < 5)#time(9 msec) a, A(v > 3)#time(7 msec) b where a.k = b.k",
    "select a.k as k, b.id as b from A(v < 3)#time(9 msec) a, A#time(7 msec) b where b.v between a.v + 1 and a.v + 3",
    "select irstream a.note as note, b.id as b
        from A(v < 4)#time(6 msec) a full outer join A(v > 5)#time(8 msec) b on a.k || a.note = b.k || b.note",
    "select a.k as k, first(c.note) as head, count(*) as n
        from A(v < 3)#time(9 msec) a, A(v > 6)#time(9 msec) b, A#time(4 msec) c
        where a.note = b.note and c.k = a.k and c.v >= a.v group by a.k",
    "select a.id as id, max(b.note) as high from A a unidirectional left outer join A#time(9 msec) b on a.k = b.k",
    "select id, (select max(note) from A#time(9 msec) b where b.k = a.k) as high,
        (select count(distinct k) from A#time(7 msec)) as keys from A a",
    "select id, (select min(b.k || a.note) from A#time(9 msec) b where b.v > a.v) as low from A a",
    "select id, (select note from A(v > 4)#time(9 msec) b where b.k = a.k) as lone from A a
        where exists (select * from A#time(5 msec) b where b.note = a.note and b.v > a.v)",
    "select a.id as id from pattern [every a=A(k in (select k from A(v > 6)#time(9 msec))) -> timer:interval(3 msec)]",
];

/// Statements that keep some state for ever.
pub const LASTING: &[&str] = &[
    // Windows.
    "select irstream id, k, prev(2, note) as back, prevtail(k) as tail, prior(3, k) as earlier from A#length(5)",
    "select id, prior(1, note) as one, prior(4, k) as four from A",
    "select irstream id, prev(1, note) as back, prevcount(id) as n from A#groupwin(k)#sort(3, v, note)",
    "select irstream id, note from A#rank(k, 4, v desc)",
    "select irstream id, note from A#ext_timed(id - v, 9 msec)",
    "select a.id as id, b.note as note, c.k as k from A#lastevent a, A#firstlength(2) b, A#firsttime(3 msec) c",
    "select min(note) as low, maxever(k) as high, count(*) as n from A#keepall output after 6 msec",
    "@Hint('reclaim_group_aged=0.008,reclaim_group_freq=0.003') select irstream id, note from A#groupwin(k)#length(2)",
    "select * from A#groupwin(k)#length(4)#uni(v)",
    "select * from A#time(9 msec)#weighted_avg(v, id, note)",
    // Batches.
    "select irstream id, note, prev(1, k) as back from A#length_batch(4)",
    "select irstream k, max(note) as high from A#unique(k, v)#time_batch(9 msec) group by k order by k",
    "select irstream id, note from A#groupwin(k)#time_length_batch(12 msec, 3)",
    "select irstream id, note from A#ext_timed_batch(id, 6 msec)",
    "select count(*) as n, min(k) as low from A(v = 0)#time_batch(20 msec, 'FORCE_UPDATE, START_EAGER')",
    // Groups.
    "select k, sum(v) as total, max(v) as high from A#groupwin(k)#length(3) group by k",
    "select id, (select max(note) from A b where b.k = a.k and b.v = a.v) as high from A a",
    "select k, note, min(note || k) as low, last(k) as tail, median(v) as middle from A group by k, note",
    "@Hint('reclaim_group_aged=0.008,reclaim_group_freq=0.003') select k, max(note) as high from A group by k",
    // Rows that wait to go out.
    "select irstream k, min(note) as low from A#time(9 msec) group by k output all every 30 msec",
    "select id, note, sum(v) as total from A#length(6) group by k output all every 5 events",
    "select irstream k, max(note) as high from A#length(6) group by k output first every 7 msec",
    "select irstream id, note from A#length(3) output after 5 events first every 4 events",
    "select irstream max(k) as high from A#length(3) output after 6 msec last every 20 msec",
    "select k, max(note) as high from A#time(20 msec) group by k output snapshot every 11 msec order by high, k limit 3",
    "select a.id as a, b.note as note from A#length(3) a left outer join A#unique(k) b on a.v = b.v
        output snapshot every 9 events",
    "select k, count(*) as n from A group by k output last at (*, *, *, *, *, *)",
    "@throttle(k, note, 15 msec) select id, note from A",
    "@throttle(a.k, 9 msec) select b.note as note from pattern [every a=A -> b=A(k = a.k) where timer:within(9 msec)]",
];

/// Statements that work together.
pub const TOGETHER: &[&str] = &[
    // Named windows.
    "@name('store') create window W#time(15 msec) as A;
     insert into W select * from A(v < 8);
     @name('drop') on A(v > 7) a select and delete w.note as note from W w where w.k = a.k;
     @name('q') select irstream k, max(note) as high, count(*) as n from W group by k",
    "@name('store') create window W#groupwin(k)#unique(note) as A;
     insert into W select * from A(v < 6);
     @name('edit') on A(v > 5) a update W w set note = a.note, v = w.v + 1 where w.k = a.k;
     @name('q') select irstream w.note as note, a.id as id from W(v > 1) w, A#length(3) a where w.k = a.k and w.v < a.v",
    "@name('store') create window W#length_batch(5) as A;
     insert into W select * from A;
     @name('q') select id, (select min(note) from W w where w.k = a.k) as low,
        (select count(*) from W w where w.v > a.v) as above from A a",
    // Tables.
    "@name('store') create table T(k string primary key, note string primary key, n long, text string);
     @name('merge') on A a merge T t where t.k = a.k and t.note = a.note
        when matched and a.v > 7 then delete
        when matched then update set n = t.n + 1, text = a.k || a.note
        when not matched and a.k is not null then insert select a.k as k, a.note as note, 1L as n, a.note as text;
     @name('q') select id, (select text from T t where t.k = a.k and t.note = a.note) as text,
        (select max(text) from T t where t.note = a.note) as high from A a",
    "@name('store') create table T(id long primary key, k string, v int);
     insert into T select id, k, v from A(v < 7);
     @name('edit') on A(v = 7) a update T t set k = a.note where t.v < 3;
     @name('drop') on A(v > 7) a delete from T t where t.k = a.k or t.id < a.id - 12;
     @name('q') select a.id as a, t.id as t from A a unidirectional, T t where t.k = a.k and t.v > a.v",
    "on A insert into Low select k, note where v < 4 insert into Rest select k, note;
     @name('q') select l.note as low, r.note as rest from Low#unique(k) l, Rest#length(2) r where l.k = r.k",
    // A variable gives a row other values as it leaves, or at a restore, than it entered with.
    "create variable int least = 3;
     on A(v > 0, id % 7 = 0) set least = v;
     @name('store') create window W#length(12) as A;
     insert into W select * from A;
     @name('q') select a.id as a, w.id as w, (select max(note) from W(v < least)) as high
        from A a unidirectional, W(v >= least) w where w.k = a.k",
    "create variable string tail = 'a first tail';
     on A(v > 7) set tail = k;
     @name('q') select irstream max(note || tail) as high, count(distinct k || tail) as n, first(tail) as head
        from A#length(5) where k != tail group by v > 4, tail",
    // Contexts.
    "create context C partition by k, note from A;
     @name('q') context C select context.key1 as key, context.id as n, prior(1, id) as earlier, min(v) as low
        from A#time(20 msec)",
    "create context C partition by k from A terminated after 14 msec;
     @name('q') context C select note, count(*) as n from A#length(3) group by note output last when terminated",
    "create context C partition by k from A terminated by A(v > 7);
     @name('q') context C select context.key1 as key, a.note as a, b.note as b
        from pattern [every a=A -> (b=A(v > a.v) or timer:interval(12 msec))]",
    "create context C partition by note from A terminated after 25 msec;
     @name('q') context C select a.k as k, (select max(k) from A#length(2)) as high
        from A#time(9 msec) a, A#time_batch(6 msec) b where a.k = b.k output every 8 msec",
    // Expiry by schema.
    "@expires(9 msec) create schema E(k string, note string, v int);
     insert into E select k, note, v from A;
     @name('q') select a.note as a, b.note as b from E(v < 5) a, E(v > 4) b where a.k = b.k",
    "@late(10 msec) create schema E(k string, note string, began long, ended long)
        starttimestamp began endtimestamp ended;
     insert into E select k, note, id - v as began, id as ended from A(v >= 0);
     @name('q') select a.note as a, b.began as b from E a, E b where a.k = b.k and a.before(b, 1 msec, 9 msec)",
];
