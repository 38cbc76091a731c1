//! Codes for the strings in a list or an object array. This reads objects, so it keeps the GIL.
//!
//! Python code can still run meanwhile, and change the container: a lone surrogate makes `to_str`
//! build an exception, which can start the garbage collector, and dropping a reference can run a
//! finaliser. So an item is owned while it is read, and the container is asked anew for each row.

use numpy::prelude::*;
use numpy::{PyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use super::arrays::{output, row_major};
use super::checks::{self, backstop};
use crate::intern::{Encoder, hash16};
use crate::simd::prefetch;

/// Rows between two decisions on whether to look items up by their address.
const BATCH: usize = 128;

#[pyfunction]
fn encode_strings(items: &Bound<PyAny>, mut codes: PyReadwriteArray1<i64>) -> PyResult<Vec<usize>> {
    backstop(|| encode_container(items, output(&mut codes)?))
}

fn encode_container(items: &Bound<PyAny>, codes: &mut [i64]) -> PyResult<Vec<usize>> {
    let py = items.py();
    if let Ok(list) = items.cast::<PyList>() {
        checks::length("codes", codes.len(), list.len())?;
        // SAFETY: this is a list, and the call checks the row against its present length.
        let item = |row: usize| unsafe { ffi::PyList_GetItem(list.as_ptr(), row as isize) };
        // SAFETY: the call gives null or an item that the list holds.
        return unsafe { encode(py, item, codes) };
    }
    let array = items.cast::<PyArray1<Py<PyAny>>>()?;
    row_major(array.as_untyped())?;
    checks::length("codes", codes.len(), array.len())?;
    let item = |row: usize| match array.shape() {
        // SAFETY: the array is contiguous and holds object pointers, and the row is within it.
        &[rows] if row < rows => unsafe {
            let slots = array.data().cast::<*mut ffi::PyObject>();
            slots.add(row).read_unaligned()
        },
        _ => std::ptr::null_mut(),
    };
    // SAFETY: `item` gives null or an item that the array holds.
    unsafe { encode(py, item, codes) }
}

/// Fills `codes`, and returns the row where each code first appears.
///
/// # Safety
///
/// `item(row)` must be null, or an object that lives at least until Python code next runs.
#[inline(always)]
unsafe fn encode(
    py: Python,
    item: impl Fn(usize) -> *mut ffi::PyObject,
    codes: &mut [i64],
) -> PyResult<Vec<usize>> {
    let own = |object: *mut ffi::PyObject| {
        // SAFETY: both callers pass what `item` has just given, with no Python code in between.
        unsafe { Bound::from_borrowed_ptr_or_opt(py, object) }.ok_or_else(|| vanished(py))
    };
    let mut encoder = Encoder::default();
    // Labels are often a few objects repeated, which their address identifies. The cache owns its
    // objects, so that no other can take over an address.
    let mut known: [_; 256] = std::array::from_fn(|_| (py.None().into_bound(py), -1));
    let mut repeats = true;
    for (batch, codes) in codes.chunks_mut(BATCH).enumerate() {
        let rows = (batch * BATCH..).zip(codes);
        // Where objects do not repeat, only an occasional batch tries the cache again.
        if repeats || batch % 32 == 0 {
            let mut misses = 0;
            for (row, code) in rows {
                let object = item(row);
                let entry = &mut known[hash16(object.addr() as u64) >> 8];
                if entry.0.as_ptr() != object {
                    let object = own(object)?;
                    let code = code_of(&mut encoder, &object, row);
                    (*entry, misses) = ((object, code), misses + 1);
                }
                *code = entry.1;
            }
            repeats = misses < BATCH / 2;
            continue;
        }
        for (row, code) in rows {
            let object = own(item(row))?;
            // A parser's strings lie one after another, and the CPU's own prefetching stops at the
            // end of a page.
            prefetch(object.as_ptr().wrapping_byte_add(4096));
            *code = code_of(&mut encoder, &object, row);
        }
    }
    Ok(encoder.first_rows())
}

/// Anything but valid text gets the code -1.
#[inline(always)]
fn code_of(encoder: &mut Encoder, object: &Bound<PyAny>, row: usize) -> i64 {
    // The test for a subclass is a call into Python, which the exact test spares most items.
    let string = object.cast_exact::<PyString>().or_else(|_| object.cast());
    match string.ok().and_then(|string| string.to_str().ok()) {
        Some(text) => encoder.code(text.as_bytes(), row),
        None => -1,
    }
}

#[cold]
fn vanished(py: Python) -> PyErr {
    // A list has set an IndexError, which this error replaces.
    drop(PyErr::take(py));
    PyValueError::new_err("items changed length while it was being read")
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(encode_strings, module)?)
}
