//! Random streams: xoshiro256++ (Blackman and Vigna), seeded through SplitMix64.

const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

#[inline(always)]
fn mix(mut z: u64) -> u64 {
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

#[derive(Clone, Copy)]
pub struct Stream([u64; 4]);

impl Stream {
    /// The stream of one resample. It depends on nothing else, so threads cannot change it.
    #[inline(always)]
    pub fn new(key: u64, resample: u64) -> Self {
        let start = mix(key ^ mix(resample.wrapping_add(GOLDEN)));
        Self([1, 2, 3, 4].map(|step| mix(start.wrapping_add(GOLDEN.wrapping_mul(step)))))
    }

    #[inline(always)]
    pub fn word(&mut self) -> u64 {
        let [a, b, c, d] = self.0;
        let (ca, db) = (c ^ a, d ^ b);
        self.0 = [a ^ db, b ^ ca, ca ^ (b << 17), db.rotate_left(45)];
        a.wrapping_add(d).rotate_left(23).wrapping_add(a)
    }

    /// Uniform on [0, 1).
    #[inline(always)]
    pub fn uniform(&mut self) -> f64 {
        // By its bits, because AVX2 cannot convert a vector of 64-bit integers.
        f64::from_bits(self.word() >> 12 | 1f64.to_bits()) - 1.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_published_sequences() {
        assert_eq!(mix(GOLDEN), 0xE220_A839_7B1D_CDAF);
        let mut stream = Stream([1, 2, 3, 4]);
        let expected = [41943041, 58720359, 3588806011781223, 3591011842654386];
        assert_eq!(expected.map(|_| stream.word()), expected);
    }
}
