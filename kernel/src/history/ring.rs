//! A slice whose length is a power of two, indexed by numbers that only grow.

use std::ops::{Index, IndexMut};

use bytemuck::Zeroable;

use crate::store::Full;
use crate::store::pages::Pages;

pub struct Ring<T>(Vec<T>);

impl<T: Zeroable + Copy> Ring<T> {
    /// Unless it is fixed, the system gives it pages only as they are written.
    pub fn new(len: usize, fixed: bool) -> Result<Self, Full> {
        assert!(len.is_power_of_two());
        let mut items = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Full)?;
        if fixed {
            Pages::of(&items).prefer_huge();
            std::hint::black_box(&mut items).fill(T::zeroed());
        }
        Ok(Self(items))
    }
}

impl<T> Ring<T> {
    #[inline(always)]
    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn pages(&self) -> Pages {
        Pages::of(&self.0)
    }
}

impl<T> Index<u64> for Ring<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, at: u64) -> &T {
        &self.0[at as usize & (self.0.len() - 1)]
    }
}

impl<T> IndexMut<u64> for Ring<T> {
    #[inline(always)]
    fn index_mut(&mut self, at: u64) -> &mut T {
        let mask = self.0.len() - 1;
        &mut self.0[at as usize & mask]
    }
}
