//! Exact binomial draws: inversion for small means, otherwise Hörmann's transformed rejection.

use crate::random::Stream;

/// Streams taken together, so that the arithmetic of their attempts runs in vectors.
const BATCH: usize = 256;
/// Rejection is valid from this mean up.
const LEAST_MEAN: f64 = 10.0;
/// From here up, the low bits of a float count whole numbers.
const WHOLE: f64 = (1u64 << 52) as f64;

/// How many of `trials` draws fall among `size` of `rest` equally likely rows.
#[inline(always)]
pub fn binomial(stream: &mut Stream, trials: u64, size: u64, rest: u64) -> u64 {
    if size == rest || trials == 0 {
        return trials;
    }
    let (n, (p, flip)) = (trials as i64 as f64, chance(size, rest));
    let hits = if n * p < LEAST_MEAN {
        by_inversion(stream, n, p)
    } else {
        by_rejection(stream, n, p)
    } as i64 as u64;
    if flip { trials - hits } else { hits }
}

/// The lesser of the chances to hit and to miss, and whether it is that of a miss.
#[inline(always)]
fn chance(size: u64, rest: u64) -> (f64, bool) {
    let lesser = size.min(rest - size);
    (lesser as i64 as f64 / rest as i64 as f64, lesser < size)
}

/// Fills `hits` with the `binomial` of each stream and its trials, in a third of the time.
#[inline(always)]
pub fn binomials(streams: &mut [Stream], trials: &[u64], size: u64, rest: u64, hits: &mut [u64]) {
    let (p, flip) = chance(size, rest);
    let batches = streams.chunks_mut(BATCH).zip(trials.chunks(BATCH));
    for ((streams, trials), hits) in batches.zip(hits.chunks_mut(BATCH)) {
        let fewest = trials.iter().fold(i64::MAX, |a, &b| a.min(b as i64));
        let huge = trials.iter().fold(0, |any, trials| any | trials) >= WHOLE as u64;
        if trials.len() < 8 || huge || fewest as f64 * p < LEAST_MEAN {
            for ((stream, &trials), hits) in streams.iter_mut().zip(trials).zip(hits) {
                *hits = binomial(stream, trials, size, rest);
            }
            continue;
        }
        in_rounds(streams, trials, p, hits);
        if flip {
            (hits.iter_mut().zip(trials)).for_each(|(hits, trials)| *hits = trials - *hits);
        }
    }
}

/// `by_rejection` for a batch. Each round tries once more for the streams that are still waiting.
#[inline(always)]
fn in_rounds(streams: &mut [Stream], trials: &[u64], p: f64, hits: &mut [u64]) {
    let (mut waiting, mut count): ([usize; BATCH], _) = (std::array::from_fn(|i| i), trials.len());
    let [mut n, mut u, mut v, mut k, mut height, mut verdict] = [[0.0; BATCH]; 6];
    for (j, (stream, &trials)) in (0..BATCH).zip(streams.iter_mut().zip(trials)) {
        (n[j], u[j], v[j]) = (real(trials), stream.uniform(), stream.uniform());
    }
    while count > 0 {
        let round = count.min(BATCH);
        // Padded to whole vectors; the spare results are never read. As one loop, the two below
        // would be a chain of dependent operations too long for the CPU to overlap.
        let padded = round.next_multiple_of(4).min(BATCH);
        for j in 0..padded {
            (k[j], height[j], verdict[j]) = attempt(u[j], v[j], n[j], p);
        }
        for j in 0..padded {
            let (sure, close) = (verdict[j], squeeze(height[j], k[j], n[j], p));
            verdict[j] = if sure == 0.0 { close } else { sure };
        }
        count = 0;
        for j in 0..round {
            let (i, mut accepted) = (waiting[j], verdict[j] > 0.0);
            if verdict[j] == 0.0 {
                accepted = under_mass(height[j], k[j], n[j], p);
            }
            // A later round overwrites a rejected candidate.
            (hits[i], waiting[count % BATCH]) = (whole(k[j]), i);
            count += usize::from(!accepted);
        }
        for (j, &i) in waiting[..count].iter().enumerate() {
            (n[j], u[j], v[j]) = (real(trials[i]), streams[i].uniform(), streams[i].uniform());
        }
    }
}

/// `whole as f64` for numbers below 2^52, by its bits, as AVX2 has no such conversion.
#[inline(always)]
fn real(whole: u64) -> f64 {
    f64::from_bits(whole | WHOLE.to_bits()) - WHOLE
}

/// The inverse of `real`.
#[inline(always)]
fn whole(real: f64) -> u64 {
    (real + WHOLE).to_bits() ^ WHOLE.to_bits()
}

