//! The sieve's loops, written once for vectors of any number of 64-bit lanes. The scalar path is the case of one lane.
//!
//! Each lane walks its own strip of the block. So a lane's last value is the record before, and its results shift into
//! a mask with no work across lanes. Lanes are filled by plain loads and blends, which measure faster than gathers.
#![expect(unsafe_code, reason = "unchecked loads, and calls to instructions that were detected")]

use super::{BLOCKS, Column, Form, Isa, Masks, Pass, RECORDS_FOR_EACH_WOKEN, Shape, Sieve, Sifted, Times};
use crate::machine::bits;

/// A vector of signed 64-bit lanes.
///
/// # Safety
/// To call any method, the processor must have the implementation's instructions.
pub trait Lanes: Copy {
    const COUNT: usize;
    unsafe fn splat(value: i64) -> Self;
    /// # Safety
    /// Lane `i` is the eight bytes at `first + i * step`. All bytes from the first lane's to the last's must be
    /// readable, and `step` at least 8.
    unsafe fn load(first: *const u8, step: usize) -> Self;
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn and(self, other: Self) -> Self;
    /// Doubles each lane, and adds one where `a > b`.
    unsafe fn shift_in_greater(self, a: Self, b: Self) -> Self;
    /// Leaves a lane other than zero if it was, or if `a > b`.
    unsafe fn or_greater(self, a: Self, b: Self) -> Self;
    unsafe fn double_rank(self) -> Self;
    unsafe fn swap_bytes(self) -> Self;
    /// Joins the lanes, each shifted left by its number times `bits`.
    unsafe fn join(self, bits: usize) -> u64;
}

impl Lanes for i64 {
    const COUNT: usize = 1;

    #[inline(always)]
    unsafe fn splat(value: i64) -> Self {
        value
    }

