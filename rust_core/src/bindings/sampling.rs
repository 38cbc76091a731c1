use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{either_weight, input, output};
use super::checks::{self, backstop, require};
use crate::sampler::{self, BLOCK, Plan};
use crate::swaps;

/// A checked plan for `resamples` resamples, whose blocks fill exactly `slots` slots.
fn plan<'a>(
    blocks: &'a PyReadonlyArray2<i64>,
    draws: &'a PyReadonlyArray2<i64>,
    key: u64,
    first: u64,
    resamples: usize,
    slots: usize,
) -> PyResult<Plan<'a>> {
    let strata = draws.shape()[1];
    checks::shape("blocks", blocks, [blocks.shape()[0], 5])?;
    if draws.shape()[0] != 1 {
        checks::shape("draws", draws, [resamples, strata])?;
    }
    let (blocks, draws) = (input(blocks)?.as_chunks().0, input(draws)?);
    require!(draws.iter().all(|&n| n >= 0), "draws has a negative count");
    let mut filled = 0;
    for (row, &[slot, size, rest, stratum, heavy]) in blocks.iter().enumerate() {
        let fits = 0 < size && size <= rest && (heavy != 0 || size <= BLOCK as i64);
        require!(fits, "blocks has an impossible size, {size}, in row {row}");
        require!(
            (-1..strata as i64).contains(&stratum),
            "blocks opens stratum {stratum} in row {row}, but draws has {strata}"
        );
        require!(
            slot == filled,
            "blocks has slot {slot} in row {row}, not {filled}"
        );
        filled += if heavy != 0 { 1 } else { size };
    }
    require!(
        filled as usize == slots,
        "blocks fills {filled} slots, not {slots}"
    );
    Ok(Plan {
        blocks,
        draws,
        strata,
        key,
        first,
    })
}

#[pyfunction]
fn draw_counts(
    blocks: PyReadonlyArray2<i64>,
    draws: PyReadonlyArray2<i64>,
    cells: PyReadonlyArray1<u32>,
    key: u64,
    first: u64,
    out: &Bound<PyAny>,
) -> PyResult<()> {
    backstop(|| {
        let cells = input(&cells)?;
        either_weight!(out: try_readwrite => {
            let (resamples, width) = (out.shape()[0], out.shape()[1]);
            require!(width > 0, "out has no columns");
            let slots = if cells.is_empty() { width } else { cells.len() };
            let plan = plan(&blocks, &draws, key, first, resamples, slots)?;
            let out = output(&mut out)?;
            blocks.py().detach(|| {
                checks::below("cells", cells, width)?;
                sampler::draw_counts(&plan, cells, width, out);
                Ok(())
            })
        })
    })
}

/// The instance of a function that is generic over the columns of `values`.
macro_rules! for_columns {
    ($function:ident, $columns:expr) => {
        match $columns {
            1 => $function::<1>,
            2 => $function::<2>,
            4 => $function::<4>,
            8 => $function::<8>,
            _ => {
                return Err(PyValueError::new_err(
                    "values must have 1, 2, 4 or 8 columns",
                ))
            }
        }
    };
}

#[pyfunction]
fn draw_sums(
    blocks: PyReadonlyArray2<i64>,
    draws: PyReadonlyArray2<i64>,
    groups: PyReadonlyArray1<i64>,
    values: PyReadonlyArray2<f64>,
    key: u64,
    first: u64,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    fn run<const D: usize>(
        plan: &Plan,
        groups: &[i64],
        values: &[f64],
        width: usize,
        out: &mut [f64],
    ) {
        let (values, out) = (values.as_chunks().0, out.as_chunks_mut().0);
        sampler::draw_sums::<D>(plan, groups, values, width, out);
    }
    backstop(|| {
        let (resamples, slots, columns) = (out.shape()[0], values.shape()[0], values.shape()[1]);
        let run = for_columns!(run, columns);
        let width = (out.shape()[1] / columns).max(1);
        checks::shape("out", &out, [resamples, width * columns])?;
        let plan = plan(&blocks, &draws, key, first, resamples, slots)?;
        let (groups, values, out) = (input(&groups)?, input(&values)?, output(&mut out)?);
        checks::length("groups", groups.len(), plan.blocks.len())?;
        checks::below("groups", groups, width)?;
        blocks
            .py()
            .detach(|| run(&plan, groups, values, width, out));
        Ok(())
    })
}

#[pyfunction]
fn half_sums(
    offsets: PyReadonlyArray1<i64>,
    values: PyReadonlyArray2<f64>,
    key: u64,
    first: u64,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    fn run<const D: usize>(offsets: &[i64], values: &[f64], key: u64, first: u64, out: &mut [f64]) {
        let (values, out) = (values.as_chunks().0, out.as_chunks_mut().0);
        swaps::half_sums::<D>(offsets, values, key, first, out);
    }
    backstop(|| {
        let (py, rows, columns) = (values.py(), values.shape()[0], values.shape()[1]);
        let run = for_columns!(run, columns);
        let offsets = input(&offsets)?;
        let width = offsets.len().max(2) - 1;
        checks::offsets("offsets", offsets, width, rows)?;
        checks::shape("out", &out, [out.shape()[0], width * columns])?;
        let (values, out) = (input(&values)?, output(&mut out)?);
        py.detach(|| run(offsets, values, key, first, out));
        Ok(())
    })
}

#[pyfunction]
fn draw_halves(
    counts: PyReadonlyArray1<i64>,
    key: u64,
    first: u64,
    out: &Bound<PyAny>,
) -> PyResult<()> {
    backstop(|| {
        let (py, counts) = (counts.py(), input(&counts)?);
        require!(!counts.is_empty(), "counts is empty");
        either_weight!(out: try_readwrite => {
            checks::shape("out", &out, [out.shape()[0], counts.len()])?;
            let out = output(&mut out)?;
            py.detach(|| {
                checks::below("counts", counts, usize::MAX)?;
                swaps::draw_halves(counts, key, first, out);
                Ok(())
            })
        })
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(draw_counts, module)?)?;
    module.add_function(wrap_pyfunction!(draw_sums, module)?)?;
    module.add_function(wrap_pyfunction!(half_sums, module)?)?;
    module.add_function(wrap_pyfunction!(draw_halves, module)?)
}