fn by_inversion(stream: &mut Stream, n: f64, p: f64) -> f64 {
    let odds = p / (1.0 - p);
    let none = (n * (-p).ln_1p()).exp();
    loop {
        let (mut u, mut mass, mut k) = (stream.uniform(), none, 0.0);
        // Rounding can leave u above the whole mass; the mass then reaches zero, and we redraw.
        while mass > 0.0 {
            if u < mass {
                return k;
            }
            u -= mass;
            mass *= odds * (n - k) / (k + 1.0);
            k += 1.0;
        }
    }
}

#[inline(always)]
fn by_rejection(stream: &mut Stream, n: f64, p: f64) -> f64 {
    loop {
        let (k, height, mut verdict) = attempt(stream.uniform(), stream.uniform(), n, p);
        if verdict == 0.0 {
            verdict = squeeze(height, k, n, p);
        }
        if verdict > 0.0 || (verdict == 0.0 && under_mass(height, k, n, p)) {
            return k;
        }
    }
}

/// One try of Hörmann's method, from the uniforms `u` and `v`. Gives a candidate,
/// its height for `under_mass`, and a verdict: 1 to accept it, -1 to reject it, 0 if it is unclear.
#[inline(always)]
fn attempt(u: f64, v: f64, n: f64, p: f64) -> (f64, f64, f64) {
    let u = u - 0.5;
    let spread = (n * p * (1.0 - p)).sqrt();
    let b = 1.15 + 2.53 * spread;
    let a = -0.0873 + 0.0248 * b + 0.01 * p;
    let edge = 0.5 - u.abs();
    let k = ((2.0 * a / edge + b) * u + (n * p + 0.5)).floor();
    let height = v * (2.83 * b + 5.1) * spread * edge * edge / (b * (a + b * edge * edge));
    let inside = (edge >= 0.07) & (v * b <= 0.92 * b - 4.2);
    let possible = (k >= 0.0) & (k <= n);
    (k, height, if possible { f64::from(inside) } else { -1.0 })
}

/// `under_mass` as 1 or -1 where a series is close enough to tell, and otherwise 0.
///
/// With v = npq and t = j - np, P(j + 1) / P(j) is (1 - a) / (1 + b), where a = tp / v and
/// b = (t + 1)q / v. To second order its logarithm is -(a + b) + (b² - a²) / 2, which is
///
/// ```text
/// -(t + q) / v + ((q - p)t² + q²(2t + 1)) / 2v²
/// ```
///
/// ln P(k) / P(mode) adds this over `steps` consecutive values of t, with a minus sign below the
/// mode. That is `steps` times its mean, which needs only the means of t and of t². `room` is the
/// sum less ln `height`.
///
/// For |x| ≤ 1/2, the series of ln(1 + x) is off by at most 2|x|³ / 3. At the i-th step |t| and
/// |t + 1| are at most i + 1, so `reach` < v / 2 keeps a and b in that range. As p³ + q³ ≤ 1, the
/// errors add up to at most Σ 2(i + 1)³ / 3v³ ≤ reach⁴ / 6v³. `slack` is that, plus 1e-5 for
/// `rough_ln` and rounding.
#[inline(always)]
fn squeeze(height: f64, k: f64, n: f64, p: f64) -> f64 {
    let (mode, q) = (((n + 1.0) * p).floor(), 1.0 - p);
    let (from, to, steps, variance) = (mode - n * p, k - n * p, k - mode, n * p * q);
    // The means of t and of its square.
    let mean = 0.5 * (from + to - 1.0);
    let square = mean * mean + (steps * steps - 1.0) * (1.0 / 12.0);
    let (inverse, reach) = (1.0 / variance, steps.abs() + 1.5);
    let second = 0.5 * inverse * ((q - p) * square + q * q * (2.0 * mean + 1.0));
    let room = steps * inverse * (second - mean - q) - rough_ln(height);
    let slack = (reach * reach * inverse).powi(2) * inverse * (1.0 / 6.0) + 1e-5;
    let clear = (reach < 0.5 * variance) & (room.abs() > slack);
    if clear { 1f64.copysign(room) } else { 0.0 }
}

/// The logarithm within 2e-6, by arithmetic that vectorises: ln(m / √2) is 2 atanh(s) for the
/// mantissa m, and three terms of that series suffice.
#[inline(always)]
fn rough_ln(x: f64) -> f64 {
    use std::f64::consts::{LN_2, SQRT_2};
    let exponent = real(x.to_bits() >> 52) - 1022.5;
    let mantissa = f64::from_bits(x.to_bits() << 12 >> 12 | 1f64.to_bits());
    let s = (mantissa - SQRT_2) / (mantissa + SQRT_2);
    exponent * LN_2 + s * (2.0 + s * s * (2.0 / 3.0 + 0.4 * s * s))
}

