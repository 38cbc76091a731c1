use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2};
use pyo3::prelude::*;

use super::arrays::{input, output};
use super::checks::{self, backstop, require};
use crate::{distinct, intern, selection, sorting};

#[pyfunction]
fn distinct_rows<'py>(
    py: Python<'py>,
    columns: Vec<PyReadonlyArray1<i64>>,
    limit: usize,
    threads: usize,
) -> PyResult<Option<Bound<'py, PyArray1<i64>>>> {
    backstop(|| {
        let columns = columns.iter().map(input).collect::<PyResult<Vec<_>>>()?;
        require!(!columns.is_empty(), "columns is empty");
        let same = columns.iter().all(|c| c.len() == columns[0].len());
        require!(same, "columns differ in length");
        let cells = py.detach(|| distinct::distinct_rows(&columns, limit, threads));
        Ok(cells.map(|cells| cells.into_pyarray(py)))
    })
}

#[pyfunction]
fn sort_order(
    values: PyReadonlyArray1<f64>,
    mut words: PyReadwriteArray1<u64>,
    mut order: PyReadwriteArray1<u32>,
    mut opens: PyReadwriteArray1<u8>,
    threads: usize,
) -> PyResult<()> {
    backstop(|| {
        let (py, values, words) = (values.py(), input(&values)?, output(&mut words)?);
        let (order, opens, rows) = (output(&mut order)?, output(&mut opens)?, values.len());
        require!(
            u32::try_from(rows).is_ok(),
            "values has {rows} rows, too many to number in 32 bits"
        );
        checks::length("words", words.len(), rows)?;
        checks::length("order", order.len(), rows)?;
        checks::length("opens", opens.len(), rows)?;
        py.detach(|| sorting::sort_order(values, words, order, opens, threads));
        Ok(())
    })
}

#[pyfunction]
fn mean_difference(
    values: PyReadonlyArray1<f64>,
    mut scratch: PyReadwriteArray1<f64>,
    threads: usize,
) -> PyResult<f64> {
    backstop(|| {
        let (py, values, scratch) = (values.py(), input(&values)?, output(&mut scratch)?);
        let rows = values.len();
        require!(
            u32::try_from(rows).is_ok(),
            "values has {rows} rows, too many to number in 32 bits"
        );
        checks::length("scratch", scratch.len(), rows)?;
        Ok(py.detach(|| crate::mean_difference::mean_difference(values, scratch, threads)))
    })
}

#[pyfunction]
fn order_statistics(
    values: PyReadonlyArray2<f64>,
    places: PyReadonlyArray2<i64>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    backstop(|| {
        let (py, rows, length) = (values.py(), values.shape()[0], values.shape()[1]);
        let width = places.shape()[1];
        checks::shape("places", &places, [rows, width])?;
        checks::shape("out", &out, [rows, width])?;
        let places = input(&places)?;
        require!(!places.is_empty(), "places is empty");
        checks::below("places", places, length)?;
        let (values, out) = (input(&values)?, output(&mut out)?);
        py.detach(|| selection::order_statistics(values, length, places, out));
        Ok(())
    })
}

#[pyfunction]
fn encode_spans(
    data: PyReadonlyArray1<u8>,
    offsets: PyReadonlyArray1<i64>,
    mut codes: PyReadwriteArray1<i64>,
    threads: usize,
) -> PyResult<Vec<usize>> {
    backstop(|| {
        let (py, data, offsets) = (data.py(), input(&data)?, input(&offsets)?);
        let codes = output(&mut codes)?;
        py.detach(|| {
            checks::offsets("offsets", offsets, codes.len(), data.len())?;
            Ok(intern::encode_spans(data, offsets, codes, threads))
        })
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(distinct_rows, module)?)?;
    module.add_function(wrap_pyfunction!(sort_order, module)?)?;
    module.add_function(wrap_pyfunction!(mean_difference, module)?)?;
    module.add_function(wrap_pyfunction!(order_statistics, module)?)?;
    module.add_function(wrap_pyfunction!(encode_spans, module)?)
}
