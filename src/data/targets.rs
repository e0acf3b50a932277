//! The labels `y` and the sample weights.

mod summary;
mod tally;

use std::borrow::Cow;
use std::ops::RangeInclusive;

pub use summary::{Location, Summary, Values, entropy, poisson_deviance, quantile};

use crate::data::gathered;
use crate::data::rows::Rows;
use crate::error::{Result, require};
use crate::model::tree::{Task, Units};
use crate::params::Impurity;
use crate::util::numeric::{exponent, power_of_two, scale_by};

/// Row-major, with one label for each row and target.
#[derive(Clone)]
pub enum Labels<'a> {
    Classes(Cow<'a, [u32]>),
    Numbers(Cow<'a, [f64]>),
}

impl Labels<'_> {
    pub fn borrowed(&self) -> Labels<'_> {
        match self {
            Self::Classes(codes) => Labels::Classes(Cow::Borrowed(codes)),
            Self::Numbers(numbers) => Labels::Numbers(Cow::Borrowed(numbers)),
        }
    }
}

pub struct Targets<'a> {
    pub task: Task,
    pub impurity: Impurity,
    pub labels: Labels<'a>,
    pub weights: Option<Cow<'a, [f64]>>,
    /// Whether the weights are bootstrap counts.
    pub is_bootstrap: bool,
    /// Whether other rows are on other machines, so that no scale may depend on these alone.
    pub is_part: bool,
    pub units: Units,
    /// Numeric labels are kept divided by `2^label_unit`. A "real" number is one in the user's unit.
    label_unit: i32,
}

impl<'a> Targets<'a> {
    /// Labels must be finite, and weights finite and not negative.
    pub fn new(
        task: Task,
        impurity: Impurity,
        labels: Labels<'a>,
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        let counts = |at: usize| weights.is_none_or(|it| it.get(at / task.n_targets.max(1)) != Some(&0.0));
        let label = if let Labels::Numbers(numbers) = &labels { largest(numbers, counts) } else { 0.0 };
        let weight = weights.map_or(1.0, |weights| largest(weights, |_| true));
        Ok(Self { is_part: false, ..Self::of_part(task, impurity, labels, weights, [label, weight])? })
    }

    /// Some rows of a table, given the largest magnitude of a label and the largest weight in the whole.
    pub fn of_part(
        task: Task,
        impurity: Impurity,
        mut labels: Labels<'a>,
        weights: Option<&'a [f64]>,
        [largest_label, largest_weight]: [f64; 2],
    ) -> Result<Self> {
        require(
            task.n_targets > 0 && impurity.is_for_classes() == task.has_classes(),
            "The criterion does not suit the labels.",
        )?;
        let label_unit = match &mut labels {
            Labels::Classes(codes) => {
                let largest = codes.iter().fold(0, |largest, &code| code.max(largest));
                require((largest as usize) < task.n_classes, "A class code is too large.")?;
                0
            }
            // Scaled so that squares cannot overflow, and no further, or small labels would underflow.
            Labels::Numbers(numbers) => rescale(numbers, -100..=400, largest_label),
        };
        let mut weights = weights.map(Cow::Borrowed);
        let units = Units {
            weight: weights.as_mut().map_or(0, |weights| rescale(weights, -60..=60, largest_weight)),
            impurity: match impurity {
                Impurity::SquaredError => 2 * label_unit,
                Impurity::Gini | Impurity::Entropy | Impurity::AbsoluteError | Impurity::Poisson => {
                    label_unit
                }
            },
        };
        let targets =
            Self { task, impurity, labels, weights, is_bootstrap: false, is_part: true, units, label_unit };
        let n_weights = targets.weights.as_ref().map_or(targets.n_rows(), |weights| weights.len());
        require(n_weights == targets.n_rows(), "There must be one weight for each label.")?;
        Ok(targets)
    }

