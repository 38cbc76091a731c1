use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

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

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(distinct_rows, module)?)?;
    module.add_function(wrap_pyfunction!(sort_order, module)?)?;
    module.add_function(wrap_pyfunction!(encode_spans, module)?)
}
