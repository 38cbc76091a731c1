//! The two ends of a fast argsort.
//!
//! NumPy sorts plain 64-bit words several times faster than it argsorts. So a value's leading bits
//! and its row share one word, NumPy sorts the words, and rows whose leading bits tie are settled here.

use crate::simd::widest;

/// An integer that orders as the value does, with -0.0 equal to 0.0.
#[inline(always)]
fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

fn row_bits(rows: usize) -> u32 {
    usize::BITS - rows.leading_zeros()
}

/// Fills `words` so that sorting them nearly sorts `values`.
pub fn pack_keys(values: &[f64], words: &mut [u64]) {
    widest(
        #[inline(always)]
        || {
            let (mut low, mut high) = (u64::MAX, 0);
            for &value in values {
                (low, high) = (low.min(key(value)), high.max(key(value)));
            }
            let spare = (high.wrapping_sub(low) | 1).leading_zeros();
            let leading = u64::MAX << row_bits(values.len());
            for (row, (word, &value)) in words.iter_mut().zip(values).enumerate() {
                *word = (key(value) - low) << spare & leading | row as u64;
            }
        },
    )
}

/// From sorted `words`, fills `order` with the rows by rising value, and sets `opens` to 1
/// wherever a value differs from the one before it.
pub fn unpack_order(values: &[f64], words: &[u64], order: &mut [u32], opens: &mut [u8]) {
    let bits = row_bits(values.len());
    widest(
        #[inline(always)]
        || {
            for (row, word) in order.iter_mut().zip(words) {
                *row = (word & !(u64::MAX << bits)) as u32;
            }
            opens[0] = 1;
            for ((open, word), before) in opens[1..].iter_mut().zip(&words[1..]).zip(words) {
                *open = u8::from((word ^ before) >> bits != 0);
            }
        },
    );
    let mut end = 0;
    while let Some(gap) = opens[end..].iter().position(|&open| open == 0) {
        let start = end + gap - 1;
        end += gap + opens[end + gap..].iter().take_while(|&&o| o == 0).count();
        let (run, value) = (&mut order[start..end], |row: &u32| {
            key(values[*row as usize])
        });
        if run.iter().any(|row| value(row) != value(&run[0])) {
            run.sort_by_cached_key(value);
            for (open, pair) in opens[start + 1..].iter_mut().zip(run.windows(2)) {
                *open = u8::from(value(&pair[0]) != value(&pair[1]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::on_every_path;

    #[test]
    fn values_that_share_leading_bits_are_still_ordered() {
        let values = [1f64.next_up(), 1e300, 0.0, 1.0, -0.0, -1e300, 1.0];
        let (order, opens) = on_every_path(|| {
            let (mut words, mut order, mut opens) = ([0; 7], [0; 7], [0; 7]);
            pack_keys(&values, &mut words);
            words.sort_unstable();
            unpack_order(&values, &words, &mut order, &mut opens);
            (order, opens)
        });
        assert_eq!(order, [5, 2, 4, 3, 6, 0, 1]);
        assert_eq!(opens, [1, 1, 0, 1, 0, 1, 1]);
    }
}
