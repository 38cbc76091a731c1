//! NumPy arrays as slices.

use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{Element, PyReadonlyArray, PyReadwriteArray, PyUntypedArray};
use pyo3::prelude::*;

use super::checks::require;

/// `as_slice` alone would accept a column-major array, and read it in the wrong order.
pub fn row_major(array: &Bound<PyUntypedArray>) -> PyResult<()> {
    require!(array.is_c_contiguous(), "kernels take C-contiguous arrays");
    Ok(())
}

pub fn input<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    row_major(array.as_untyped())?;
    Ok(array.as_slice()?)
}

pub fn output<'a, T: Element, D: Dimension>(
    array: &'a mut PyReadwriteArray<T, D>,
) -> PyResult<&'a mut [T]> {
    row_major(array.as_untyped())?;
    Ok(array.as_slice_mut()?)
}

/// Evaluates `$body` with `$name` as a `$kind` array of `u32` or of `f64`, whichever it holds.
macro_rules! either_weight {
    ($name:ident: $kind:ident => $body:expr) => {
        if let Ok($name) = $name.cast::<numpy::PyArray2<u32>>() {
            #[allow(unused_mut)]
            let mut $name = $name.$kind()?;
            $body
        } else {
            #[allow(unused_mut)]
            let mut $name = $name.cast::<numpy::PyArray2<f64>>()?.$kind()?;
            $body
        }
    };
}
pub(super) use either_weight;
