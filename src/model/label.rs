//! The one rule that turns class weights or probabilities into a label, for prediction and for pruning.

use crate::error::{Result, require};
use crate::util::numeric::{TIE_TOLERANCE, exponent, first_largest, power_of_two};

/// The cost of predicting each class for a row of each class.
#[derive(Clone, Debug)]
pub struct Costs {
    n_classes: usize,
    /// A row for each true class, in units of `unit`, so that sums cannot overflow.
    matrix: Vec<f64>,
    pub unit: f64,
}

impl Costs {
    /// `rows` has a row for each true class.
    pub fn new(rows: &[Vec<f64>]) -> Result<Self> {
        let is_sound =
            |row: &Vec<f64>| row.len() == rows.len() && row.iter().all(|it| (0.0..=f64::MAX).contains(it));
        require(
            !rows.is_empty() && rows.iter().all(is_sound),
            "Costs must be square, finite and not negative.",
        )?;
        let unit = power_of_two(exponent(rows.iter().flatten().copied().fold(1.0, f64::max)));
        Ok(Self {
            n_classes: rows.len(),
            matrix: rows.iter().flatten().map(|cost| cost / unit).collect(),
            unit,
        })
    }

    pub fn n_classes(&self) -> usize {
        self.n_classes
    }

    /// In units of `unit`. A class that the matrix lacks is a mistake that costs 1.
    pub fn of(&self, actual: usize, predicted: usize) -> f64 {
        self.matrix.get(actual * self.n_classes + predicted).copied().unwrap_or(1.0 / self.unit)
    }

    fn cheapest(&self, shares: &[f64]) -> usize {
        let expected = |predicted: usize| -> f64 {
            shares
                .iter()
                .zip(self.matrix[predicted..].iter().step_by(self.n_classes))
                .map(|(p, cost)| p * cost)
                .sum()
        };
        let enough = (0..self.n_classes).map(expected).fold(f64::INFINITY, f64::min) * (1.0 + TIE_TOLERANCE);
        (0..self.n_classes).position(|class| expected(class) <= enough).unwrap_or(0)
    }
}

/// The first of the classes that, up to rounding, are most likely or have the least expected cost.
#[inline]
pub fn choose(shares: &[f64], costs: Option<&Costs>) -> usize {
    costs.map_or_else(|| first_largest(shares), |costs| costs.cheapest(shares))
}
