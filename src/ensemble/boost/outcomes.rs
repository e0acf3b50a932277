//! The labels and weights against which the loss is computed.

use super::{CHUNK_ROWS, Loss};
use crate::error::{Result, require};
use crate::util::numeric::Sum;
use crate::util::parallel::Workers;

/// Labels, which are numbers or class codes, with any weights.
#[derive(Clone, Copy)]
pub struct Outcomes<'a> {
    pub labels: &'a [f64],
    pub weights: Option<&'a [f64]>,
}

impl Outcomes<'_> {
    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    pub fn check(&self, loss: Loss, n_scores: usize) -> Result<()> {
        let n_rows = self.labels.len();
        let is_even =
            self.weights.is_none_or(|it| it.len() == n_rows) && n_scores == n_rows * loss.n_scores();
        require(is_even, "Labels, weights and scores differ in number.")
    }

    pub fn baseline(&self, loss: Loss) -> Result<Vec<f64>> {
        self.check(loss, self.labels.len() * loss.n_scores())?;
        let rows = (0..self.labels.len()).map(|row| (self.labels[row], self.weight(row)));
        Ok(loss.baseline(rows.filter(|row| row.1 > 0.0)))
    }

    pub fn mean_loss(&self, loss: Loss, scores: &[f64], workers: &Workers) -> Result<f64> {
        self.check(loss, scores.len())?;
        let sums = workers.map(
            scores.chunks(CHUNK_ROWS * loss.n_scores()).zip((0..).step_by(CHUNK_ROWS)),
            |(scores, first)| {
                let rows = scores
                    .chunks_exact(loss.n_scores())
                    .zip(first..)
                    .filter(|&(_, row)| self.weight(row) > 0.0);
                Ok(rows.fold([0.0; 2], |sums, (scores, row)| {
                    [
                        sums[0] + self.weight(row) * loss.of(self.labels[row], scores),
                        sums[1] + self.weight(row),
                    ]
                }))
            },
        )?;
        Ok(Sum::of(sums.iter().map(|sums| sums[0])) / Sum::of(sums.iter().map(|sums| sums[1])))
    }

    /// Among the weights above 0: the least, the `n`th least, the median and the largest.
    pub(super) fn weight_range(&self, n: usize) -> [f64; 4] {
        let mut weights = Vec::from_iter(self.weights.into_iter().flatten().copied().filter(|&it| it > 0.0));
        let Some(last) = weights.len().checked_sub(1) else { return [1.0; 4] };
        let positions = [0, n.saturating_sub(1).min(last), last / 2, last];
        positions.map(|at| *weights.select_nth_unstable_by(at, f64::total_cmp).1)
    }
}
