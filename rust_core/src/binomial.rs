//! Exact binomial draws: inversion for small means, otherwise Hörmann's transformed rejection.

use crate::random::Stream;

/// How many of `trials` draws fall among `size` of `rest` equally likely rows.
#[inline(always)]
pub fn binomial(stream: &mut Stream, trials: u64, size: u64, rest: u64) -> u64 {
    if size == rest || trials == 0 {
        return trials;
    }
    let flip = 2 * size > rest;
    let p = (if flip { rest - size } else { size }) as i64 as f64 / rest as i64 as f64;
    let n = trials as i64 as f64;
    let hits = if n * p < 10.0 {
        by_inversion(stream, n, p)
    } else {
        by_rejection(stream, n, p)
    } as i64 as u64;
    if flip { trials - hits } else { hits }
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
    let spread = (n * p * (1.0 - p)).sqrt();
    let b = 1.15 + 2.53 * spread;
    let a = -0.0873 + 0.0248 * b + 0.01 * p;
    loop {
        let u = stream.uniform() - 0.5;
        let v = stream.uniform();
        let edge = 0.5 - u.abs();
        let k = ((2.0 * a / edge + b) * u + (n * p + 0.5)).floor();
        if edge >= 0.07 && v * b <= 0.92 * b - 4.2 {
            return k;
        }
        let height = v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b);
        if k >= 0.0 && k <= n && under_mass(height, k, n, p) {
            return k;
        }
    }
}

/// Whether `height` is at most P(k) / P(mode).
#[inline(always)]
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
    let (log, variance) = (height.ln(), n * p * q);
    if gap < variance / 2.0 - 1.0 {
        let normal = -gap * gap / (2.0 * variance);
        let slack = gap / variance * (((gap / 3.0 + 0.625) * gap + 1.0 / 6.0) / variance + 0.5);
        if (log - normal).abs() > slack {
            return log < normal;
        }
    }
    log <= log_factorial_ratio(mode, k)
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
