use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3::{Borrowed, ffi};

use super::arrays::{input, output};
use crate::intern::{self, Interner};
use crate::{distinct, sorting};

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
fn pack_keys(values: PyReadonlyArray1<f64>, mut words: PyReadwriteArray1<u64>) -> PyResult<()> {
    let (py, values, words) = (values.py(), input(&values)?, output(&mut words)?);
    py.detach(|| sorting::pack_keys(values, words));
    Ok(())
}

#[pyfunction]
fn unpack_order(
    values: PyReadonlyArray1<f64>,
    words: PyReadonlyArray1<u64>,
    mut order: PyReadwriteArray1<u32>,
    mut opens: PyReadwriteArray1<u8>,
) -> PyResult<()> {
    let (py, values, words) = (values.py(), input(&values)?, input(&words)?);
    let (order, opens) = (output(&mut order)?, output(&mut opens)?);
    py.detach(|| sorting::unpack_order(values, words, order, opens));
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
        let objects = (0..list.len()).map(|row| {
            // SAFETY: the row is within the list, which cannot change: we hold the GIL and run no
            // Python code. For the same reason the list keeps the borrowed item alive.
            unsafe { Borrowed::from_ptr(py, ffi::PyList_GetItem(list.as_ptr(), row as isize)) }
        });
        return Ok(encode_objects(objects, codes));
    }
    let array: PyReadonlyArray1<Py<PyAny>> = items.extract()?;
    let objects = input(&array)?.iter().map(|item| item.bind_borrowed(py));
    Ok(encode_objects(objects, codes))
}

/// Reads Python objects, so it keeps the GIL. Anything but valid text gets the code -1.
fn encode_objects<'a, 'py>(
    objects: impl Iterator<Item = Borrowed<'a, 'py, PyAny>>,
    codes: &mut [i64],
) -> Vec<usize> {
    let mut interner = Interner::default();
    // Labels are often a few objects repeated, which their address identifies.
    let mut recent = [(0, 0); 256];
    for (row, (object, code)) in objects.zip(codes).enumerate() {
        let address = object.as_ptr() as usize;
        let slot =
            &mut recent[((address as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as usize];
        if slot.0 != address {
            let text = object.cast::<pyo3::types::PyString>().ok();
            let text = text.and_then(|_| object.extract::<&'a str>().ok());
            let found = text.map_or(-1, |text| interner.code(text.as_bytes(), row) as i64);
            *slot = (address, found);
        }
        *code = slot.1;
    }
    interner.found.into_iter().map(|(_, row)| row).collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(distinct_rows, module)?)?;
    module.add_function(wrap_pyfunction!(pack_keys, module)?)?;
    module.add_function(wrap_pyfunction!(unpack_order, module)?)?;
    module.add_function(wrap_pyfunction!(encode_spans, module)?)?;
    module.add_function(wrap_pyfunction!(encode_strings, module)?)
}