    /// The same labels with other weights. These are not rescaled, so they must not be extreme.
    pub fn reweighted(&self, weights: Vec<f64>, is_bootstrap: bool) -> Targets<'_> {
        Targets {
            labels: self.labels.borrowed(),
            weights: Some(weights.into()),
            is_bootstrap,
            units: Units { weight: 0, ..self.units },
            ..*self
        }
    }

    /// A copy of the rows `ids`, in the same units.
    pub fn of_rows(&self, ids: &[u32]) -> Targets<'static> {
        fn rows_of<T: Copy>(labels: &[T], ids: &[u32], width: usize) -> Cow<'static, [T]> {
            match width {
                1 => gathered(labels, ids).into(),
                _ => ids.iter().flat_map(|&id| &labels[id as usize * width..][..width]).copied().collect(),
            }
        }
        let labels = match &self.labels {
            Labels::Classes(codes) => Labels::Classes(rows_of(codes, ids, self.task.n_targets)),
            Labels::Numbers(numbers) => Labels::Numbers(rows_of(numbers, ids, self.task.n_targets)),
        };
        Targets { labels, weights: self.weights.as_ref().map(|weights| rows_of(weights, ids, 1)), ..*self }
    }

    /// Whether every weight is a number of rows.
    pub fn counts_rows(&self) -> bool {
        self.weights.is_none() || self.is_bootstrap
    }

    pub fn n_rows(&self) -> usize {
        let n_labels = match &self.labels {
            Labels::Classes(codes) => codes.len(),
            Labels::Numbers(numbers) => numbers.len(),
        };
        n_labels / self.task.n_targets
    }

    /// The index in `labels` of a row's label for one target.
    #[inline]
    pub fn position(&self, id: u32, target: usize) -> usize {
        id as usize * self.task.n_targets + target
    }

    /// A label of either kind as a number.
    #[inline]
    pub fn label(&self, id: u32, target: usize) -> f64 {
        match &self.labels {
            Labels::Classes(codes) => codes[self.position(id, target)].into(),
            Labels::Numbers(numbers) => numbers[self.position(id, target)],
        }
    }

    #[inline]
    pub fn weight(&self, id: u32) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[id as usize])
    }

    /// The weight of a fraction of a row, kept above zero even if the product underflows.
    #[inline]
    pub fn weight_of(&self, (id, fraction): (u32, f64)) -> f64 {
        at_least_min_positive(self.weight(id) * fraction)
    }

    /// Converts a prediction from the user's unit to that of the stored labels.
    #[inline]
    pub fn kept_number(&self, real: f64) -> f64 {
        if self.label_unit == 0 { real } else { scale_by(real, -self.label_unit) }
    }

    #[inline]
    pub fn real_number(&self, kept: f64) -> f64 {
        if self.label_unit == 0 { kept } else { scale_by(kept, self.label_unit) }
    }

    /// The rows of `ids` that have positive weight, sorted. Rows of zero weight are ignored.
    pub fn present(&self, ids: impl IntoIterator<Item = u32>) -> Rows {
        let mut ids = Vec::from_iter(ids);
        if self.weights.is_some() {
            // Branchless, since a bootstrap leaves rows out at random.
            let n_present = (0..ids.len()).fold(0, |n_present, at| {
                ids[n_present] = ids[at];
                n_present + usize::from(self.weight(ids[at]) > 0.0)
            });
            ids.truncate(n_present);
        }
        ids.sort_unstable();
        Rows::whole(ids)
    }
}

#[inline]
fn at_least_min_positive(weight: f64) -> f64 {
    if weight > f64::MIN_POSITIVE { weight } else { f64::MIN_POSITIVE }
}

/// The largest magnitude at the positions that `counts` accepts.
fn largest(values: &[f64], counts: impl Fn(usize) -> bool) -> f64 {
    let larger = |largest: f64, (at, value): (usize, &f64)| {
        if value.abs() > largest && counts(at) { value.abs() } else { largest }
    };
    values.iter().enumerate().fold(0.0, larger)
}

/// Divides `values` by a power of two, so that the exponent of `largest` lies in `exponents`. Returns the
/// divisor's exponent.
fn rescale(values: &mut Cow<[f64]>, exponents: RangeInclusive<i32>, largest: f64) -> i32 {
    let excess = exponent(largest) - exponent(largest).clamp(*exponents.start(), *exponents.end());
    if largest == 0.0 || excess == 0 {
        return 0;
    }
    // A value that underflows must not become a zero, which for a weight would drop its row.
    let scaled = |value: f64| (value.abs() * power_of_two(-excess)).max(f64::MIN_POSITIVE).copysign(value);
    *values = values.iter().map(|&value| if value == 0.0 { 0.0 } else { scaled(value) }).collect();
    excess
}
