use numpy::prelude::*;
use numpy::{
    Element, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2,
};
use pyo3::prelude::*;

use super::arrays::{either_weight, input, output};
use super::checks::{self, backstop, require};
use crate::ranks::{self, Ranking};
use crate::thresholds::Curve;
use crate::{abreast, sums};

pub type RankingArrays<'py> = (PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u8>);

/// A checked ranking of `cells` cells. Only with `may_be_sorted` may its order be empty.
pub fn ranking<'a>(
    name: &str,
    arrays: &'a RankingArrays,
    cells: usize,
    may_be_sorted: bool,
) -> PyResult<Ranking<'a>> {
    let (order, opens) = (input(&arrays.0)?, input(&arrays.1)?);
    let (order_name, opens_name) = (format!("{name}.order"), format!("{name}.opens"));
    checks::length(&opens_name, opens.len(), cells)?;
    require!(opens.first() == Some(&1), "{opens_name} must start with 1");
    if !(may_be_sorted && order.is_empty()) {
        checks::length(&order_name, order.len(), cells)?;
    }
    // Checks that read every cell release the GIL too, or threads would queue for them.
    arrays.0.py().detach(|| {
        checks::below(&order_name, order, cells)?;
        checks::below(&opens_name, opens, 2)
    })?;
    Ok(Ranking { order, opens })
}

/// Fills each row of `out` with `reduce` of the matching row of `weights`, without the GIL.
fn reduce_rows<W: Element>(
    weights: &PyReadonlyArray2<W>,
    by: Ranking,
    out: &mut PyReadwriteArray2<f64>,
    mut reduce: impl FnMut(&[W]) -> [f64; 3] + Send,
) -> PyResult<()> {
    let (resamples, width) = (weights.shape()[0], weights.shape()[1]);
    // One weight can stand for all, except where an empty order has them read in sequence.
    if width != 1 || by.order.is_empty() {
        checks::shape("weights", weights, [resamples, by.opens.len()])?;
    }
    checks::shape("out", out, [resamples, 3])?;
    let (rows, out) = (input(weights)?.chunks_exact(width), output(out)?);
    weights.py().detach(|| {
        for (row, totals) in rows.zip(out.as_chunks_mut().0) {
            *totals = reduce(row);
        }
    });
    Ok(())
}

#[pyfunction]
fn weighted_sums(
    weights: &Bound<PyAny>,
    values: PyReadonlyArray2<f64>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    backstop(|| {
        let (py, totals, cells) = (weights.py(), values.shape()[0], values.shape()[1]);
        require!(cells > 0, "values has no columns");
        either_weight!(weights: try_readonly => {
            let resamples = weights.shape()[0];
            checks::shape("weights", &weights, [resamples, cells])?;
            checks::shape("out", &out, [resamples, totals])?;
            let (weights, values, out) = (input(&weights)?, input(&values)?, output(&mut out)?);
            py.detach(|| sums::weighted_sums(weights, values, cells, out));
            Ok(())
        })
    })
}

#[pyfunction]
fn binned_sums(
    weights: &Bound<PyAny>,
    bins: PyReadonlyArray2<i64>,
    values: PyReadonlyArray2<f64>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    backstop(|| {
        let (py, totals, cells) = (weights.py(), out.shape()[0], bins.shape()[1]);
        require!(cells > 0, "bins has no columns");
        if values.shape()[0] > 0 {
            checks::shape("values", &values, [bins.shape()[0], cells])?;
        }
        let (bins, values) = (input(&bins)?, input(&values)?);
        either_weight!(weights: try_readonly => {
            let resamples = weights.shape()[0];
            checks::shape("weights", &weights, [resamples, cells])?;
            checks::shape("out", &out, [totals, resamples])?;
            let (weights, out) = (input(&weights)?, output(&mut out)?);
            py.detach(|| {
                checks::below("bins", bins, totals)?;
                sums::binned_sums(weights, bins, values, cells, out);
                Ok(())
            })
        })
    })
}

#[pyfunction]
fn select(
    weights: &Bound<PyAny>,
    order: PyReadonlyArray1<u32>,
    targets: PyReadonlyArray2<f64>,
    mut out: PyReadwriteArray2<i64>,
) -> PyResult<()> {
    backstop(|| {
        let (py, order) = (weights.py(), input(&order)?);
        let (cells, resamples, width) = (order.len(), targets.shape()[0], targets.shape()[1]);
        require!(cells > 0, "order is empty");
        require!(width > 0, "targets has no columns");
        checks::shape("out", &out, [resamples, width])?;
        let rows = input(&targets)?.chunks(width);
        let rows = rows.zip(output(&mut out)?.chunks_mut(width));
        either_weight!(weights: try_readonly => {
            checks::shape("weights", &weights, [resamples, cells])?;
            let rows = input(&weights)?.chunks(cells).zip(rows);
            py.detach(|| {
                checks::below("order", order, cells)?;
                rows.for_each(|(row, (targets, out))| ranks::select(row, order, targets, out));
                Ok(())
            })
        })
    })
}

