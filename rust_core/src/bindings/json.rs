use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use super::arrays::{input, output};
use super::checks::{self, backstop};
use crate::json::Checker;

/// Joined bytes, and the offsets that part them.
type Joined<'py> = (PyReadonlyArray1<'py, u8>, PyReadonlyArray1<'py, i64>);

fn parts<'a>(name: &str, joined: &'a Joined) -> PyResult<Vec<&'a [u8]>> {
    let (data, offsets) = (input(&joined.0)?, input(&joined.1)?);
    checks::offsets(name, offsets, offsets.len().saturating_sub(1), data.len())?;
    let part = |ends: &[i64]| &data[ends[0] as usize..ends[1] as usize];
    Ok(offsets.windows(2).map(part).collect())
}

#[pyfunction]
fn vouch_json(
    py: Python,
    texts: Joined,
    required: Joined,
    most_depth: usize,
    mut out: PyReadwriteArray1<bool>,
) -> PyResult<()> {
    backstop(|| {
        let texts = parts("texts.offsets", &texts)?;
        let (required, out) = (parts("required.offsets", &required)?, output(&mut out)?);
        checks::length("out", out.len(), texts.len())?;
        py.detach(|| {
            let mut checker = Checker::new(&required, most_depth);
            for (text, sure) in texts.iter().zip(out) {
                *sure = checker.vouches_for(text);
            }
        });
        Ok(())
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(vouch_json, module)?)
}
