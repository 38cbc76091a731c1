//! What keeps a panic from Python: checks of the arguments, and a backstop for what they miss.

use std::panic::{AssertUnwindSafe, catch_unwind};

use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{Element, PyReadonlyArray};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::simd::widest;

/// Runs a binding's body, and turns a panic into a RuntimeError. PyO3's own `PanicException` is no
/// `Exception`, so callers would not catch it.
pub fn backstop<T>(body: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    // A panic leaves only outputs half written, and the error tells the caller to discard those.
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let reason = formatted.or(panic.downcast_ref::<&str>().copied());
        Err(PyRuntimeError::new_err(format!(
            "a kernel failed, which is a bug in puma_fast: {}",
            reason.unwrap_or("no reason given")
        )))
    })
}

/// Returns a ValueError with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(pyo3::exceptions::PyValueError::new_err(format!($($message)+)));
        }
    };
}
pub(super) use require;

pub fn length(name: &str, found: usize, wanted: usize) -> PyResult<()> {
    require!(found == wanted, "{name} has length {found}, not {wanted}");
    Ok(())
}

pub fn shape<T: Element, D: Dimension>(
    name: &str,
    array: &PyReadonlyArray<T, D>,
    wanted: [usize; 2],
) -> PyResult<()> {
    let found = array.shape();
    require!(
        found == wanted,
        "{name} has shape {found:?}, not {wanted:?}"
    );
    Ok(())
}

/// Every value must lie in `0..bound`.
pub fn below<T: Copy + Ord + Default + Into<i64>>(
    name: &str,
    values: &[T],
    bound: usize,
) -> PyResult<()> {
    let (least, most) = widest(
        #[inline(always)]
        || {
            let mut ends = (T::default(), T::default());
            for &value in values {
                ends = (ends.0.min(value), ends.1.max(value));
            }
            ends
        },
    );
    let (least, most): (i64, i64) = (least.into(), most.into());
    require!(least >= 0, "{name} holds {least}, which is negative");
    require!(
        values.is_empty() || (most as u64) < bound as u64,
        "{name} holds {most}, which is not below {bound}"
    );
    Ok(())
}

/// `offsets` must cut `parts` consecutive pieces out of `0..end`.
pub fn offsets(name: &str, offsets: &[i64], parts: usize, end: usize) -> PyResult<()> {
    length(name, offsets.len(), parts + 1)?;
    let rising = widest(
        #[inline(always)]
        || {
            let pairs = offsets.iter().zip(&offsets[1..]);
            pairs.fold(true, |rising, (a, b)| rising & (a <= b))
        },
    );
    require!(
        rising && offsets[0] >= 0 && offsets[parts] as u64 <= end as u64,
        "{name} must stay between 0 and {end}, and never fall"
    );
    Ok(())
}
