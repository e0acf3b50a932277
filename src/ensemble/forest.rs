//! Random forests: trees grown on bootstrap samples of one shared `Dataset`.

use crate::data::MAX_ROWS;
use crate::data::targets::Targets;
use crate::error::Result;
use crate::grow::Training;
use crate::model::tree::Tree;
use crate::params::{Params, RowLimit};
use crate::prune::cost_complexity;
use crate::util::numeric::Random;
use crate::util::parallel::Workers;

/// From this many trees, each is grown by a single thread.
const MIN_TREES_TO_SHARE: usize = 8;

pub struct BootstrapSampler {
    n_rows: usize,
    n_draws: usize,
    /// Running totals of the weights, if rows are not equally likely.
    cumulative: Option<Vec<f64>>,
    /// Whether each tree's classes are reweighted to equal totals, as in "balanced_subsample".
    balances_classes: bool,
}

impl BootstrapSampler {
    pub fn new(n_rows: usize, n_draws: usize, weights: Option<&[f64]>, balances_classes: bool) -> Self {
        let cumulative = weights.map(|weights| {
            let (largest, mut total) = (weights.iter().copied().fold(0.0, f64::max), 0.0);
            Vec::from_iter(weights.iter().map(|weight| {
                total += weight / largest;
                total
            }))
        });
        Self { n_rows, n_draws, cumulative, balances_classes }
    }

    /// The rows of the tree with this seed, as drawn.
    pub fn draws(&self, seed: u64) -> impl Iterator<Item = usize> {
        let mut random = Random(seed).fork(u64::MAX);
        (0..self.n_draws).map(move |_| match &self.cumulative {
            None => random.below(self.n_rows),
            Some(totals) => {
                let point = random.fraction() * totals[self.n_rows - 1].next_down();
                totals.partition_point(|&total| total <= point)
            }
        })
    }

    /// The targets as the tree with this seed sees them.
    fn sample<'a>(&self, seed: u64, targets: &'a Targets, workers: &Workers) -> Result<Targets<'a>> {
        let mut counts = vec![0.0; self.n_rows];
        for row in self.draws(seed) {
            counts[row] += 1.0;
            workers.check()?;
        }
        if !self.balances_classes {
            return Ok(targets.reweighted(counts, self.n_draws <= MAX_ROWS));
        }
        let mut weights = counts.clone();
        for target in 0..targets.task.n_targets {
            let class_of = |row: usize| targets.label(row as u32, target) as usize;
            let mut totals = vec![0.0; targets.task.n_classes];
            counts.iter().enumerate().for_each(|(row, count)| totals[class_of(row)] += count);
            let each = self.n_draws as f64 / totals.iter().filter(|&&total| total > 0.0).count() as f64;
            weights
                .iter_mut()
                .enumerate()
                .for_each(|(row, weight)| *weight *= each / totals[class_of(row)].max(1.0));
        }
        Ok(targets.reweighted(weights, false))
    }
}

/// A tree for each seed. Each is independent of the other seeds and of the number of threads.
pub fn grow(
    training: &Training,
    seeds: &[u64],
    bootstrap: Option<&BootstrapSampler>,
    ccp_alpha: f64,
    workers: &Workers,
) -> Result<Vec<Tree>> {
    let alone = workers.alone();
    let within_tree = if seeds.len() < MIN_TREES_TO_SHARE { workers } else { &alone };
    // A fractional row limit refers to the whole table, not to the rows that one tree happens to draw.
    let n_rows = training.all_rows().len();
    let [min_samples_split, min_samples_leaf] =
        [training.params.min_samples_split, training.params.min_samples_leaf]
            .map(|limit| RowLimit::Count(limit.of(n_rows)));
    workers.map(seeds, |&seed| {
        let params = &Params { seed, min_samples_split, min_samples_leaf, ..training.params.clone() };
        let drawn =
            bootstrap.map(|bootstrap| bootstrap.sample(seed, training.targets, workers)).transpose()?;
        let training = Training { params, targets: drawn.as_ref().unwrap_or(training.targets), ..*training };
        let tree = cost_complexity::prune(training.grow(training.all_rows(), within_tree)?, ccp_alpha, &[])?;
        workers.count_one_done();
        Ok(tree)
    })
}
