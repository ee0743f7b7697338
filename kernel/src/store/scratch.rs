//! A vector with a cap, for what lives no longer than one event.

use std::ops::{Deref, DerefMut};

use super::Full;
use super::pages::Pages;

#[derive(Debug)]
pub struct Scratch<T> {
    items: Vec<T>,
    len_max: usize,
}

impl<T> Default for Scratch<T> {
    fn default() -> Self {
        Self { items: Vec::new(), len_max: 0 }
    }
}

impl<T: Copy + Default> Scratch<T> {
    /// A fixed one is reserved and touched now, and never allocates again.
    pub fn new(bytes: usize, fixed: bool) -> Result<Self, Full> {
        let mut scratch = Self { items: Vec::new(), len_max: (bytes / size_of::<T>()).min(u32::MAX as usize) };
        if fixed {
            scratch.items.try_reserve_exact(scratch.len_max).map_err(|_| Full)?;
            scratch.pages().prefer_huge();
            scratch.items.resize(scratch.len_max, T::default());
            scratch.items.clear();
        }
        Ok(scratch)
    }

    pub fn pages(&self) -> Pages {
        Pages::of(&self.items)
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> Result<(), Full> {
        if self.items.len() == self.items.capacity() {
            self.grow()?;
        }
        self.items.push(item);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) -> Result<(), Full> {
        match self.items.len().max(16).min(self.len_max.saturating_sub(self.items.len())) {
            0 => Err(Full),
            more => self.items.try_reserve_exact(more).map_err(|_| Full),
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        self.items.pop()
    }

    #[inline(always)]
    pub fn drop_first(&mut self, count: usize) {
        let left = self.items.len() - count;
        if left > 0 {
            self.items.copy_within(count.., 0);
        }
        self.items.truncate(left);
    }

    pub fn retain(&mut self, keep: impl FnMut(&T) -> bool) {
        self.items.retain(keep);
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.items.truncate(len);
    }
}

impl<T> Deref for Scratch<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Scratch<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}
