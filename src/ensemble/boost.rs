//! Gradient boosting: each round fits one tree to the gradients of each score (raw prediction).

pub(crate) mod gradients;
mod leaves;
mod loss;
mod outcomes;
pub mod safeguards;

use std::sync::Arc;

use gradients::{FixedPoint, RoundGradients, check_largest, have_outliers, probed_rows};
pub use loss::Loss;
pub use outcomes::Outcomes;
use safeguards::Safeguards;

use crate::data::Dataset;
use crate::data::rows::Rows;
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::grow::boosted_tree;
use crate::impurity::{Gradients, Sample, StepRule};
use crate::model::tree::Tree;
use crate::params::Params;
use crate::split::strategy::Tuning;
use crate::util::numeric::{Random, power_of_two};
use crate::util::parallel::Workers;

/// The number of rows that a thread takes at a time.
const CHUNK_ROWS: usize = 1 << 13;
/// Weights that differ by more than this factor need samples of 64 bits.
const MAX_NARROW_WEIGHTS: f64 = (1 << 16) as f64;

pub(crate) const DIVERGED: &str =
    "Boosting diverged: a score overflowed. Lower learning_rate, or raise l2_regularization.";

/// What sets the length of a step.
pub struct Rates {
    pub learning_rate: f64,
    pub l2_penalty: f64,
    /// The chance that a row takes part in a round.
    pub subsample: f64,
    /// `None` is "auto".
    pub max_delta_step: Option<f64>,
    pub min_child_weight: Option<f64>,
}

pub struct Booster {
    pub(crate) data: Dataset,
    pub(crate) params: Params,
    pub(crate) loss: Loss,
    pub(crate) rates: Rates,
    safeguards: Safeguards,
    /// The median weight.
    row_weight: f64,
    has_uneven_weights: bool,
}

/// One score's tree, before the learning rate.
pub(crate) struct Steps {
    /// Its values are Newton steps, in units of `2^unit`.
    tree: Arc<Tree>,
    unit: i32,
    /// Each node's step, in the units of the scores.
    pub values: Vec<f64>,
}

impl Steps {
    pub fn new(tree: Tree, scale: FixedPoint) -> Self {
        let unit = scale.units[0];
        let values = (0..tree.nodes().len()).map(|id| tree.values(id)[0] * power_of_two(unit)).collect();
        Self { tree: Arc::new(tree), unit, values }
    }

    pub fn finished(&self, rate: f64) -> Tree {
        leaves::finished(&self.tree, &self.values, rate, self.unit)
    }
}

/// Whether each of `n_rows` takes part in a round, from row `first` on. One is sure to.
pub(crate) fn subsample(
    share: f64,
    n_rows: usize,
    mut random: Random,
    first: usize,
) -> impl Iterator<Item = bool> {
    let certain = random.below(n_rows);
    random.skip(first as u64);
    (first..n_rows).map(move |row| (random.fraction() < share) | (row == certain))
}

impl Booster {
    pub fn new(data: Dataset, outcomes: Outcomes, params: Params, loss: Loss, rates: Rates) -> Self {
        let min_rows = params.min_samples_leaf.of(data.n_rows) as usize;
        Self::with_weights(data, outcomes.weight_range(min_rows), params, loss, rates)
    }

    /// `weights` is as `Outcomes::weight_range` gives it.
    pub fn with_weights(data: Dataset, weights: [f64; 4], params: Params, loss: Loss, rates: Rates) -> Self {
        let [least, in_every_leaf, row_weight, largest] = weights;
        let safeguards = Safeguards::new(loss, rates.max_delta_step, rates.min_child_weight, in_every_leaf);
        let params = Params {
            min_weight_leaf: safeguards.min_hessian,
            requires_gain: true,
            regularizes_levels: true,
            ..params
        };
        let has_uneven_weights = largest > least * MAX_NARROW_WEIGHTS;
        Self { data, params, loss, rates, safeguards, row_weight, has_uneven_weights }
    }

