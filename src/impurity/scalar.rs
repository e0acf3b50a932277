//! Criteria that need one sum of labels: squared error, and Gini or entropy between two classes.

use std::f64::consts::LN_2;
use std::marker::PhantomData;

use super::{Cell, Criterion, EntropyTerms, Sample, Size, Sweep};
use crate::params::Impurity;

/// The cells are the sum, the weight and, if that is another number, the rows.
pub struct Scalar<S> {
    impurity: Impurity,
    terms: EntropyTerms,
    sample: PhantomData<S>,
}

impl<S: Sample> Scalar<S> {
    pub fn new(impurity: Impurity, n_rows: usize) -> Self {
        Self { impurity, terms: EntropyTerms::new::<S>(impurity, n_rows), sample: PhantomData }
    }

    /// The Gini impurity of two classes is twice the variance of their codes.
    fn variances(&self) -> f64 {
        if self.impurity == Impurity::Gini { 2.0 } else { 1.0 }
    }

    #[inline]
    fn entropy_score(&self, sum: i64, weight: i64) -> f64 {
        self.terms.of(sum) + self.terms.of(weight - sum) - self.terms.of(weight)
    }
}

impl<S: Sample> Criterion for Scalar<S> {
    type Sample = S;
    type Sweep<'a>
        = ScalarSweep<'a, S>
    where
        S: 'a;

    const SUMS_LABELS: bool = true;

    #[inline]
    fn width(&self) -> usize {
        2 + usize::from(S::IS_WEIGHTED)
    }

    #[inline]
    fn count(&self, cells: &mut [S::Cell], sample: S, sign: i64) {
        cells[0] += Cell::narrow(sign * sample.label());
        cells[1] += Cell::narrow(sign * sample.weight());
        if S::IS_WEIGHTED {
            cells[2] += Cell::narrow(sign * sample.rows());
        }
    }

    #[inline]
    fn size(&self, cells: &[S::Cell]) -> Size {
        Size { rows: cells[self.width() - 1].into(), weight: cells[1].into() }
    }

    fn score(&self, cells: &[S::Cell]) -> f64 {
        let (sum, weight): (i64, i64) = (cells[0].into(), cells[1].into());
        match self.impurity {
            Impurity::Entropy => self.entropy_score(sum, weight),
            _ => self.variances() * (sum as f64).powi(2) / weight as f64,
        }
    }

    fn target_cells<'a>(&self, cells: &'a [S::Cell]) -> &'a [S::Cell] {
        &cells[..1]
    }

    #[inline]
    fn sweep<'a>(&'a self, first: &'a mut [S::Cell], total: &'a [S::Cell]) -> ScalarSweep<'a, S> {
        let (total_sum, total_weight): (i64, i64) = (total[0].into(), total[1].into());
        let (sum, weight) = (total_sum as f64, total_weight as f64);
        let (total_score, gap_per_fall) = match self.impurity {
            // A fall in entropy is at most the split's chi-squared, which needs no logarithm.
            Impurity::Entropy => (self.score(total), LN_2 * sum * (total_weight - total_sum) as f64 / weight),
            _ => (0.0, weight / self.variances()),
        };
        let (sum, size) = (first[0].into(), self.size(first));
        ScalarSweep {
            criterion: self,
            sum,
            size,
            total_sum,
            total_weight,
            total_score,
            gap_per_fall,
            bar: 0.0,
        }
    }
}

pub struct ScalarSweep<'a, S> {
    criterion: &'a Scalar<S>,
    sum: i64,
    size: Size,
    total_sum: i64,
    total_weight: i64,
    total_score: f64,
    /// A squared gap over the product of the branches' weights is at least this many times the fall.
    gap_per_fall: f64,
    bar: f64,
}

impl<S> ScalarSweep<'_, S> {
    /// The squared difference between the branches' means, times the square of `weight_product`.
    #[inline]
    fn squared_gap(&self) -> f64 {
        // In this form a mirrored column gives the very same number.
        let (other_sum, other_weight) = (self.total_sum - self.sum, self.total_weight - self.size.weight);
        (self.sum as f64 * other_weight as f64 - other_sum as f64 * self.size.weight as f64).powi(2)
    }

    #[inline]
    fn weight_product(&self) -> f64 {
        self.size.weight as f64 * (self.total_weight - self.size.weight) as f64
    }
}

impl<S: Sample> Sweep<Scalar<S>> for ScalarSweep<'_, S> {
    #[inline]
    fn push(&mut self, sample: S) {
        self.sum += sample.label();
        self.size.weight += sample.weight();
        self.size.rows += sample.rows();
    }

    #[inline]
    fn push_bin(&mut self, bin: &[S::Cell]) {
        let size = self.criterion.size(bin);
        self.sum += bin[0].into();
        self.size.weight += size.weight;
        self.size.rows += size.rows;
    }

    #[inline]
    fn first_size(&self) -> Size {
        self.size
    }

    #[inline]
    fn fall(&self) -> f64 {
        if self.criterion.impurity != Impurity::Entropy {
            return self.squared_gap() / (self.weight_product() * self.gap_per_fall);
        }
        let first = self.criterion.entropy_score(self.sum, self.size.weight);
        let second =
            self.criterion.entropy_score(self.total_sum - self.sum, self.total_weight - self.size.weight);
        first + second - self.total_score
    }

    #[inline]
    fn set_bar(&mut self, bar: f64) {
        // Every split passes a negative bar, even where the rows are of one class and the factor is 0.
        self.bar = if bar < 0.0 { -1.0 } else { bar * self.gap_per_fall };
    }

    #[inline]
    fn may_pass(&self) -> bool {
        self.squared_gap() >= self.bar * self.weight_product()
    }
}
