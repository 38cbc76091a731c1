//! A few order statistics of each row, without sorting it.

/// Its own inverse: turns a float's bits into an integer that orders as the float does.
fn flipped(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// `out[r][j]` is what sorting row r of `values` would put at `places[j]`. Places never fall.
pub fn order_statistics(values: &[f64], length: usize, places: &[i64], out: &mut [f64]) {
    let mut keys = Vec::with_capacity(length);
    for (row, out) in (values.chunks_exact(length)).zip(out.chunks_exact_mut(places.len())) {
        keys.clear();
        keys.extend(row.iter().map(|value| flipped(value.to_bits() as i64)));
        // No key before this place is greater than any from it on.
        let mut settled = 0;
        for (found, &place) in out.iter_mut().zip(places) {
            let place = place as usize;
            if place >= settled {
                keys[settled..].select_nth_unstable(place - settled);
                settled = place + 1;
            }
            *found = f64::from_bits(flipped(keys[place]) as u64);
        }
    }
}
