use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use super::arrays::{input, output};
use super::checks::{self, backstop, require};
use crate::scatter::{self, Table};

type TableArrays<'py> = (
    Vec<PyReadonlyArray1<'py, f64>>,
    Vec<(usize, PyReadonlyArray1<'py, i64>)>,
    PyReadonlyArray1<'py, i64>,
);
type RowsAndLengths<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<f64>>);

fn table<'a>(arrays: &'a TableArrays, origin: &'a PyReadonlyArray1<f64>) -> PyResult<Table<'a>> {
    let (values, bins, counts) = arrays;
    let bins = bins.iter().map(|(first, bins)| Ok((*first, input(bins)?)));
    let table = Table {
        values: values.iter().map(input).collect::<PyResult<_>>()?,
        bins: bins.collect::<PyResult<_>>()?,
        counts: input(counts)?,
        origin: input(origin)?,
    };
    require!(!table.values.is_empty(), "values is empty");
    let (rows, width) = (table.values[0].len(), table.origin.len());
    let entries = if table.bins.is_empty() {
        width
    } else {
        table.bins.len()
    };
    checks::length("values", table.values.len(), entries)?;
    for values in &table.values {
        checks::length("a column of values", values.len(), rows)?;
    }
    if !table.counts.is_empty() {
        checks::length("counts", table.counts.len(), rows)?;
    }
    for &(first, bins) in &table.bins {
        checks::length("a column of bins", bins.len(), rows)?;
        checks::below("bins", bins, width.saturating_sub(first))?;
    }
    Ok(table)
}

#[pyfunction]
fn cross_products(
    rows: TableArrays,
    origin: PyReadonlyArray1<f64>,
    threads: usize,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    backstop(|| {
        let table = table(&rows, &origin)?;
        let width = table.origin.len();
        checks::shape("out", &out, [width + 1, width])?;
        let out = output(&mut out)?;
        origin
            .py()
            .detach(|| scatter::cross_products(&table, threads, out));
        Ok(())
    })
}

#[pyfunction]
fn far_rows<'py>(
    rows: TableArrays<'py>,
    origin: PyReadonlyArray1<'py, f64>,
    whitening: PyReadonlyArray2<'py, f64>,
    limit: f64,
    threads: usize,
) -> PyResult<RowsAndLengths<'py>> {
    backstop(|| {
        let (py, table) = (origin.py(), table(&rows, &origin)?);
        checks::shape("whitening", &whitening, [table.origin.len(); 2])?;
        let whitening = input(&whitening)?;
        let far = py.detach(|| scatter::far_rows(&table, whitening, limit, threads));
        let (rows, lengths): (Vec<i64>, Vec<f64>) = far
            .into_iter()
            .map(|(row, length)| (row as i64, length))
            .unzip();
        Ok((rows.into_pyarray(py), lengths.into_pyarray(py)))
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(cross_products, module)?)?;
    module.add_function(wrap_pyfunction!(far_rows, module)?)
}
