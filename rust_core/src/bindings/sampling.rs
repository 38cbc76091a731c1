use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{either_weight, input, output};
use super::checks::{self, backstop, require};
use crate::sampler::{self, BLOCK, Plan};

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

#[pyfunction]
fn draw_sums(
    blocks: PyReadonlyArray2<i64>,
    draws: PyReadonlyArray2<i64>,
    values: PyReadonlyArray2<f64>,
    key: u64,
    first: u64,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    fn run<const D: usize>(plan: &Plan, values: &[f64], out: &mut [f64]) {
        sampler::draw_sums::<D>(plan, values.as_chunks().0, out.as_chunks_mut().0);
    }
    backstop(|| {
        let (resamples, slots, columns) = (out.shape()[0], values.shape()[0], values.shape()[1]);
        let run = match columns {
            1 => run::<1>,
            2 => run::<2>,
            3 => run::<3>,
            4 => run::<4>,
            5 => run::<5>,
            _ => return Err(PyValueError::new_err("values must have 1 to 5 columns")),
        };
        checks::shape("out", &out, [resamples, columns])?;
        let plan = plan(&blocks, &draws, key, first, resamples, slots)?;
        let (values, out) = (input(&values)?, output(&mut out)?);
        blocks.py().detach(|| run(&plan, values, out));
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
                sampler::draw_halves(counts, key, first, out);
                Ok(())
            })
        })
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(draw_counts, module)?)?;
    module.add_function(wrap_pyfunction!(draw_sums, module)?)?;
    module.add_function(wrap_pyfunction!(draw_halves, module)?)
}
