//! Shared numeric helpers: tie tolerance, compensated sums, scaling by powers of two, and random numbers.

/// Scores or shares within this relative distance are tied: they differ only by rounding.
pub const TIE_TOLERANCE: f64 = 1e-12;

/// A compensated sum, whose error does not grow with the number of terms.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    rounded: f64,
    lost: f64,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, term: f64) {
        let rounded = self.rounded + term;
        let kept = rounded - self.rounded;
        self.lost += (self.rounded - (rounded - kept)) + (term - kept);
        self.rounded = rounded;
    }

    pub fn merge(&mut self, other: Sum) {
        self.add(other.rounded);
        self.lost += other.lost;
    }

    pub fn total(self) -> f64 {
        self.rounded + self.lost
    }

    pub fn of(terms: impl IntoIterator<Item = f64>) -> f64 {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum.total()
    }
}

/// The position of the first value that is largest up to rounding. Values must not be negative.
pub fn first_largest(values: &[f64]) -> usize {
    let enough = values.iter().copied().fold(0.0, f64::max) * (1.0 - TIE_TOLERANCE);
    values.iter().position(|&value| value >= enough).unwrap_or(0)
}

/// `floor(log2(|value|))` for a normal float, and -1023 for anything smaller.
pub fn exponent(value: f64) -> i32 {
    ((value.to_bits() >> 52) & 0x7ff) as i32 - 1023
}

/// `2^exponent`, clamped to the range of normal floats.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52)
}

/// `value × 2^exponent`, for exponents up to three times the range of a float.
pub fn scale_by(value: f64, exponent: i32) -> f64 {
    let third = exponent / 3;
    value * power_of_two(third) * power_of_two(third) * power_of_two(exponent - 2 * third)
}

/// A threshold `t` between two adjacent feature values, with `low <= t < high`.
pub fn midpoint(low: f64, high: f64) -> f64 {
    let middle = low.midpoint(high);
    if low <= middle && middle < high { middle } else { low }
}

/// SplitMix64. It is part of the crate so that a seed gives the same model in every release.
#[derive(Clone, Copy)]
pub struct Random(pub u64);

impl Random {
    /// Passes over this many draws.
    pub fn skip(&mut self, n_draws: u64) {
        self.0 = self.0.wrapping_add(n_draws.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    }

    pub fn draw(&mut self) -> u64 {
        self.skip(1);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// An independent stream for each `number`.
    pub fn fork(self, number: u64) -> Self {
        Self(Self(Self(self.0).draw() ^ number.wrapping_mul(0xd6e8_feb8_6659_fd93)).draw())
    }

    /// Uniform in `[0, 1)`.
    pub fn fraction(&mut self) -> f64 {
        (self.draw() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.draw()) * bound as u128) >> 64) as usize
    }
}

/// XORs the high half of a float's bits into the low half, for hashing. Round numbers differ only in their
/// high bits, which a multiplicative hash mixes poorly. It is its own inverse.
#[inline]
pub fn fold_bits(bits: u64) -> u64 {
    bits ^ (bits >> 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn midpoints_separate_their_neighbours() {
        let (max, inf) = (f64::MAX, f64::INFINITY);
        assert_eq!(midpoint(1.0, 2.0), 1.5);
        for (low, high) in [(1.0, 1f64.next_up()), (max / 2.0, max), (-max, max), (-inf, inf), (1.0, inf)] {
            assert!((low..high).contains(&midpoint(low, high)), "{low} {high}");
        }
    }

    #[test]
    fn a_sum_keeps_small_terms() {
        assert_eq!(Sum::of([1.0, 1e100, 1.0, -1e100]), 2.0);
    }

    #[test]
    fn rounding_does_not_break_a_tie() {
        assert_eq!(first_largest(&[0.1, 0.3, 0.1 + 0.2]), 1);
    }
}