/// Whether `height` is at most P(k) / P(mode).
fn under_mass(height: f64, k: f64, n: f64, p: f64) -> bool {
    let (mode, q) = (((n + 1.0) * p).floor(), 1.0 - p);
    let gap = (k - mode).abs();
    if gap <= 15.0 {
        let (mut rise, mut fall, mut i) = (1.0, 1.0, k.min(mode));
        for _ in 0..gap as i32 {
            rise *= (n - i) * p;
            i += 1.0;
            fall *= i * q;
        }
        return if k > mode {
            height * fall <= rise
        } else {
            height * rise <= fall
        };
    }
    height.ln()
        <= log_factorial_ratio(mode, k)
            + log_factorial_ratio(n - mode, n - k)
            + (k - mode) * (p / q).ln()
}

/// ln(a! / b!), arranged so that nothing of the size of a ln a cancels.
fn log_factorial_ratio(a: f64, b: f64) -> f64 {
    (b + 0.5) * ((a - b) / (b + 1.0)).ln_1p() + (a - b) * ((a + 1.0).ln() - 1.0) + stirling_tail(a)
        - stirling_tail(b)
}

/// ln(k!) less Stirling's approximation at k + 1.
fn stirling_tail(k: f64) -> f64 {
    let next = k + 1.0;
    if k < 16.0 {
        let factorial: f64 = (2..=k as u32).map(f64::from).product();
        return factorial.ln() - (k + 0.5) * next.ln() + next - 0.5 * std::f64::consts::TAU.ln();
    }
    let square = next * next;
    (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / 1260.0 / square) / square) / next
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_draws_what_each_stream_would_alone_on_every_path() {
        for trials in [25, 40, 1000, 1 << 40, 1 << 52] {
            let streams: Vec<Stream> = (0..300).map(|i| Stream::new(trials, i)).collect();
            let hits = crate::simd::on_every_path(|| {
                let (mut streams, mut hits) = (streams.clone(), vec![0; 300]);
                crate::simd::widest(
                    #[inline(always)]
                    || binomials(&mut streams, &[trials; 300], 2, 3, &mut hits),
                );
                hits
            });
            let alone = streams
                .into_iter()
                .map(|mut s| binomial(&mut s, trials, 2, 3));
            assert_eq!(hits, Vec::from_iter(alone));
        }
    }

    #[test]
    fn the_squeeze_never_contradicts_the_exact_test() {
        let (mut stream, mut decided) = (Stream::new(0, 0), 0);
        for _ in 0..300_000 {
            let p = 0.5 * stream.uniform().max(1e-3);
            let n = (10.0 / p * 1e4f64.powf(stream.uniform().powi(2))).ceil();
            let z = 8.0 * stream.uniform() - 4.0;
            let k = (n * p + z * (n * p).sqrt()).round().clamp(0.0, n);
            let mode = ((n + 1.0) * p).floor();
            let exact = log_factorial_ratio(mode, k)
                + log_factorial_ratio(n - mode, n - k)
                + (k - mode) * (p / (1.0 - p)).ln();
            let height = (exact + (2.0 * stream.uniform() - 1.0).powi(5)).exp();
            assert!((rough_ln(height) - height.ln()).abs() < 2e-6);
            let verdict = squeeze(height, k, n, p);
            if verdict != 0.0 {
                assert_eq!(verdict > 0.0, under_mass(height, k, n, p), "{n} {p} {k}");
                decided += 1;
            }
        }
        assert!(decided > 100_000);
    }

    #[test]
    fn the_acceptance_test_follows_the_exact_mass() {
        for (n, p) in [(40.0f64, 0.3), (300.0, 0.5), (5000.0, 0.02), (1e10, 1e-6)] {
            let mode = ((n + 1.0) * p).floor();
            for step in [-1.0, 1.0] {
                let (mut k, mut ratio) = (mode, 1.0);
                while ratio > 1e-12 && (0.0..=n).contains(&k) {
                    assert!(under_mass(ratio * (1.0 - 1e-9), k, n, p), "{n} {k}");
                    assert!(!under_mass(ratio * (1.0 + 1e-9), k, n, p), "{n} {k}");
                    let low = k.min(k + step);
                    ratio *= ((n - low) * p / ((low + 1.0) * (1.0 - p))).powf(step);
                    k += step;
                }
            }
        }
    }
}
