use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3::{Borrowed, ffi};

use super::arrays::{input, output};
use crate::{distinct, intern, sorting};

#[pyfunction]
fn distinct_rows<'py>(
    py: Python<'py>,
    columns: Vec<PyReadonlyArray1<i64>>,
    limit: usize,
    threads: usize,
) -> PyResult<Option<Bound<'py, PyArray1<i64>>>> {
    let columns = columns.iter().map(input).collect::<PyResult<Vec<_>>>()?;
    let cells = py.detach(|| distinct::distinct_rows(&columns, limit, threads));
    Ok(cells.map(|cells| cells.into_pyarray(py)))
}

#[pyfunction]
fn sort_order(
    values: PyReadonlyArray1<f64>,
    mut words: PyReadwriteArray1<u64>,
    mut order: PyReadwriteArray1<u32>,
    mut opens: PyReadwriteArray1<u8>,
    threads: usize,
) -> PyResult<()> {
    let (py, values, words) = (values.py(), input(&values)?, output(&mut words)?);
    let (order, opens) = (output(&mut order)?, output(&mut opens)?);
    py.detach(|| sorting::sort_order(values, words, order, opens, threads));
    Ok(())
}

#[pyfunction]
fn encode_spans(
    data: PyReadonlyArray1<u8>,
    offsets: PyReadonlyArray1<i64>,
    mut codes: PyReadwriteArray1<i64>,
    threads: usize,
) -> PyResult<Vec<usize>> {
    let (py, data, offsets) = (data.py(), input(&data)?, input(&offsets)?);
    let codes = output(&mut codes)?;
    Ok(py.detach(|| intern::encode_spans(data, offsets, codes, threads)))
}

#[pyfunction]
fn encode_strings(items: &Bound<PyAny>, mut codes: PyReadwriteArray1<i64>) -> PyResult<Vec<usize>> {
    let (py, codes) = (items.py(), output(&mut codes)?);
    if let Ok(list) = items.cast::<PyList>() {
        let item = |row: usize| {
            // SAFETY: the row is within the list, which cannot change: we hold the GIL and run no
            // Python code. For the same reason the list keeps the borrowed item alive.
            unsafe { Borrowed::from_ptr(py, ffi::PyList_GetItem(list.as_ptr(), row as isize)) }
        };
        return Ok(encode_objects(list.len(), item, codes));
    }
    let array: PyReadonlyArray1<Py<PyAny>> = items.extract()?;
    let objects = input(&array)?;
    let item = |row: usize| objects[row].bind_borrowed(py);
    Ok(encode_objects(objects.len(), item, codes))
}

/// Reads Python objects, so it keeps the GIL. Anything but valid text gets the code -1.
fn encode_objects<'a, 'py>(
    rows: usize,
    item: impl Fn(usize) -> Borrowed<'a, 'py, PyAny>,
    codes: &mut [i64],
) -> Vec<usize> {
    let address = |object: &Borrowed<PyAny>| object.as_ptr() as usize;
    intern::encode_items(item, address, utf8, &mut codes[..rows])
}

/// A string's UTF-8 and its length. Where it lies in the object itself, the 16 bytes before it
/// come too. PyO3's own extraction makes two more calls into Python for each string.
#[inline(always)]
fn utf8<'a>(object: &Borrowed<'a, '_, PyAny>) -> Option<(&'a [u8], usize)> {
    let mut length = 0;
    // SAFETY: the object is alive and we hold the GIL. For anything but valid text the call sets an
    // error and returns null.
    let bytes = unsafe { ffi::PyUnicode_AsUTF8AndSize(object.as_ptr(), &mut length) };
    if bytes.is_null() {
        // SAFETY: we hold the GIL.
        unsafe { ffi::PyErr_Clear() };
        return None;
    }
    // ASCII text follows a header of 48 bytes up to Python 3.11, and of 40 since.
    let header = bytes.addr().wrapping_sub(object.as_ptr().addr());
    let within = cfg!(target_pointer_width = "64") && matches!(header, 40 | 48);
    let (before, length) = (16 * usize::from(within), length as usize);
    // SAFETY: the bytes are the string's own, and last as long as it does. One that keeps them
    // elsewhere is itself over 48 bytes long, so with `within` the 16 before are its header's.
    // Python owns those and leaves them alone meanwhile; their values, padding too, are masked off.
    let bytes = unsafe { std::slice::from_raw_parts(bytes.sub(before).cast(), before + length) };
    Some((bytes, length))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(distinct_rows, module)?)?;
    module.add_function(wrap_pyfunction!(sort_order, module)?)?;
    module.add_function(wrap_pyfunction!(encode_spans, module)?)?;
    module.add_function(wrap_pyfunction!(encode_strings, module)?)
}
