//! The two kinds of row weight.

use std::ops::{Add, AddAssign, Mul, Sub};

/// A resample's counts (`u32`, which the caller keeps under 2^31 in total) or any weights (`f64`).
pub trait Weight:
    Copy + Default + From<u8> + Add<Output = Self> + Sub<Output = Self> + AddAssign + Into<f64>
{
    /// Holds sums of products of two totals.
    type Wide: Copy
        + Default
        + PartialEq
        + Add<Output = Self::Wide>
        + Sub<Output = Self::Wide>
        + Mul<Output = Self::Wide>
        + AddAssign;

    fn from_count(count: u64) -> Self;
    fn wide(self) -> Self::Wide;
    fn real(wide: Self::Wide) -> f64;
    /// Itself where `mask` is all ones, zero where it is zero, without a branch.
    fn masked(self, mask: i32) -> Self;
}

impl Weight for u32 {
    type Wide = i64;

    #[inline(always)]
    fn from_count(count: u64) -> Self {
        count as u32
    }
    #[inline(always)]
    fn wide(self) -> i64 {
        self.into()
    }
    #[inline(always)]
    fn real(wide: i64) -> f64 {
        wide as f64
    }
    #[inline(always)]
    fn masked(self, mask: i32) -> Self {
        self & mask as u32
    }
}

impl Weight for f64 {
    type Wide = f64;

    #[inline(always)]
    fn from_count(count: u64) -> Self {
        count as f64
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }
    #[inline(always)]
    fn real(wide: f64) -> f64 {
        wide
    }
    #[inline(always)]
    fn masked(self, mask: i32) -> Self {
        f64::from_bits(self.to_bits() & i64::from(mask) as u64)
    }
}
