//! Every width of vector against a record-by-record reading. Eight portable lanes stand in for AVX-512 where the
//! processor lacks it.
#![expect(unsafe_code, reason = "implements and calls `Lanes`")]

use super::lanes::{Lanes, Routine, sift};
use super::*;
use crate::store::keys::mix;
use crate::word::double_rank;

type Eight = [i64; 8];

fn each(lane: impl Fn(usize) -> i64) -> Eight {
    std::array::from_fn(lane)
}

impl Lanes for Eight {
    const COUNT: usize = 8;

    unsafe fn splat(value: i64) -> Self {
        [value; 8]
    }

    unsafe fn load(first: *const u8, step: usize) -> Self {
        // SAFETY: the caller vouches for each lane's bytes.
        each(|lane| unsafe { i64::load(first.add(lane * step), 0) })
    }

    unsafe fn add(self, other: Self) -> Self {
        each(|lane| self[lane].wrapping_add(other[lane]))
    }

    unsafe fn and(self, other: Self) -> Self {
        each(|lane| self[lane] & other[lane])
    }

    unsafe fn shift_in_greater(self, a: Self, b: Self) -> Self {
        each(|lane| self[lane] * 2 + i64::from(a[lane] > b[lane]))
    }

    unsafe fn or_greater(self, a: Self, b: Self) -> Self {
        each(|lane| self[lane] | i64::from(a[lane] > b[lane]))
    }

    unsafe fn double_rank(self) -> Self {
        self.map(|bits| double_rank(bits as u64))
    }

    unsafe fn swap_bytes(self) -> Self {
        self.map(i64::swap_bytes)
    }

    unsafe fn join(self, bits: usize) -> u64 {
        (0..8).fold(0, |mask, lane| mask | (self[lane] as u64) << (lane * bits))
    }
}

const STRIDE: usize = 19;
const VALUE: usize = 11;

fn sieve(form: Form, span: (i64, u64)) -> Sieve {
    Sieve {
        routine: Routine::detect(Isa::Scalar).unwrap(),
        stride: STRIDE,
        stride_for_each_pass: STRIDE,
        time: Some(Times { column: Column { offset: 0, form: Form::Plain }, keep: -1, latest: i64::MAX }),
        passes: vec![Pass { column: Column { offset: VALUE, form }, keep: -1, span, needed_by: 1 }],
        doubts: Vec::new(),
        possible: 1,
        wakes_always: false,
        oddities: Some(Vec::new()),
    }
}

/// What each vector finds, if the records are in order.
fn sift_every_way(sieve: &Sieve, bytes: &[u8], shape: Shape) -> Vec<Option<Sifted>> {
    let run = |routine: &dyn Fn(&mut Sifted) -> bool| {
        let mut sifted = Sifted::default();
        routine(&mut sifted).then_some(sifted)
    };
    let routines = [Isa::Scalar, Isa::Avx2, Isa::Avx512].into_iter().filter_map(Routine::detect);
    let mut found: Vec<_> = routines.map(|routine| run(&|sifted| routine.run(sieve, bytes, shape, sifted))).collect();
    // SAFETY: portable lanes need no special instruction.
    found.push(run(&|sifted| unsafe { sift::<Eight>(sieve, bytes, shape, sifted) }));
    found
}

fn records(times: impl Iterator<Item = i64>) -> Vec<u8> {
    times.flat_map(|time| [&time.to_le_bytes()[..], &[0xEE; 3], &mix(time as u64, 7).to_le_bytes()].concat()).collect()
}

fn shapes() -> impl Iterator<Item = Shape> {
    [16, 32, 48, 64, 128].into_iter().filter_map(Shape::within)
}

#[test]
fn every_vector_wakes_just_the_records_in_range() {
    for (shape, form) in
        shapes().flat_map(|shape| [Form::Plain, Form::Double, Form::BigEndian].map(|form| (shape, form)))
    {
        let bytes = records(0..shape.len() as i64);
        let (low, span) = (mix(shape.len() as u64, form as u64) as i64, u64::MAX / 2);
        let is_in_range = |record: &[u8]| {
            let word = i64::from_le_bytes(record[VALUE..].try_into().unwrap());
            [word, double_rank(word as u64), word.swap_bytes()][form as usize].wrapping_sub(low) as u64 <= span
        };
        for sifted in sift_every_way(&sieve(form, (low, span)), &bytes, shape) {
            let sifted = sifted.expect("the times are in order");
            for (index, record) in bytes.chunks(STRIDE).enumerate() {
                let (block, bit) = (sifted.block(index / shape.records), (index % shape.records) as u32);
                assert_eq!(
                    block.woken >> bit & 1 != 0,
                    is_in_range(record),
                    "{form:?}, record {index} of {}",
                    shape.len()
                );
                assert_eq!(block.class(bit), Some(is_in_range(record).into()));
            }
        }
    }
}

#[test]
fn every_vector_finds_a_late_record_wherever_it_is() {
    for shape in shapes() {
        for late in 1..shape.len() as i64 {
            let bytes = records((0..shape.len() as i64).map(|index| 2 + index - 2 * i64::from(index == late)));
            assert!(
                sift_every_way(&sieve(Form::Plain, (0, 0)), &bytes, shape).iter().all(Option::is_none),
                "{late} of {}",
                shape.len()
            );
        }
    }
}