#[pyfunction]
fn curve_sums(
    weights: &Bound<PyAny>,
    by: RankingArrays,
    marked: PyReadonlyArray1<u8>,
    share: bool,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    backstop(|| {
        let (by, marked) = (ranking("by", &by, by.1.len(), true)?, input(&marked)?);
        checks::length("marked", marked.len(), by.opens.len())?;
        either_weight!(weights: try_readonly => {
            reduce_rows(&weights, by, &mut out, |row| match share {
                true => ranks::curve_sums::<_, true>(row, by, marked),
                false => ranks::curve_sums::<_, false>(row, by, marked),
            })
        })
    })
}

#[pyfunction]
fn operating_points(
    weights: &Bound<PyAny>,
    by: RankingArrays,
    marked: PyReadonlyArray1<u8>,
    sloped: PyReadonlyArray1<u8>,
    rule: u8,
    limits: PyReadonlyArray1<f64>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    backstop(|| {
        let (py, cells, limits) = (weights.py(), by.1.len(), input(&limits)?);
        let by = ranking("by", &by, cells, true)?;
        let (marked, sloped) = (input(&marked)?, input(&sloped)?);
        checks::length("marked", marked.len(), cells)?;
        checks::length("sloped", sloped.len(), cells)?;
        require!(rule < 3, "rule is {rule}, which is not below 3");
        require!(!limits.is_empty(), "limits is empty");
        let curve = Curve { by, marked, sloped };
        either_weight!(weights: try_readonly => {
            let (resamples, width) = (weights.shape()[0], weights.shape()[1]);
            if width != 1 {
                checks::shape("weights", &weights, [resamples, cells])?;
            }
            checks::shape("out", &out, [resamples, limits.len()])?;
            let rows = input(&weights)?.chunks(width).zip(output(&mut out)?.chunks_mut(limits.len()));
            py.detach(|| rows.for_each(|(row, out)| match rule {
                0 => curve.within_others(row, limits, out),
                1 => curve.on_reaching(row, limits, out),
                _ => curve.while_pure(row, limits, out),
            }));
            Ok(())
        })
    })
}

#[pyfunction]
fn rank_products(
    weights: &Bound<PyAny>,
    x: RankingArrays,
    y: RankingArrays,
    scratch: &Bound<PyAny>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    backstop(|| {
        let cells = x.1.len();
        let (x, y) = (
            ranking("x", &x, cells, false)?,
            ranking("y", &y, cells, false)?,
        );
        either_weight!(weights: try_readonly => {
            let mut scratch = scratch.cast::<PyArray2<_>>()?.try_readwrite()?;
            checks::shape("scratch", &scratch, [cells, 2])?;
            let scratch = output(&mut scratch)?.as_chunks_mut().0;
            reduce_rows(&weights, x, &mut out, |row| ranks::rank_products(row, x, y, scratch))
        })
    })
}

#[pyfunction]
fn rank_products_abreast(
    counts: PyReadonlyArray2<u32>,
    y: RankingArrays,
    mut scratch: PyReadwriteArray2<i32>,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    backstop(|| {
        let (py, cells, resamples) = (counts.py(), y.1.len(), counts.shape()[0]);
        let y = ranking("y", &y, cells, false)?;
        checks::shape("counts", &counts, [resamples, cells])?;
        checks::shape("scratch", &scratch, [cells + 1, abreast::ABREAST])?;
        checks::shape("out", &out, [resamples, 3])?;
        let (counts, scratch) = (input(&counts)?, output(&mut scratch)?.as_chunks_mut().0);
        let out = output(&mut out)?.as_chunks_mut().0;
        py.detach(|| abreast::rank_products(counts, y, scratch, out));
        Ok(())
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
    backstop(|| {
        let (cells, groups) = (x.1.len(), output(&mut groups)?);
        let (x, y) = (
            ranking("x", &x, cells, false)?,
            ranking("y", &y, cells, false)?,
        );
        checks::length("groups", groups.len(), cells)?;
        either_weight!(weights: try_readonly => reduce_rows(&weights, x, &mut out, |row| {
            crate::concordance::concordance(row, x, y, groups, threads)
        }))
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(weighted_sums, module)?)?;
    module.add_function(wrap_pyfunction!(binned_sums, module)?)?;
    module.add_function(wrap_pyfunction!(select, module)?)?;
    module.add_function(wrap_pyfunction!(curve_sums, module)?)?;
    module.add_function(wrap_pyfunction!(operating_points, module)?)?;
    module.add_function(wrap_pyfunction!(rank_products, module)?)?;
    module.add_function(wrap_pyfunction!(rank_products_abreast, module)?)?;
    module.add_function(wrap_pyfunction!(concordance, module)?)
}
