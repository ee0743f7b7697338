//! The lanes of AVX2 and AVX-512.
#![expect(unsafe_code, reason = "vector instructions")]
#![expect(unsafe_op_in_unsafe_fn, reason = "each method is one instruction or a few, under the contract of `Lanes`")]

use std::arch::x86_64::*;

use super::lanes::{Lanes, sift};
use super::{Shape, Sieve, Sifted};

/// # Safety
/// The processor has AVX2 and POPCNT.
#[target_feature(enable = "avx2,popcnt")]
pub unsafe fn sift_avx2(sieve: &Sieve, bytes: &[u8], shape: Shape, sifted: &mut Sifted) -> bool {
    sift::<__m256i>(sieve, bytes, shape, sifted)
}

/// The vectors stay 256 bits wide: filling eight lanes from records measures slower than filling four, by loads, by
/// broadcasts or by a gather, and the wide instructions slow the clock of some processors.
///
/// # Safety
/// The processor has AVX-512 F, BW and VL, and POPCNT.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,popcnt")]
pub unsafe fn sift_avx512(sieve: &Sieve, bytes: &[u8], shape: Shape, sifted: &mut Sifted) -> bool {
    sift::<__m256i>(sieve, bytes, shape, sifted)
}

/// The byte shuffle that reverses each half of 16 bytes.
const REVERSED: [i64; 2] = [0x0001_0203_0405_0607, 0x0809_0A0B_0C0D_0E0F];

impl Lanes for __m256i {
    const COUNT: usize = 4;

    #[inline(always)]
    unsafe fn splat(value: i64) -> Self {
        _mm256_set1_epi64x(value)
    }

    #[inline(always)]
    unsafe fn load(first: *const u8, step: usize) -> Self {
        // Each load starts early enough to put its word in its own lane, and lies between the first word and the last.
        let load = |lane: usize| _mm256_loadu_si256(first.add(lane * (step - 8)).cast());
        let (low, high) = (_mm256_blend_epi32::<0x0C>(load(0), load(1)), _mm256_blend_epi32::<0xC0>(load(2), load(3)));
        _mm256_blend_epi32::<0xF0>(low, high)
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        _mm256_add_epi64(self, other)
    }

    #[inline(always)]
    unsafe fn and(self, other: Self) -> Self {
        _mm256_and_si256(self, other)
    }

    #[inline(always)]
    unsafe fn shift_in_greater(self, a: Self, b: Self) -> Self {
        _mm256_sub_epi64(self.add(self), _mm256_cmpgt_epi64(a, b))
    }

    #[inline(always)]
    unsafe fn or_greater(self, a: Self, b: Self) -> Self {
        _mm256_or_si256(self, _mm256_cmpgt_epi64(a, b))
    }

    #[inline(always)]
    unsafe fn double_rank(self) -> Self {
        _mm256_xor_si256(self, _mm256_srli_epi64::<1>(_mm256_cmpgt_epi64(_mm256_setzero_si256(), self)))
    }

    #[inline(always)]
    unsafe fn swap_bytes(self) -> Self {
        _mm256_shuffle_epi8(self, _mm256_setr_epi64x(REVERSED[0], REVERSED[1], REVERSED[0], REVERSED[1]))
    }

    #[inline(always)]
    unsafe fn join(self, bits: usize) -> u64 {
        let bits = bits as i64;
        let shifted = _mm256_sllv_epi64(self, _mm256_setr_epi64x(0, bits, 2 * bits, 3 * bits));
        let halves = _mm_or_si128(_mm256_castsi256_si128(shifted), _mm256_extracti128_si256::<1>(shifted));
        (_mm_cvtsi128_si64(halves) | _mm_extract_epi64::<1>(halves)) as u64
    }
}
