use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{either_weight, input, output};
use crate::sampler::{self, Plan};

fn plan<'a>(
    blocks: &'a PyReadonlyArray2<i64>,
    draws: &'a PyReadonlyArray2<i64>,
    key: u64,
    first: u64,
) -> PyResult<Plan<'a>> {
    Ok(Plan {
        blocks: input(blocks)?.as_chunks().0,
        strata: draws.shape()[1],
        draws: input(draws)?,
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
    let (plan, cells) = (plan(&blocks, &draws, key, first)?, input(&cells)?);
    either_weight!(out: try_readwrite => {
        let (width, out) = (out.shape()[1], output(&mut out)?);
        blocks.py().detach(|| sampler::draw_counts(&plan, cells, width, out));
    });
    Ok(())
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
    let run = match values.shape()[1] {
        1 => run::<1>,
        2 => run::<2>,
        3 => run::<3>,
        4 => run::<4>,
        5 => run::<5>,
        _ => return Err(PyValueError::new_err("draw_sums takes 1 to 5 columns")),
    };
    let plan = plan(&blocks, &draws, key, first)?;
    let (values, out) = (input(&values)?, output(&mut out)?);
    blocks.py().detach(|| run(&plan, values, out));
    Ok(())
}

#[pyfunction]
fn draw_halves(
    counts: PyReadonlyArray1<i64>,
    key: u64,
    first: u64,
    out: &Bound<PyAny>,
) -> PyResult<()> {
    let (py, counts) = (counts.py(), input(&counts)?);
    either_weight!(out: try_readwrite => {
        let out = output(&mut out)?;
        py.detach(|| sampler::draw_halves(counts, key, first, out));
    });
    Ok(())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(draw_counts, module)?)?;
    module.add_function(wrap_pyfunction!(draw_sums, module)?)?;
    module.add_function(wrap_pyfunction!(draw_halves, module)?)
}
