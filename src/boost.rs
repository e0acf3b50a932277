//! Gradient boosting: each round, the one grower fits a tree to the gradients of each score.

mod leaves;
mod loss;

use std::sync::{Arc, Mutex};

pub use loss::Loss;

use crate::data::Dataset;
use crate::error::{Result, require};
use crate::grow::Training;
use crate::impurity::{Gradient, Gradients, Sample};
use crate::numeric::{Random, Sum, exponent, power_of_two};
use crate::parallel::Workers;
use crate::params::{Impurity, Params};
use crate::rows::Rows;
use crate::table::Table;
use crate::targets::{Labels, Targets};
use crate::tree::{Task, Tree};

/// A branch needs this much hessian, or its step would be mostly noise.
pub const MIN_HESSIAN: f64 = 1e-3;
/// The largest gradient and the largest hessian are each scaled to this power of two.
const SAMPLE_BITS: i32 = 29;
/// Under this power of two for each row, a node's hessian is a weight that a model file can hold.
const MAX_HESSIAN_BITS: i32 = 66;
/// The rows in one thread's turn.
const CHUNK_ROWS: usize = 1 << 13;

/// Labels, which are numbers or class codes, with any weights.
#[derive(Clone, Copy)]
pub struct Outcomes<'a> {
    pub labels: &'a [f64],
    pub weights: Option<&'a [f64]>,
}

impl Outcomes<'_> {
    #[inline]
    fn weight(&self, row: usize) -> f64 {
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
}

pub struct Rates {
    pub learning_rate: f64,
    pub l2_penalty: f64,
    /// The chance that a row takes part in a round.
    pub subsample: f64,
}

pub struct Booster {
    data: Dataset,
    params: Params,
    loss: Loss,
    rates: Rates,
    /// The grower's labels, which it never reads: its criterion has the gradients.
    blank: Targets<'static>,
}

impl Booster {
    pub fn new(data: Dataset, params: Params, loss: Loss, rates: Rates) -> Result<Self> {
        let blank = Targets::new(
            Task::NUMBER,
            Impurity::SquaredError,
            Labels::Numbers(vec![0.0; data.n_rows].into()),
            None,
        )?;
        Ok(Self { data, params: Params { min_weight_leaf: MIN_HESSIAN, ..params }, loss, rates, blank })
    }

    /// Grows the trees of one round and adds them to `scores`. `table` is the one that was ranked.
    pub fn round(
        &self,
        number: u64,
        table: &Table,
        outcomes: Outcomes,
        scores: &mut [f64],
        workers: &Workers,
    ) -> Result<Vec<Tree>> {
        outcomes.check(self.loss, scores.len())?;
        require(outcomes.labels.len() == self.data.n_rows, "There must be one label for each row.")?;
        let (random, n_scores) = (Random(self.params.seed).fork(number), self.loss.n_scores());
        let rows = self.draw_rows(outcomes, random);
        let slopes = self.slopes(outcomes, scores, workers)?;
        let grown = workers.map(0..n_scores, |score| {
            let params = Params { seed: random.fork(score as u64).0, ..self.params.clone() };
            let released = Mutex::default();
            let (steps, step_unit) = self.grow(&slopes, score, rows.clone(), &params, &released, workers)?;
            let steps = Arc::new(steps);
            let leaves = leaves::of_rows(&steps, table, &released.into_inner().unwrap_or_default(), workers)?;
            let mut values = match self.loss.leaf_quantile() {
                None => Vec::from_iter(
                    (0..steps.nodes().len()).map(|id| steps.values(id)[0] * power_of_two(step_unit)),
                ),
                Some(share) => {
                    let residual = |row: usize| {
                        (leaves[row] as usize, outcomes.labels[row] - scores[row], outcomes.weight(row))
                    };
                    leaves::quantiles(
                        &steps,
                        rows.ids.iter().map(|&row| residual(row as usize)),
                        share,
                        &params,
                    )
                }
            };
            values.iter_mut().for_each(|value| *value *= self.rates.learning_rate);
            require(values.iter().all(|value| value.is_finite()), DIVERGED)?;
            Ok((leaves::finished(&steps, &values, step_unit, self.rates.l2_penalty), values, leaves))
        })?;
        workers.map(
            scores.chunks_mut(CHUNK_ROWS * n_scores).zip((0..).step_by(CHUNK_ROWS)),
            |(scores, first)| {
                for (score, (_, values, leaves)) in grown.iter().enumerate() {
                    let rows = scores.chunks_exact_mut(n_scores).zip(&leaves[first..]);
                    rows.for_each(|(scores, &leaf)| scores[score] += values[leaf as usize]);
                }
                let most = if self.loss == Loss::Poisson { f64::MAX.ln() } else { f64::MAX };
                require(
                    scores.iter().fold(true, |are_sound, score| are_sound & (f64::MIN..most).contains(score)),
                    DIVERGED,
                )
            },
        )?;
        Ok(grown.into_iter().map(|(tree, ..)| tree).collect())
    }