    /// Grows the trees of one round and adds them to `scores`. `table` is what `data` was built from.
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
        let rows = self.draw_rows(outcomes, Random(self.params.seed).fork(number));
        let gradients = RoundGradients::new(self.loss, outcomes, scores, workers)?;
        let (largest, probes) =
            (gradients.largest, probed_rows(self.data.n_rows).map(|row| gradients.sizes(row)));
        check_largest(largest)?;
        let is_wide = self.needs_wide_samples(|| have_outliers(largest, probes));
        let grown = workers.map(0..self.loss.n_scores(), |score| {
            let params = self.params_of(number, score);
            let (mut steps, leaf_rows) = if is_wide {
                let total = |part, unit: i32| {
                    gradients.magnitudes(score, part).map(|it| it * power_of_two(-unit)).sum()
                };
                let scale = FixedPoint::wide(largest, total);
                self.grow(&gradients.wide(score, scale, workers)?, scale, rows.clone(), &params, workers)?
            } else {
                let scale = FixedPoint::narrow(largest);
                self.grow(&gradients.narrow(score, scale, workers)?, scale, rows.clone(), &params, workers)?
            };
            let leaves = leaves::of_rows(&steps.tree, table, &leaf_rows, workers)?;
            if let Some(share) = self.loss.leaf_quantile() {
                let residuals = rows.ids.iter().map(|&row| row as usize).map(|row| {
                    (leaves[row] as usize, outcomes.labels[row] - scores[row], outcomes.weight(row))
                });
                steps.values = leaves::quantiles(&steps.tree, residuals, share, &params);
            }
            self.limit(&mut steps);
            Ok((steps, leaves))
        })?;
        let (steps, leaves): (Vec<_>, Vec<_>) = grown.into_iter().unzip();
        let rate = self.rate(&steps, |rate| {
            let mut trial = scores.to_vec();
            let is_sound = self.advance(&steps, &leaves, rate, &mut trial, workers)?;
            is_sound.then(|| outcomes.mean_loss(self.loss, &trial, workers)).transpose()
        })?;
        require(self.advance(&steps, &leaves, rate, scores, workers)?, DIVERGED)?;
        Ok(steps.iter().map(|steps| steps.finished(rate)).collect())
    }

    fn draw_rows(&self, outcomes: Outcomes, random: Random) -> Rows {
        let mut ids = Vec::from_iter(0..self.data.n_rows as u32);
        if outcomes.weights.is_some() {
            ids.retain(|&id| outcomes.weight(id as usize) > 0.0);
        }
        if self.rates.subsample < 1.0 {
            let mut draws = subsample(self.rates.subsample, ids.len(), random, 0);
            ids.retain(|_| draws.next() == Some(true));
        }
        Rows::whole(ids)
    }

    pub(crate) fn needs_wide_samples(&self, have_outliers: impl FnOnce() -> bool) -> bool {
        // Log loss has no outliers, since its gradients are at most 1.
        self.has_uneven_weights || !self.loss.has_classes() && have_outliers()
    }

    /// The settings of one score's tree in round `number`.
    pub(crate) fn params_of(&self, number: u64, score: usize) -> Params {
        Params { seed: Random(self.params.seed).fork(number).fork(score as u64).0, ..self.params.clone() }
    }

    pub(crate) fn gradients<'g, S>(&self, samples: &'g [S], scale: FixedPoint) -> Gradients<'g, S> {
        let (gradient_scale, hessian_scale) = (power_of_two(scale.bits[0]), scale.factors()[1]);
        // Where leaves predict quantiles, the Newton steps only choose the splits, so they need no limit.
        let max_step = self.loss.leaf_quantile().map_or(self.safeguards.max_step, |_| f64::INFINITY);
        let rule = StepRule {
            penalty: self.rates.l2_penalty * hessian_scale,
            min_curvature: self.safeguards.min_curvature * hessian_scale,
            max_step: max_step * (power_of_two(-scale.units[0]) * gradient_scale / hessian_scale),
        };
        Gradients {
            samples,
            gradient_scale,
            hessian_scale,
            rule,
            row_weight: self.row_weight * hessian_scale,
        }
    }

    /// The tree, and the rows of its leaves as `boosted_tree` gives them.
    fn grow<S: Sample<Cell = i64>>(
        &self,
        samples: &[S],
        scale: FixedPoint,
        rows: Rows,
        params: &Params,
        workers: &Workers,
    ) -> Result<(Steps, Vec<Vec<u32>>)> {
        let settings = (&self.data, params, &Tuning::FASTEST);
        let (tree, leaf_rows) = boosted_tree(settings, &self.gradients(samples, scale), rows, workers)?;
        Ok((Steps::new(tree, scale), leaf_rows))
    }

    pub(crate) fn limit(&self, steps: &mut Steps) {
        let most = self.safeguards.max_step;
        steps.values.iter_mut().for_each(|value| *value = value.clamp(-most, most));
    }

    /// The learning rate, halved for as long as the round would raise the loss. `loss_at` gives the mean loss
    /// after the steps at some rate, or `None` if a prediction would overflow.
    pub(crate) fn rate(
        &self,
        steps: &[Steps],
        mut loss_at: impl FnMut(f64) -> Result<Option<f64>>,
    ) -> Result<f64> {
        let values = || steps.iter().flat_map(|it| &it.values);
        let largest = values().fold(0.0, |most, value| value.abs().max(most));
        let (mut rate, mut before) = (self.rates.learning_rate, None);
        while self.safeguards.must_check_loss(self.loss, rate, largest) {
            before = before.map_or_else(|| loss_at(0.0), |before| Ok(Some(before)))?;
            if loss_at(rate)?.zip(before).is_some_and(|(after, before)| after <= before) {
                break;
            }
            rate /= 2.0;
        }
        require(values().all(|value| (value * rate).is_finite()), DIVERGED)?;
        Ok(rate)
    }

    /// Adds the steps to `scores`, given each row's leaf in each tree, and says whether the predictions are
    /// still finite.
    fn advance(
        &self,
        steps: &[Steps],
        leaves: &[Vec<isize>],
        rate: f64,
        scores: &mut [f64],
        workers: &Workers,
    ) -> Result<bool> {
        let chunks = scores.chunks_mut(CHUNK_ROWS * steps.len()).zip((0..).step_by(CHUNK_ROWS));
        let are_sound = workers.map(chunks, |(scores, first)| {
            for (score, (Steps { values, .. }, leaves)) in steps.iter().zip(leaves).enumerate() {
                let rows = scores.chunks_exact_mut(steps.len()).zip(&leaves[first..]);
                rows.for_each(|(scores, &leaf)| scores[score] += values[leaf as usize] * rate);
            }
            Ok(self.loss.are_sound(scores))
        })?;
        Ok(!are_sound.contains(&false))
    }
}
