//! One kernel body, compiled for several instruction sets and chosen at run time.
//!
//! Rust never reorders or fuses float operations, so every path gives the portable path's bits.
//! NEON is part of the aarch64 baseline and needs no dispatch.

/// Runs `body` with the widest vectors that this CPU has.
///
/// Only inlined code is recompiled: mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn widest<R>(body: impl FnOnce() -> R) -> R {
    dispatch::<2, R>(body)
}

/// As `widest`, for loops of random reads. With AVX-512 the compiler turns those into gathers,
/// which made the sampler three times slower on Zen 4.
#[inline(always)]
pub fn without_gathers<R>(body: impl FnOnce() -> R) -> R {
    dispatch::<1, R>(body)
}

#[inline(always)]
fn dispatch<const MOST: u8, R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    match x86::level().min(MOST) {
        // SAFETY: `level` is 2 only after detecting every feature that `avx512` enables.
        2 => return unsafe { x86::avx512(body) },
        // SAFETY: `level` is 1 or more only after detecting every feature that `avx2` enables.
        1 => return unsafe { x86::avx2(body) },
        _ => {}
    }
    body()
}

/// Asks for `place` to be brought into the cache, without waiting for it.
#[inline(always)]
pub(crate) fn prefetch<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of the x86-64 baseline, and a prefetch neither reads nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(place.cast());
    }
    let _ = place;
}

/// A bit for each byte, which must be all ones or all zeros.
#[inline(always)]
pub(crate) fn bit_mask(flags: &[u8; 64]) -> u64 {
    let sixteens = flags.as_chunks::<16>().0.iter().rev();
    sixteens.fold(0, |bits, sixteen| {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE2 is part of the x86-64 baseline, and the load is of these sixteen bytes.
        let mask = unsafe {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
            _mm_movemask_epi8(_mm_loadu_si128(sixteen.as_ptr().cast())) as u64
        };
        #[cfg(not(target_arch = "x86_64"))]
        let mask = sixteen
            .as_chunks::<8>()
            .0
            .iter()
            .rev()
            .fold(0, |mask, &eight| {
                let ones = u64::from_le_bytes(eight) & 0x0101_0101_0101_0101;
                mask << 8 | ones.wrapping_mul(0x0102_0408_1020_4080) >> 56
            });
        bits << 16 | mask
    })
}

/// How many steps before its use a random place is prefetched.
pub(crate) const AHEAD: usize = 64;

/// Prefetches `items[index]`, if there is an index.
#[inline(always)]
pub(crate) fn prefetch_at<T>(items: &[T], index: Option<&u32>) {
    if let Some(&index) = index {
        prefetch(items.as_ptr().wrapping_add(index as usize));
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::is_x86_feature_detected as has;
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

    #[inline]
    pub fn level() -> u8 {
        static LEVEL: AtomicU8 = AtomicU8::new(u8::MAX);
        let mut level = LEVEL.load(Relaxed);
        if level == u8::MAX {
            level = detect();
            LEVEL.store(level, Relaxed);
        }
        #[cfg(test)]
        let level = level.min(super::CAP.get());
        level
    }

    #[cold]
    fn detect() -> u8 {
        let avx2 = has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt");
        let avx512 = has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
        u8::from(avx2) + u8::from(avx2 && avx512)
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub fn avx2<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]
    pub fn avx512<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}

#[cfg(test)]
thread_local!(static CAP: std::cell::Cell<u8> = const { std::cell::Cell::new(2) });

/// Runs `body` on every path that this CPU has, and returns the result they must agree on.
#[cfg(test)]
pub fn on_every_path<R: PartialEq + std::fmt::Debug>(body: impl Fn() -> R) -> R {
    let [portable, avx2, avx512] = [0, 1, 2].map(|cap| {
        CAP.set(cap);
        body()
    });
    assert_eq!(portable, avx2);
    assert_eq!(portable, avx512);
    portable
}
