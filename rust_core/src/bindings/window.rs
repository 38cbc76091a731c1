use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use super::arrays::{input, output};
use super::checks::{self, backstop, require};
use crate::random::Stream;
use crate::window::{self, Bands};

type BandArrays<'py> = (
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, u32>,
);

/// Checked bands over `width` cells.
fn bands<'a>(arrays: &'a BandArrays, width: usize) -> PyResult<Bands<'a>> {
    let (starts, cells) = (input(&arrays.0)?, input(&arrays.1)?);
    let (firsts, places) = (input(&arrays.2)?, input(&arrays.3)?);
    require!(!starts.is_empty(), "starts is empty");
    checks::offsets("starts", starts, starts.len() - 1, cells.len())?;
    checks::offsets("firsts", firsts, cells.len(), places.len())?;
    checks::below("cells", cells, width)?;
    require!(firsts.is_sorted_by(|a, b| a < b), "a cell has no rows");
    for ends in starts.windows(2) {
        let own = firsts[ends[0] as usize] as usize..firsts[ends[1] as usize] as usize;
        let mut found = places[own.clone()].iter();
        require!(
            found.all(|&place| own.contains(&(place as usize))),
            "places leaves the band at {own:?}"
        );
    }
    Ok(Bands {
        starts,
        cells,
        firsts,
        places,
    })
}

#[pyfunction]
fn select_entries(
    counts: PyReadonlyArray2<u32>,
    units: PyReadonlyArray1<u32>,
    weights: PyReadonlyArray1<f64>,
    targets: PyReadonlyArray2<f64>,
    mut out: PyReadwriteArray2<i64>,
) -> PyResult<()> {
    backstop(|| {
        let (py, units, weights) = (counts.py(), input(&units)?, input(&weights)?);
        let (resamples, cells, width) = (counts.shape()[0], counts.shape()[1], targets.shape()[1]);
        require!(cells > 0, "counts has no columns");
        require!(width > 0, "targets has no columns");
        checks::length("weights", weights.len(), units.len())?;
        checks::shape("targets", &targets, [resamples, width])?;
        checks::shape("out", &out, [resamples, width])?;
        let rows = input(&counts)?
            .chunks(cells)
            .zip(input(&targets)?.chunks(width));
        let rows = rows.zip(output(&mut out)?.chunks_mut(width));
        py.detach(|| {
            checks::below("units", units, cells)?;
            for ((counts, targets), out) in rows {
                window::select_entries(counts, units, weights, targets, out);
            }
            Ok(())
        })
    })
}

#[pyfunction]
fn draw_ranks(
    counts: PyReadonlyArray2<u32>,
    by: BandArrays,
    ranks: PyReadonlyArray1<i64>,
    key: u64,
    first: u64,
    mut out: PyReadwriteArray2<i64>,
) -> PyResult<()> {
    backstop(|| {
        let (py, cells, ranks) = (counts.py(), counts.shape()[1], input(&ranks)?);
        require!(cells > 0, "counts has no columns");
        require!(!ranks.is_empty(), "ranks is empty");
        checks::shape("out", &out, [counts.shape()[0], ranks.len()])?;
        let (by, mut drawn) = (bands(&by, cells)?, Vec::new());
        let rows = input(&counts)?.chunks(cells);
        let rows = rows.zip(output(&mut out)?.chunks_mut(ranks.len()));
        py.detach(|| {
            for (i, (counts, out)) in rows.enumerate() {
                let stream = Stream::new(key, first.wrapping_add(i as u64));
                window::draw_ranks(counts, &by, ranks, stream, &mut drawn, out);
            }
        });
        Ok(())
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(select_entries, module)?)?;
    module.add_function(wrap_pyfunction!(draw_ranks, module)?)
}
