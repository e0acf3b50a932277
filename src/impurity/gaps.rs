//! Judging a cut by the gap between its branches' means.

/// `total` is the sum of labels and the weight of a node, and `first` those of a first branch.
#[derive(Clone, Copy)]
pub struct Gaps {
    pub total: [i64; 2],
    /// A squared gap over the product of the branches' weights is at least this many times the fall.
    pub per_fall: f64,
}

impl Gaps {
    /// The product of the branches' weights, and that times the gap between their means.
    /// In this form a mirrored column gives the very same numbers.
    #[inline(always)]
    pub(super) fn product_and_gap(self, [sum, weight]: [i64; 2]) -> (f64, f64) {
        let first = (sum as f64, weight as f64);
        let second = ((self.total[0] - sum) as f64, (self.total[1] - weight) as f64);
        (first.1 * second.1, first.0 * second.1 - second.0 * first.1)
    }

    /// The most that the fall can be. It is exact for squared error and Gini.
    #[inline(always)]
    pub fn fall(self, first: [i64; 2]) -> f64 {
        let (product, gap) = self.product_and_gap(first);
        gap.powi(2) / (product * self.per_fall)
    }

    /// A bar, as `may_pass` takes it.
    #[inline(always)]
    pub fn limit(self, bar: f64) -> f64 {
        // Every split passes a negative bar, even where the rows are of one class and the factor is 0.
        if bar < 0.0 { -1.0 } else { bar * self.per_fall }
    }

    /// Never, if a branch is empty.
    #[inline(always)]
    pub fn may_pass(self, first: [i64; 2], limit: f64) -> bool {
        let (product, gap) = self.product_and_gap(first);
        gap.powi(2) > limit * product
    }
}
