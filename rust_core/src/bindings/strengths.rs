use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use super::arrays::{input, output};
use super::checks::{self, backstop, require};
use crate::strengths;

#[pyfunction]
fn fit_strengths(
    pairs: PyReadonlyArray2<i64>,
    wins: PyReadonlyArray2<f64>,
    start: PyReadonlyArray1<f64>,
    least: f64,
    mut out: PyReadwriteArray2<f64>,
) -> PyResult<()> {
    backstop(|| {
        let (py, count, problems) = (pairs.py(), pairs.shape()[0], wins.shape()[1]);
        let start = input(&start)?;
        require!(!start.is_empty(), "start is empty");
        checks::shape("pairs", &pairs, [count, 2])?;
        checks::shape("wins", &wins, [2 * count, problems])?;
        checks::shape("out", &out, [problems, start.len()])?;
        let (pairs, wins, out) = (input(&pairs)?, input(&wins)?, output(&mut out)?);
        checks::below("pairs", pairs, start.len())?;
        py.detach(|| strengths::fit_strengths(pairs.as_chunks().0, wins, start, least, out));
        Ok(())
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_strengths, module)?)
}
