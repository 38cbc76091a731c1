//! Order statistics of resamples, from the few rows that lie near a quantile.

use crate::random::Stream;

/// Entries that are added up at once, so that the additions need not wait for each other.
const STRIDE: usize = 8;

/// For each of the rising `targets`, the entry at which the running weight first exceeds it, or
/// else the number of entries. Entry i weighs `weights[i]` for each draw of its unit, `units[i]`.
pub fn select_entries(
    counts: &[u32],
    units: &[u32],
    weights: &[f64],
    targets: &[f64],
    out: &mut [i64],
) {
    let weight = |unit: u32, weight: f64| f64::from(counts[unit as usize]) * weight;
    let (mut place, mut running) = (0, 0.0);
    for (&target, found) in targets.iter().zip(out) {
        let strides = units[place..].as_chunks::<STRIDE>().0.iter();
        for (units, weights) in strides.zip(weights[place..].as_chunks::<STRIDE>().0) {
            let pair =
                |i: usize| weight(units[i], weights[i]) + weight(units[i + 1], weights[i + 1]);
            let next = running + ((pair(0) + pair(2)) + (pair(4) + pair(6)));
            if next > target {
                break;
            }
            (place, running) = (place + STRIDE, next);
        }
        while place < units.len() {
            let next = running + weight(units[place], weights[place]);
            if next > target {
                break;
            }
            (place, running) = (place + 1, next);
        }
        *found = place as i64;
    }
}

/// `_core.pyi` defines the fields, under "Bands".
pub struct Bands<'a> {
    pub starts: &'a [i64],
    pub cells: &'a [u32],
    pub firsts: &'a [i64],
    pub places: &'a [u32],
}

impl Bands<'_> {
    /// The part of `cells` that is in a band.
    fn span(&self, band: usize) -> std::ops::Range<usize> {
        self.starts[band] as usize..self.starts[band + 1] as usize
    }

    /// Deals the draws of a band's cells to their rows, and returns the band's first place.
    fn deal(&self, band: usize, counts: &[u32], key: u64, drawn: &mut Vec<u32>) -> usize {
        let span = self.span(band);
        let first = self.firsts[span.start] as usize;
        drawn.clear();
        drawn.resize(self.firsts[span.end] as usize - first, 0);
        for i in span {
            let places = &self.places[self.firsts[i] as usize..self.firsts[i + 1] as usize];
            let count = counts[self.cells[i] as usize];
            if let [only] = places {
                drawn[*only as usize - first] = count;
                continue;
            }
            // A stream per cell gives its rows the same draws under any other bands.
            let mut stream = Stream::new(key, self.cells[i].into());
            for _ in 0..count {
                let row = (u128::from(stream.word()) * places.len() as u128) >> 64;
                drawn[places[row as usize] as usize - first] += 1;
            }
        }
        first
    }
}

/// The places of one resample's rising `ranks`, or the number of places for a rank past its end.
/// Only the bands that hold those ranks have their rows drawn. `drawn` is scratch space.
pub fn draw_ranks(
    counts: &[u32],
    bands: &Bands,
    ranks: &[i64],
    mut stream: Stream,
    drawn: &mut Vec<u32>,
    out: &mut [i64],
) {
    let (key, mut next, mut running) = (stream.word(), 0, 0);
    out.fill(bands.places.len() as i64);
    for band in 0..bands.starts.len() - 1 {
        let cells = bands.cells[bands.span(band)].iter();
        let total: i64 = cells.map(|&cell| i64::from(counts[cell as usize])).sum();
        if next < ranks.len() && running + total > ranks[next] {
            let (first, mut passed) = (bands.deal(band, counts, key, drawn), running);
            for (place, &count) in drawn.iter().enumerate() {
                passed += i64::from(count);
                while passed > ranks[next] {
                    out[next] = (first + place) as i64;
                    next += 1;
                    if next == ranks.len() {
                        return;
                    }
                }
            }
        }
        running += total;
    }
}