    fn draw_rows(&self, outcomes: Outcomes, mut random: Random) -> Rows {
        let mut ids = Vec::from_iter(0..self.data.n_rows as u32);
        if outcomes.weights.is_some() {
            ids.retain(|&id| outcomes.weight(id as usize) > 0.0);
        }
        if self.rates.subsample < 1.0 && !ids.is_empty() {
            let certain = ids[random.below(ids.len())];
            ids.retain(|&id| (random.fraction() < self.rates.subsample) | (id == certain));
        }
        Rows::whole(ids)
    }

    /// Chunk by chunk and row by row, each score's weighted descent and hessian, with the largest of each.
    fn slopes(&self, outcomes: Outcomes, scores: &[f64], workers: &Workers) -> Result<Vec<Slopes>> {
        let n_scores = self.loss.n_scores();
        workers.map(scores.chunks(CHUNK_ROWS * n_scores).zip((0..).step_by(CHUNK_ROWS)), |(scores, first)| {
            let mut slopes = self.loss.slopes(&outcomes.labels[first..], scores);
            if let Some(weights) = outcomes.weights {
                for (slopes, &weight) in slopes.chunks_exact_mut(n_scores).zip(&weights[first..]) {
                    slopes
                        .as_flattened_mut()
                        .iter_mut()
                        .for_each(|part| *part = if weight > 0.0 { *part * weight } else { 0.0 });
                }
            }
            let larger = |largest: f64, part: f64| if part.abs() > largest { part.abs() } else { largest };
            let largest = slopes
                .iter()
                .fold([0.0; 2], |most, slope| [larger(most[0], slope[0]), larger(most[1], slope[1])]);
            require(largest.iter().all(|part| part.is_finite()), DIVERGED)?;
            Ok((slopes, largest))
        })
    }

    /// The tree of Newton steps for one score, and the power of two that they are in.
    fn grow(
        &self,
        slopes: &[Slopes],
        score: usize,
        rows: Rows,
        params: &Params,
        released: &Mutex<Vec<Vec<u32>>>,
        workers: &Workers,
    ) -> Result<(Tree, i32)> {
        let [descent_unit, hessian_unit] = [0, 1]
            .map(|part| exponent(slopes.iter().map(|chunk| chunk.1[part]).fold(0.0, f64::max)).max(-900));
        require(hessian_unit <= MAX_HESSIAN_BITS, TOO_LARGE)?;
        let [to_descent, to_hessian] =
            [descent_unit, hessian_unit].map(|unit| power_of_two(SAMPLE_BITS - unit));
        let mut samples = vec![Gradient::default(); self.data.n_rows];
        workers.map(samples.chunks_mut(CHUNK_ROWS).zip(slopes), |(samples, (slopes, _))| {
            for (sample, [descent, hessian]) in
                samples.iter_mut().zip(slopes[score..].iter().step_by(self.loss.n_scores()))
            {
                *sample =
                    Gradient::new(nearest(descent * to_descent), nearest(hessian * to_hessian).max(1), 1.0);
            }
            Ok(())
        })?;
        let criterion = Gradients {
            samples: &samples,
            descent_scale: power_of_two(SAMPLE_BITS),
            hessian_scale: to_hessian,
            penalty: self.rates.l2_penalty * to_hessian,
            released,
        };
        Ok((Training::new(&self.data, &self.blank, params)?.grow_by(criterion, rows, workers)?, descent_unit))
    }
}

type Slopes = (Vec<[f64; 2]>, [f64; 2]);

const TOO_LARGE: &str = "Boosting met a weighted Poisson mean above 1e20. Rescale y, or lower learning_rate.";
const DIVERGED: &str =
    "Boosting diverged: a score overflowed. Lower learning_rate, or raise l2_regularization.";

/// The nearest integer to a value below 2^31. The addition leaves it in the low bits, without a cast.
#[inline]
fn nearest(value: f64) -> i64 {
    i64::from((value + (3u64 << 51) as f64).to_bits() as i32)
}
