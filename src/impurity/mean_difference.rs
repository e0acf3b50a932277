//! Scoring a cut by the difference between its branches' means.

/// Scores the cuts of one node. `total` is its sum of labels and its weight, and `first` those of a branch.
#[derive(Clone, Copy)]
pub struct MeanDifferences {
    pub total: [i64; 2],
    /// A cut's `squared / product()` is at least this many times its impurity decrease.
    pub per_decrease: f64,
}

/// One cut.
#[derive(Clone, Copy)]
pub struct MeanDifference {
    pub weights: [f64; 2],
    /// (difference between the branches' means × product of their weights)².
    pub squared: f64,
}

impl MeanDifferences {
    /// The branches' weights, and their product times the difference between the means.
    /// The formula is symmetric, so negating a feature only swaps the weights and flips the sign.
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

    /// `best_so_far` in the units that `may_pass` takes.
    #[inline(always)]
    pub fn limit(best_so_far: f64, per_decrease: f64) -> f64 {
        // Every split beats a negative best so far, even in a pure node, where `per_decrease` is 0.
        if best_so_far < 0.0 { -1.0 } else { best_so_far * per_decrease }
    }
}

impl MeanDifference {
    /// From each branch's sum of labels and each one's weight.
    #[inline(always)]
    pub fn between(sums: [f64; 2], weights: [f64; 2]) -> Self {
        let difference = sums[0] * weights[1] - sums[1] * weights[0];
        Self { weights, squared: difference * difference }
    }

    #[inline(always)]
    pub fn product(self) -> f64 {
        self.weights[0] * self.weights[1]
    }

    /// The most that the decrease can be. It is exact for squared error and Gini.
    #[inline(always)]
    pub fn decrease(self, per_decrease: f64) -> f64 {
        self.squared / (self.product() * per_decrease)
    }

    /// Whether the cut may beat the best so far behind `limit`. False if a branch is empty.
    #[inline(always)]
    pub fn may_pass(self, limit: f64) -> bool {
        self.squared > limit * self.product()
    }
}
