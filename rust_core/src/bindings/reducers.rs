use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2};
use pyo3::prelude::*;

use super::arrays::{either_weight, input, output, reduce_rows};
use crate::ranks::{self, Ranking};
use crate::sums;

type RankingArrays<'py> = (PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u8>);

fn ranking<'a>(arrays: &'a RankingArrays) -> PyResult<Ranking<'a>> {
    let (order, opens) = (input(&arrays.0)?, input(&arrays.1)?);
    Ok(Ranking { order, opens })
}

#[pyfunction]
fn weighted_sums(
    weights: &Bound<PyAny>,
    values: PyReadonlyArray2<f64>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (py, cells) = (weights.py(), values.shape()[1]);
    let (values, out) = (input(&values)?, output(&mut out)?);
    either_weight!(weights: try_readonly => {
        let weights = input(&weights)?;
        py.detach(|| sums::weighted_sums(weights, values, cells, out));
    });
    Ok(())
}

#[pyfunction]
fn binned_sums(
    weights: &Bound<PyAny>,
    bins: PyReadonlyArray2<i64>,
    values: PyReadonlyArray2<f64>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (py, cells) = (weights.py(), bins.shape()[1]);
    let (bins, values, out) = (input(&bins)?, input(&values)?, output(&mut out)?);
    either_weight!(weights: try_readonly => {
        let weights = input(&weights)?;
        py.detach(|| sums::binned_sums(weights, bins, values, cells, out));
    });
    Ok(())
}

#[pyfunction]
fn select(
    weights: &Bound<PyAny>,
    order: PyReadonlyArray1<u32>,
    targets: PyReadonlyArray2<f64>,
    mut out: PyReadwriteArray2<i64>,
) -> PyResult<()> {
    let (py, order, width) = (weights.py(), input(&order)?, targets.shape()[1]);
    let rows = input(&targets)?.chunks(width);
    let rows = rows.zip(output(&mut out)?.chunks_mut(width));
    either_weight!(weights: try_readonly => {
        let rows = input(&weights)?.chunks(order.len()).zip(rows);
        py.detach(|| rows.for_each(|(row, (targets, out))| ranks::select(row, order, targets, out)));
    });
    Ok(())
}

#[pyfunction]
fn curve_sums(
    weights: &Bound<PyAny>,
    by: RankingArrays,
    marked: PyReadonlyArray1<u8>,
    share: bool,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (by, marked, out) = (ranking(&by)?, input(&marked)?, output(&mut out)?);
    either_weight!(weights: try_readonly => reduce_rows(&weights, out, |row| match share {
        true => ranks::curve_sums::<_, true>(row, by, marked),
        false => ranks::curve_sums::<_, false>(row, by, marked),
    }))
}

#[pyfunction]
fn rank_products(
    weights: &Bound<PyAny>,
    x: RankingArrays,
    y: RankingArrays,
    scratch: &Bound<PyAny>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (x, y, out) = (ranking(&x)?, ranking(&y)?, output(&mut out)?);
    either_weight!(weights: try_readonly => {
        let mut scratch = scratch.cast::<PyArray2<_>>()?.try_readwrite()?;
        let scratch = output(&mut scratch)?.as_chunks_mut().0;
        reduce_rows(&weights, out, |row| ranks::rank_products(row, x, y, scratch))
    })
}

#[pyfunction]
fn concordance(
    weights: &Bound<PyAny>,
    x: RankingArrays,
    y: RankingArrays,
    mut groups: PyReadwriteArray1<u32>,
    threads: usize,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    let (x, y) = (ranking(&x)?, ranking(&y)?);
    let (groups, out) = (output(&mut groups)?, output(&mut out)?);
    either_weight!(weights: try_readonly => reduce_rows(&weights, out, |row| {
        crate::concordance::concordance(row, x, y, groups, threads)
    }))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(weighted_sums, module)?)?;
    module.add_function(wrap_pyfunction!(binned_sums, module)?)?;
    module.add_function(wrap_pyfunction!(select, module)?)?;
    module.add_function(wrap_pyfunction!(curve_sums, module)?)?;
    module.add_function(wrap_pyfunction!(rank_products, module)?)?;
    module.add_function(wrap_pyfunction!(concordance, module)?)
}
