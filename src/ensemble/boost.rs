//! Gradient boosting: each round fits one tree to the gradients of each score (raw prediction).

mod gradients;
mod leaves;
mod loss;
mod outcomes;
pub mod safeguards;

use std::sync::Arc;

use gradients::{Encoded, RoundGradients};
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

const DIVERGED: &str =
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
    data: Dataset,
    params: Params,
    loss: Loss,
    rates: Rates,
    safeguards: Safeguards,
    /// The median weight.
    row_weight: f64,
    has_uneven_weights: bool,
}

/// One score's tree, before the learning rate.
struct Steps {
    /// Its values are Newton steps, in units of `2^unit`.
    tree: Arc<Tree>,
    unit: i32,
    /// Each node's step, in the units of the scores.
    values: Vec<f64>,
    /// Each row's leaf.
    leaves: Vec<isize>,
}

impl Booster {
    pub fn new(data: Dataset, outcomes: Outcomes, params: Params, loss: Loss, rates: Rates) -> Self {
        let min_rows = params.min_samples_leaf.of(data.n_rows) as usize;
        let [least, in_every_leaf, row_weight, largest] = outcomes.weight_range(min_rows);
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
        let random = Random(self.params.seed).fork(number);
        let rows = self.draw_rows(outcomes, random);
        let gradients = RoundGradients::new(self.loss, outcomes, scores, workers)?;
        // Log loss has no outliers, since its gradients are at most 1.
        let is_wide = self.has_uneven_weights || !self.loss.has_classes() && gradients.have_outliers();
        let grown = workers.map(0..self.loss.n_scores(), |score| {
            let params = Params { seed: random.fork(score as u64).0, ..self.params.clone() };
            let mut steps = match is_wide {
                true => self.grow(gradients.wide(score, workers)?, rows.clone(), table, &params, workers)?,
                false => {
                    self.grow(gradients.narrow(score, workers)?, rows.clone(), table, &params, workers)?
                }
            };
            if let Some(share) = self.loss.leaf_quantile() {
                let residuals = rows.ids.iter().map(|&row| row as usize).map(|row| {
                    (steps.leaves[row] as usize, outcomes.labels[row] - scores[row], outcomes.weight(row))
                });
                steps.values = leaves::quantiles(&steps.tree, residuals, share, &params);
            }
            let most = self.safeguards.max_step;
            steps.values.iter_mut().for_each(|value| *value = value.clamp(-most, most));
            Ok(steps)
        })?;
        let rate = self.rate(&grown, outcomes, scores, workers)?;
        require(grown.iter().flat_map(|it| &it.values).all(|value| (value * rate).is_finite()), DIVERGED)?;
        require(self.advance(&grown, rate, scores, workers)?, DIVERGED)?;
        Ok(grown.iter().map(|steps| leaves::finished(&steps.tree, &steps.values, rate, steps.unit)).collect())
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

    fn grow<S: Sample<Cell = i64>>(
        &self,
        encoded: Encoded<S>,
        rows: Rows,
        table: &Table,
        params: &Params,
        workers: &Workers,
    ) -> Result<Steps> {
        let Encoded { samples, unit, gradient_scale, hessian_scale } = encoded;
        // Where leaves predict quantiles, the Newton steps only choose the splits, so they need no limit.
        let max_step = self.loss.leaf_quantile().map_or(self.safeguards.max_step, |_| f64::INFINITY);
        let rule = StepRule {
            penalty: self.rates.l2_penalty * hessian_scale,
            min_curvature: self.safeguards.min_curvature * hessian_scale,
            max_step: max_step * (power_of_two(-unit) * gradient_scale / hessian_scale),
        };
        let gradients = Gradients {
            samples: &samples,
            gradient_scale,
            hessian_scale,
            rule,
            row_weight: self.row_weight * hessian_scale,
        };
        let (tree, leaf_rows) =
            boosted_tree((&self.data, params, &Tuning::FASTEST), &gradients, rows, workers)?;
        let tree = Arc::new(tree);
        let leaves = leaves::of_rows(&tree, table, &leaf_rows, workers)?;
        let values = (0..tree.nodes().len()).map(|id| tree.values(id)[0] * power_of_two(unit)).collect();
        Ok(Steps { tree, unit, values, leaves })
    }

    /// The learning rate, halved for as long as the round would raise the loss.
    fn rate(&self, grown: &[Steps], outcomes: Outcomes, scores: &[f64], workers: &Workers) -> Result<f64> {
        let largest = grown.iter().flat_map(|it| &it.values).fold(0.0, |most, value| value.abs().max(most));
        let (mut rate, mut before) = (self.rates.learning_rate, None);
        while self.safeguards.must_check_loss(self.loss, rate, largest) {
            let before =
                *before.insert(before.map_or_else(|| outcomes.mean_loss(self.loss, scores, workers), Ok)?);
            let mut trial = scores.to_vec();
            if self.advance(grown, rate, &mut trial, workers)?
                && outcomes.mean_loss(self.loss, &trial, workers)? <= before
            {
                break;
            }
            rate /= 2.0;
        }
        Ok(rate)
    }

    /// Adds the steps to `scores`, and says whether the predictions are still finite.
    fn advance(&self, grown: &[Steps], rate: f64, scores: &mut [f64], workers: &Workers) -> Result<bool> {
        let is_exponent = self.loss.is_on_log_scale() && !self.loss.has_classes();
        let sound = f64::MIN..if is_exponent { f64::MAX.ln() } else { f64::MAX };
        let chunks = scores.chunks_mut(CHUNK_ROWS * grown.len()).zip((0..).step_by(CHUNK_ROWS));
        let are_sound = workers.map(chunks, |(scores, first)| {
            for (score, Steps { values, leaves, .. }) in grown.iter().enumerate() {
                let rows = scores.chunks_exact_mut(grown.len()).zip(&leaves[first..]);
                rows.for_each(|(scores, &leaf)| scores[score] += values[leaf as usize] * rate);
            }
            Ok(scores.iter().fold(true, |are_sound, score| are_sound & sound.contains(score)))
        })?;
        Ok(!are_sound.contains(&false))
    }
}