    #[inline(always)]
    unsafe fn load(first: *const u8, _: usize) -> Self {
        // SAFETY: the caller vouches for these eight bytes, and the read needs no alignment.
        unsafe { first.cast::<i64>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    unsafe fn and(self, other: Self) -> Self {
        self & other
    }

    #[inline(always)]
    unsafe fn shift_in_greater(self, a: Self, b: Self) -> Self {
        self.wrapping_add(self).wrapping_add((a > b).into())
    }

    #[inline(always)]
    unsafe fn or_greater(self, a: Self, b: Self) -> Self {
        self | i64::from(a > b)
    }

    #[inline(always)]
    unsafe fn double_rank(self) -> Self {
        crate::word::double_rank(self as u64)
    }

    #[inline(always)]
    unsafe fn swap_bytes(self) -> Self {
        i64::swap_bytes(self)
    }

    #[inline(always)]
    unsafe fn join(self, _: usize) -> u64 {
        self as u64
    }
}

type Entry = unsafe fn(&Sieve, &[u8], Shape, &mut Sifted) -> bool;

/// The sieve for one instruction set. It exists only if the processor has that set.
#[derive(Clone, Copy)]
pub struct Routine(Entry);

impl Routine {
    pub fn detect(isa: Isa) -> Option<Self> {
        match isa {
            Isa::Scalar => Some(Self(sift::<i64>)),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") => {
                Some(Self(super::x86::sift_avx2))
            }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512
                if is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512vl")
                    && is_x86_feature_detected!("popcnt") =>
            {
                Some(Self(super::x86::sift_avx512))
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub fn run(self, sieve: &Sieve, bytes: &[u8], shape: Shape, sifted: &mut Sifted) -> bool {
        // SAFETY: `detect` found the entry's instructions.
        unsafe { self.0(sieve, bytes, shape, sifted) }
    }
}

/// How far ahead memory is fetched. Strips are too short for the processor to do so by itself.
const PREFETCH_BYTES: usize = 8 << 10;

#[inline(always)]
pub fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch reads nothing, wherever it points.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// Fetches later records at an even pace through all the passes, so that memory and the processor work side by side.
struct Ahead {
    next: *const u8,
    /// For each turn of a loop.
    step: usize,
}

impl Ahead {
    #[inline(always)]
    fn new<V: Lanes>(sieve: &Sieve, bytes: &[u8]) -> Self {
        Self { next: bytes.as_ptr().wrapping_add(PREFETCH_BYTES), step: sieve.stride_for_each_pass * 2 * V::COUNT }
    }

    #[inline(always)]
    fn turn<V: Lanes>(&mut self) {
        for line in 0..(V::COUNT * 3).div_ceil(4) {
            prefetch(self.next.wrapping_add(line * 64));
        }
        self.next = self.next.wrapping_add(self.step);
    }
}

/// One column of a block, with the proof that its bytes are there.
#[derive(Clone, Copy)]
struct Strips<'a> {
    /// From the column of the first record to the column of the last.
    bytes: &'a [u8],
    stride: usize,
    /// Records in each lane's strip: an even number, so that the loops can take two at a time.
    len: usize,
}

impl<'a> Strips<'a> {
    #[inline(always)]
    fn new<V: Lanes>(bytes: &'a [u8], stride: usize, count: usize, offset: usize) -> Self {
        Self { bytes: &bytes[offset..][..(count - 1) * stride + 8], stride, len: count / V::COUNT }
    }

    /// # Safety
    /// The processor has `V`'s instructions, the strips were made for `V`, and `row < self.len`.
    #[inline(always)]
    unsafe fn row<V: Lanes>(self, row: usize, form: Form) -> V {
        // SAFETY: the last lane reads record `(COUNT - 1) * len + row`, which is below `count`, and `bytes` ends with
        // the eight bytes of record `count - 1`. `sift` has checked that the stride is at least 8.
        unsafe {
            let words = V::load(self.bytes.as_ptr().add(row * self.stride), self.len * self.stride);
            match form {
                Form::Plain => words,
                Form::Double => words.double_rank(),
                Form::BigEndian => words.swap_bytes(),
            }
        }
    }

    /// A bit for each record whose value, cut to the bits of `keep`, is outside the range.
    ///
    /// # Safety
    /// The processor has `V`'s instructions, and the strips were made for `V`.
    #[inline(always)]
    unsafe fn outside<V: Lanes>(self, form: Form, keep: i64, (low, span): (i64, u64), ahead: &mut Ahead) -> u64 {
        // SAFETY: the caller's duties, and every `row` is below `len`.
        unsafe {
            // `value - low > span`, unsigned, is this signed comparison.
            let (bias, end) = (V::splat(i64::MIN.wrapping_sub(low)), V::splat(span as i64 ^ i64::MIN));
            let mut mask = V::splat(0);
            for pair in (0..self.len / 2).rev() {
                ahead.turn::<V>();
                for row in [pair * 2 + 1, pair * 2] {
                    mask = mask.shift_in_greater(self.row::<V>(row, form).and(V::splat(keep)).add(bias), end);
                }
            }
            mask.join(self.len)
        }
    }

    /// Whether the values, cut to the bits of `keep`, never fall, and lie from zero to `latest`.
    ///
    /// # Safety
    /// As for `outside`.
    #[inline(always)]
    unsafe fn is_sorted<V: Lanes>(self, form: Form, keep: i64, latest: i64, ahead: &mut Ahead) -> bool {
        // SAFETY: the caller's duties. Every `row` is below `len`, which isn't zero, and the one-lane strips cover the
        // same records.
        unsafe {
            let (mut before, mut fell) = (V::splat(i64::MIN), V::splat(0));
            for pair in 0..self.len / 2 {
                ahead.turn::<V>();
                for row in [pair * 2, pair * 2 + 1] {
                    let value = self.row::<V>(row, form).and(V::splat(keep));
                    (before, fell) = (value, fell.or_greater(before, value));
                }
            }
            let whole = Self { len: self.len * V::COUNT, ..self };
            let mut sorted = (fell.join(0) == 0) & (whole.row::<i64>(0, form) & keep >= 0);
            sorted &= whole.row::<i64>(whole.len - 1, form) & keep <= latest;
            for lane in 1..V::COUNT {
                sorted &= whole.row::<i64>(lane * self.len - 1, form) & keep
                    <= whole.row::<i64>(lane * self.len, form) & keep;
            }
            sorted
        }
    }
}

/// For each block of a run, a bit for each record whose value is outside the range.
///
/// # Safety
/// The processor has `V`'s instructions.
#[inline(always)]
unsafe fn outside<V: Lanes>(
    sieve: &Sieve,
    bytes: &[u8],
    shape: Shape,
    column: Column,
    keep: i64,
    span: (i64, u64),
    ahead: &mut Ahead,
) -> Masks {
    let mut masks = [u64::MAX; BLOCKS];
    for (block, mask) in masks.iter_mut().enumerate().take(shape.blocks) {
        let offset = column.offset + block * shape.records * sieve.stride;
        let strips = Strips::new::<V>(bytes, sieve.stride, shape.records, offset);
        // SAFETY: the caller's duty, and the strips were just made for `V`.
        *mask = unsafe { strips.outside::<V>(column.form, keep, span, ahead) };
    }
    masks
}

/// As `outside`. Each arm is a loop of its own, with no branch inside.
///
/// # Safety
/// The processor has `V`'s instructions.
#[inline(always)]
unsafe fn failing<V: Lanes>(sieve: &Sieve, bytes: &[u8], shape: Shape, pass: &Pass, ahead: &mut Ahead) -> Masks {
    let (&Pass { keep, span, .. }, column) = (pass, |form| Column { form, ..pass.column });
    // SAFETY: the caller's duty.
    unsafe {
        match pass.column.form {
            Form::Plain if keep == -1 => outside::<V>(sieve, bytes, shape, column(Form::Plain), -1, span, ahead),
            Form::Plain => outside::<V>(sieve, bytes, shape, column(Form::Plain), keep, span, ahead),
            Form::Double => outside::<V>(sieve, bytes, shape, column(Form::Double), -1, span, ahead),
            Form::BigEndian => outside::<V>(sieve, bytes, shape, column(Form::BigEndian), keep, span, ahead),
        }
    }
}

/// # Safety
/// The processor has `V`'s instructions.
#[inline(always)]
pub unsafe fn sift<V: Lanes>(sieve: &Sieve, bytes: &[u8], shape: Shape, sifted: &mut Sifted) -> bool {
    assert!(shape.is_valid() && sieve.stride >= 8);
    let ahead = &mut Ahead::new::<V>(sieve, bytes);
    if let Some(Times { column, keep, latest }) = sieve.time {
        let strips = Strips::new::<V>(bytes, sieve.stride, shape.len(), column.offset);
        // SAFETY: the caller's duty, and the strips were just made for `V`.
        let sorted = unsafe {
            match (column.form, keep) {
                (Form::Plain, -1) => strips.is_sorted::<V>(Form::Plain, -1, latest, ahead),
                (form, _) => strips.is_sorted::<V>(form, keep, latest, ahead),
            }
        };
        if !sorted {
            return false;
        }
    }
    let all = shape.all();
    bits(sieve.possible).for_each(|condition| *sifted.mask(condition) = all);
    let mut failed = [u64::MAX; BLOCKS];
    for pass in &sieve.passes {
        // SAFETY: the caller's duty.
        combine(&mut failed, unsafe { failing::<V>(sieve, bytes, shape, pass, ahead) }, |a, b| a & b);
        if pass.needed_by != 0 {
            bits(pass.needed_by).for_each(|condition| combine(sifted.mask(condition), failed, |a, b| a & !b));
            failed = [u64::MAX; BLOCKS];
        }
    }
    let mut woken = if sieve.wakes_always { all } else { [0; BLOCKS] };
    for doubt in &sieve.doubts {
        // SAFETY: the caller's duty.
        combine(&mut woken, unsafe { failing::<V>(sieve, bytes, shape, doubt, ahead) }, |a, b| a | b);
        combine(&mut woken, all, |a, b| a & b);
    }
    bits(sieve.possible).for_each(|condition| combine(&mut woken, *sifted.mask(condition), |a, b| a | b));
    (sifted.woken, sifted.plain) = (woken, [0; BLOCKS]);
    if woken.iter().map(|mask| mask.count_ones() as usize).sum::<usize>() * RECORDS_FOR_EACH_WOKEN >= shape.len()
        && let Some(oddities) = &sieve.oddities
    {
        sifted.plain = all;
        ahead.step = 0;
        for oddity in oddities {
            let column = Column { offset: oddity.offset as usize, form: Form::Plain };
            // SAFETY: the caller's duty.
            let usual = unsafe {
                outside::<V>(sieve, bytes, shape, column, oddity.keep as i64, (oddity.low as i64, oddity.span), ahead)
            };
            combine(&mut sifted.plain, usual, |a, b| a & b);
        }
        (0..shape.blocks).for_each(|block| sifted.spread(block, sieve.possible));
    }
    true
}

#[inline(always)]
fn combine(masks: &mut Masks, others: Masks, with: impl Fn(u64, u64) -> u64) {
    masks.iter_mut().zip(others).for_each(|(mask, other)| *mask = with(*mask, other));
}
