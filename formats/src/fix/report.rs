//! The tags of an execution report, as names and numbers.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::values::{Tags, text};
use crate::error::quote;
use crate::number;

pub(super) const ACCOUNT: u32 = 1;
pub(super) const CL_ORD_ID: u32 = 11;
pub(super) const CUM_QTY: u32 = 14;
pub(super) const EXEC_ID: u32 = 17;
pub(super) const EXEC_TRANS_TYPE: u32 = 20;
pub(super) const LAST_PX: u32 = 31;
pub(super) const LAST_QTY: u32 = 32;
pub(super) const ORDER_ID: u32 = 37;
pub(super) const ORDER_QTY: u32 = 38;
pub(super) const ORD_STATUS: u32 = 39;
pub(super) const ORIG_CL_ORD_ID: u32 = 41;
pub(super) const POSS_DUP_FLAG: u32 = 43;
pub(super) const PRICE: u32 = 44;
pub(super) const SECURITY_ID: u32 = 48;
const SENDER: u32 = 49;
pub(super) const SIDE: u32 = 54;
const TARGET: u32 = 56;
pub(super) const POSS_RESEND: u32 = 97;
pub(super) const EXEC_TYPE: u32 = 150;
pub(super) const LEAVES_QTY: u32 = 151;

/// Prices and quantities are read in billionths.
const DECIMALS: usize = 9;
pub(super) const UNIT: i128 = 1_000_000_000;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Price {
    pub value: Option<f64>,
    pub px: Option<i64>,
}

pub(super) struct Report<'a> {
    tags: Tags<'a>,
    /// Where each of the low tags first comes, or past the last field.
    places: [u32; LEAVES_QTY as usize + 1],
}

/// FNV-1a, which unlike a map's hasher is the same in every run and version.
fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xCBF2_9CE4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}

fn not_a_number(tag: u32, value: &[u8]) -> String {
    format!("tag {tag}: {} is not a number", quote(value))
}

/// Most quantities are a few digits.
fn small_whole(value: &[u8]) -> Option<i64> {
    let append = |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
    Some(value).filter(|value| value.len() <= 18)?.iter().try_fold(0, append)
}

impl<'a> Report<'a> {
    pub fn new(tags: Tags<'a>) -> Self {
        let mut places = [u32::MAX; _];
        for (index, (tag, _)) in tags.fields.iter().enumerate().rev() {
            if let Some(place) = places.get_mut(*tag as usize) {
                *place = index as u32;
            }
        }
        Self { tags, places }
    }

    /// The first value of one of the tags above, unless that is empty.
    #[inline]
    pub fn get(&self, tag: u32) -> Option<&'a [u8]> {
        let (_, range) = self.tags.fields.get(self.places[tag as usize] as usize)?;
        Some(&self.tags.bytes[range.clone()]).filter(|value| !value.is_empty())
    }

    /// The tag's value as a name within the report's session.
    pub fn key(&self, tag: u32) -> Option<u64> {
        Some(FixedState::default().hash_one((self.get(tag)?, self.get(SENDER), self.get(TARGET))))
    }

    /// A name that is no number gets a negative one, so that it meets none that is.
    pub fn oid(&self) -> i64 {
        let name = self.get(ORDER_ID).filter(|name| name != b"NONE").or(self.get(CL_ORD_ID)).unwrap_or_default();
        let number = text(name).parse().ok().filter(|_| name.iter().all(u8::is_ascii_digit));
        number.unwrap_or_else(|| stable_hash(name) as i64 | i64::MIN)
    }

    /// In billionths.
    pub fn quantity(&self, tag: u32) -> Result<Option<i128>, String> {
        let Some(value) = self.get(tag) else { return Ok(None) };
        if let Some(whole) = small_whole(value) {
            return Ok(Some(i128::from(whole) * UNIT));
        }
        let text = text(value);
        let billionths = number::scaled(&text, DECIMALS).map(|(billionths, _)| i128::from(billionths));
        // Of a quantity too large for that, it is enough to know whether it is whole.
        let large =
            |_| number::scaled(&text, 0).map(|(units, is_whole)| i128::from(units) * UNIT + i128::from(!is_whole));
        billionths.or_else(large).map(Some).map_err(|_| not_a_number(tag, value))
    }

    pub fn price(&self, tag: u32) -> Result<Option<Price>, String> {
        let Some(value) = self.get(tag) else { return Ok(None) };
        let text = text(value);
        let px = number::scaled(&text, DECIMALS).ok().and_then(|(px, is_exact)| is_exact.then_some(px));
        Ok(Some(Price { value: Some(number::double(&text).map_err(|_| not_a_number(tag, value))?), px }))
    }
}
