//! The stated limits. Past one, the compiler or the kernel refuses and names it.

/// How deep patterns and expressions may nest.
pub const NESTING_MAX: usize = 256;
/// Parts of a pattern, one after or inside another, that match as they start. Each takes room on the caller's stack.
pub const STACKED_STARTS_MAX: usize = 320;
/// Steps of one `->` chain, or operands of one `and`, `or` or `in`.
pub const OPERANDS_MAX: usize = 4096;
/// The largest count in `[n]`, `[low:high]` or `{low,high}`.
pub const REPEAT_MAX: u32 = 1_000_000;
/// Statements in one program.
pub const RULES_MAX: usize = 100_000;
/// Fields in one event type, and columns in one row.
pub const FIELDS_MAX: usize = 4096;
/// Bytes in one text value or one line of input.
pub const TEXT_BYTES_MAX: usize = 16 << 20;
/// How deep events may nest in the fields of events.
pub const EVENT_NESTING_MAX: usize = 32;
/// Parameters of a user's function.
pub const ARGUMENTS_MAX: usize = 16;
/// Bytes in the state of a user's aggregate.
pub const AGGREGATE_BYTES_MAX: usize = 512;
/// Bytes in the automaton of one regular expression.
pub const REGEXP_BYTES_MAX: usize = 1 << 20;
/// Generations of `insert into` events, or rounds of timers, that one instant may bring.
pub const CASCADE_MAX: u32 = 1000;
/// Timers that start again and fall due in one move of the clock, as their pace foretells.
pub const TIMERS_MAX: u64 = 1_000_000_000;
/// Rows that joins and subqueries look at for one event or one round of timers.
pub const SEARCHED_ROWS_MAX: u64 = 1 << 28;
/// Sources in one `from`.
pub const SOURCES_MAX: usize = 16;
/// Values in the key of a group, a window, a table or a context.
pub const KEY_PARTS_MAX: usize = 16;
/// How deep subqueries may nest.
pub const SUBQUERY_NESTING_MAX: u32 = 8;
/// The events that all the `prior`s of one statement look back, together.
pub const PRIOR_MAX: u32 = 1 << 16;
