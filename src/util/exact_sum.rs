//! A sum of floats with no rounding, so that it is the same in any order and however it is divided.

use super::numeric::scale_by;

const DIGIT_BITS: usize = 32;
/// Enough digits for every bit of every finite float.
const N_DIGITS: usize = 66;
/// The least positive float is 2 to this power.
const LEAST_EXPONENT: i32 = -1074;

/// A fixed-point number whose carries are put off, and then a count of terms that were not finite. Two sums
/// are merged by adding their cells. It holds up to 2^31 terms.
#[derive(Clone, Copy)]
pub struct ExactSum(pub [i64; Self::N_CELLS]);

impl Default for ExactSum {
    fn default() -> Self {
        Self([0; Self::N_CELLS])
    }
}

impl ExactSum {
    pub const N_CELLS: usize = N_DIGITS + 1;

    pub fn of(terms: impl IntoIterator<Item = f64>) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }

    #[inline]
    pub fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.0[N_DIGITS] += 1;
            return;
        }
        let (bits, sign) = (term.abs().to_bits(), if term < 0.0 { -1 } else { 1 });
        // Subnormal floats lack the leading bit, and share the scale of the least normal ones.
        let shift = ((bits >> 52) as usize).saturating_sub(1);
        let shifted = u128::from(bits - ((shift as u64) << 52)) << (shift % DIGIT_BITS);
        for (at, digit) in self.0[shift / DIGIT_BITS..][..3].iter_mut().enumerate() {
            *digit += sign * i64::from((shifted >> (at * DIGIT_BITS)) as u32);
        }
    }

    /// NaN if any term was not finite.
    pub fn total(&self) -> f64 {
        self.scaled(0)
    }

    /// The total times `2^exponent`, which may be finite even if the total is not.
    pub fn scaled(&self, exponent: i32) -> f64 {
        if self.0[N_DIGITS] > 0 {
            return f64::NAN;
        }
        let (sign, digits) = match self.carried(1) {
            Some(digits) => (1.0, digits),
            None => (-1.0, self.carried(-1).expect("it is negative")),
        };
        let end = digits.iter().rposition(|&digit| digit != 0).map_or(0, |last| last + 1);
        let start = end.saturating_sub(4);
        let top = digits[start..end].iter().rfold(0, |top, &digit| top << DIGIT_BITS | u128::from(digit));
        sign * scale_by(top as f64, (start * DIGIT_BITS) as i32 + LEAST_EXPONENT + exponent)
    }

    /// The digits of the total times `sign`, unless that is negative.
    fn carried(&self, sign: i128) -> Option<[u32; N_DIGITS + 2]> {
        let mut carry = 0;
        let digits = std::array::from_fn(|at| {
            let sum = carry + sign * i128::from(*self.0[..N_DIGITS].get(at).unwrap_or(&0));
            carry = sum >> DIGIT_BITS;
            sum as u32
        });
        (carry == 0).then_some(digits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::numeric::Random;

    #[test]
    fn any_float_survives_terms_that_cancel() {
        let mut random = Random(0);
        let drawn = std::iter::repeat_with(|| f64::from_bits(random.draw())).filter(|it| it.is_finite());
        let floats =
            Vec::from_iter([0.0, 5e-324, f64::MIN_POSITIVE, f64::MAX].into_iter().chain(drawn.take(999)));
        for pair in floats.windows(2) {
            let terms = [f64::MAX, pair[1], f64::MAX, pair[0], f64::MIN, -pair[1], f64::MIN];
            assert_eq!(ExactSum::of(terms).total(), pair[0]);
        }
    }

    #[test]
    fn a_total_may_pass_the_largest_float_but_a_term_may_not() {
        assert_eq!(ExactSum::of([f64::MIN; 8]).scaled(-3), f64::MIN);
        assert_eq!(ExactSum::of([0.1; 10]).total(), 1.0);
        assert!(ExactSum::of([1.0, f64::INFINITY]).total().is_nan());
    }
}
