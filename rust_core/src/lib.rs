//! The kernels of puma_fast. They know reducers, never metrics, and no Python types:
//! those stay in `bindings`. Each has a Numba twin of the same name and signature.
//!
//! Start at `python/puma_fast/_core.pyi`, which defines rankings, blocks and empty arguments.

#[cfg(feature = "python")]
mod bindings;

pub mod abreast;
pub mod binomial;
pub mod concordance;
pub mod distinct;
pub mod gradients;
pub mod intern;
pub mod json;
pub mod mean_difference;
pub mod pool;
pub mod random;
pub mod ranks;
pub mod sampler;
pub mod scatter;
pub mod selection;
pub mod simd;
pub mod sorting;
pub mod strengths;
pub mod sums;
pub mod swaps;
pub mod text;
pub mod thresholds;
pub mod weight;
pub mod window;
