//! Judging a cut by the gap between its branches' means.

/// `total` is the sum of labels and the weight of a node, and `first` those of a first branch.
#[derive(Clone, Copy)]
pub struct MeanDifferences {
    pub total: [i64; 2],
    /// A squared gap over the product of the branches' weights is at least this many times the decrease.
    pub per_decrease: f64,
}

/// One cut.
#[derive(Clone, Copy)]
pub struct MeanDifference {
    pub weights: [f64; 2],
    /// The square of the gap between the branches' means, times that of the product of their weights.
    pub squared: f64,
}

impl MeanDifferences {
    /// The branches' weights, and their product times the gap between the means.
    /// In this form a mirrored column gives the very same numbers.
    #[inline(always)]
    pub(super) fn signed(self, [sum, weight]: [i64; 2]) -> ([f64; 2], f64) {
        let first = (sum as f64, weight as f64);
        let second = ((self.total[0] - sum) as f64, (self.total[1] - weight) as f64);
        ([first.1, second.1], first.0 * second.1 - second.0 * first.1)
    }

    #[inline(always)]
    pub fn at(self, first: [i64; 2]) -> MeanDifference {
        let (weights, difference) = self.signed(first);
        MeanDifference { weights, squared: difference * difference }
    }

    /// A bar, as `may_pass` takes it.
    #[inline(always)]
    pub fn limit(best_so_far: f64, per_decrease: f64) -> f64 {
        // Every split passes a negative bar, even where the rows are of one class and the factor is 0.
        if best_so_far < 0.0 { -1.0 } else { best_so_far * per_decrease }
    }
}

impl MeanDifference {
    #[inline(always)]
    pub fn product(self) -> f64 {
        self.weights[0] * self.weights[1]
    }

    /// The most that the decrease can be. It is exact for squared error and Gini.
    #[inline(always)]
    pub fn decrease(self, per_decrease: f64) -> f64 {
        self.squared / (self.product() * per_decrease)
    }

    /// Never, if a branch is empty.
    #[inline(always)]
    pub fn may_pass(self, limit: f64) -> bool {
        self.squared > limit * self.product()
    }
}
