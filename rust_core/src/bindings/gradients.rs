use numpy::prelude::*;
use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1};
use pyo3::prelude::*;

use super::arrays::{either_weight, input, output};
use super::checks::{self, backstop};
use super::reducers::{RankingArrays, ranking};
use crate::gradients;

/// Runs `fill` on the only row of `weights` and on `out`, without the GIL.
fn fill_cells<W: Element>(
    weights: &PyReadonlyArray2<W>,
    cells: usize,
    out: &mut PyReadwriteArray1<f64>,
    fill: impl FnOnce(&[W], &mut [f64]) + Send,
) -> PyResult<()> {
    if weights.shape() != [1, 1] {
        checks::shape("weights", weights, [1, cells])?;
    }
    let (row, out) = (input(weights)?, output(out)?);
    checks::length("out", out.len(), cells)?;
    weights.py().detach(|| fill(row, out));
    Ok(())
}

#[pyfunction]
fn curve_gradient(
    weights: &Bound<PyAny>,
    by: RankingArrays,
    marked: PyReadonlyArray1<u8>,
    share: bool,
    factors: [f64; 3],
    mut out: PyReadwriteArray1<f64>,
) -> PyResult<()> {
    backstop(|| {
        let cells = by.1.len();
        let (by, marked) = (ranking("by", &by, cells, false)?, input(&marked)?);
        checks::length("marked", marked.len(), cells)?;
        either_weight!(weights: try_readonly => {
            fill_cells(&weights, cells, &mut out, |row, out| match share {
                true => gradients::curve_gradient::<_, true>(row, by, marked, factors, out),
                false => gradients::curve_gradient::<_, false>(row, by, marked, factors, out),
            })
        })
    })
}

#[pyfunction]
fn rank_products_gradient(
    weights: &Bound<PyAny>,
    x: RankingArrays,
    y: RankingArrays,
    factors: [f64; 3],
    mut scratch: PyReadwriteArray1<f64>,
    threads: usize,
    mut out: PyReadwriteArray1<f64>,
) -> PyResult<()> {
    backstop(|| {
        let (cells, scratch) = (x.1.len(), output(&mut scratch)?);
        let x = ranking("x", &x, cells, false)?;
        let y = ranking("y", &y, cells, false)?;
        checks::length("scratch", scratch.len(), cells)?;
        either_weight!(weights: try_readonly => fill_cells(&weights, cells, &mut out, |row, out| {
            gradients::rank_products_gradient(row, x, y, factors, scratch, threads, out)
        }))
    })
}

#[pyfunction]
fn concordance_gradient(
    weights: &Bound<PyAny>,
    x: RankingArrays,
    y: RankingArrays,
    factors: [f64; 3],
    mut groups: PyReadwriteArray1<u32>,
    mut out: PyReadwriteArray1<f64>,
) -> PyResult<()> {
    backstop(|| {
        let (cells, groups) = (x.1.len(), output(&mut groups)?);
        let x = ranking("x", &x, cells, false)?;
        let y = ranking("y", &y, cells, false)?;
        checks::length("groups", groups.len(), cells)?;
        either_weight!(weights: try_readonly => fill_cells(&weights, cells, &mut out, |row, out| {
            gradients::concordance_gradient(row, x, y, factors, groups, out)
        }))
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(curve_gradient, module)?)?;
    module.add_function(wrap_pyfunction!(rank_products_gradient, module)?)?;
    module.add_function(wrap_pyfunction!(concordance_gradient, module)?)
}
