//! The statistics of any set of rows, from their own labels and weights.

use smallvec::{SmallVec, smallvec};

use super::{Labels, Targets};
use crate::numeric::{NOISE, Sum};
use crate::params::Impurity;
use crate::rows::Rows;
use crate::tree::Stats;

pub type Values = SmallVec<[f64; 4]>;

/// What a tree keeps of a node's rows, and what the grower needs of them besides.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub stats: Stats,
    /// The class weights and then the class rows, or else the predicted numbers, target by target.
    pub values: Values,
    pub is_pure: bool,
    /// For each numeric target.
    pub spreads: SmallVec<[Spread; 1]>,
}

/// Where numeric labels lie and about how far from there, in their kept unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spread {
    pub centre: f64,
    pub deviation: f64,
}

/// One numeric target's statistics.
struct Numbers {
    weight: f64,
    impurity: f64,
    spread: Spread,
    is_pure: bool,
}

impl Targets<'_> {
    /// `rows` must not be empty.
    pub fn summarize(&self, rows: &Rows) -> Summary {
        let mut summary = match &self.labels {
            Labels::Classes(codes) => Summary::of_classes(self.weigh_classes(codes, rows), self),
            Labels::Numbers(numbers) => self.summarize_numbers(numbers, rows),
        };
        summary.stats.rows = if rows.are_whole() { rows.len() as f64 } else { rows.fractions.iter().sum() };
        summary
    }

    fn weigh_classes(&self, codes: &[u32], rows: &Rows) -> Values {
        let (n_classes, width) = (self.task.n_classes, self.task.width());
        let mut values: Values = smallvec![0.0; 2 * width];
        let (weights, counts) = values.split_at_mut(width);
        for (target, (weights, counts)) in
            weights.chunks_mut(n_classes).zip(counts.chunks_mut(n_classes)).enumerate()
        {
            let mut sums: SmallVec<[Sum; 4]> = smallvec![Sum::default(); n_classes];
            let sums = sums.as_mut_slice();
            for row in rows.iter() {
                let class = codes[self.position(row.0, target)] as usize;
                sums[class].add(self.weight_of(row));
                counts[class] += row.1;
            }
            // Near ties become exact ones, so that the label is always the first largest share.
            let heaviest = sums.iter().map(|sum| sum.total()).fold(0.0, f64::max);
            for (weight, sum) in weights.iter_mut().zip(sums) {
                *weight = if sum.total() >= heaviest * (1.0 - NOISE) { heaviest } else { sum.total() };
            }
        }
        values
    }

    fn summarize_numbers(&self, numbers: &[f64], rows: &Rows) -> Summary {
        let mut summary = Summary { is_pure: true, ..Summary::default() };
        for target in 0..self.task.n_targets {
            let number = |id| numbers[self.position(id, target)];
            let found = if self.weights.is_none() && rows.are_whole() {
                describe::<false>(self.impurity, rows.ids.iter().map(|&id| (number(id), 1.0)))
            } else {
                describe::<true>(self.impurity, rows.iter().map(|row| (number(row.0), self.weight_of(row))))
            };
            summary.stats.weight = found.weight;
            summary.stats.impurity += found.impurity / self.task.n_targets as f64;
            summary.values.push(self.real_number(found.spread.centre));
            summary.is_pure &= found.is_pure;
            summary.spreads.push(found.spread);
        }
        summary
    }
}

impl Summary {
    /// From each class's weight and then its rows. The node's own rows are left to the caller.
    pub fn of_classes(values: Values, targets: &Targets) -> Self {
        let task = targets.task;
        let weight: f64 = values[..task.n_classes].iter().sum();
        let present = values[..task.width()].iter().copied().filter(|&weight| weight > 0.0);
        let is_pure = present.clone().count() == task.n_targets;
        let shares = present.map(|class_weight| (class_weight / weight).min(1.0));
        let total = match targets.impurity {
            _ if is_pure => 0.0,
            Impurity::Entropy => entropy(shares),
            _ => shares.map(|share| share * (1.0 - share)).sum(),
        };
        let stats = Stats { rows: 0.0, weight, impurity: total / task.n_targets as f64 };
        Self { stats, values, is_pure, spreads: SmallVec::new() }
    }
}

/// `rows` are labels with their weights.
fn describe<const IS_WEIGHTED: bool>(
    impurity: Impurity,
    rows: impl ExactSizeIterator<Item = (f64, f64)> + Clone,
) -> Numbers {
    let first = rows.clone().next().map_or(0.0, |(number, _)| number);
    let (mut weights, mut rough, mut is_pure) = (Sum::default(), 0.0, true);
    for (number, weight) in rows.clone() {
        if IS_WEIGHTED {
            weights.add(weight);
        }
        rough += weight * (number - first);
        is_pure &= number == first;
    }
    let weight = if IS_WEIGHTED { weights.total() } else { rows.len() as f64 };
    if is_pure {
        return Numbers { weight, impurity: 0.0, spread: Spread { centre: first, deviation: 0.0 }, is_pure };
    }
    let (impurity, spread) = match impurity {
        Impurity::AbsoluteError => {
            let centre = quantile(&mut Vec::from_iter(rows.clone()), 0.5);
            let deviation = Sum::of(rows.map(|(number, weight)| weight * (number - centre).abs())) / weight;
            (deviation, Spread { centre, deviation })
        }
        Impurity::Poisson => {
            // A plain mean, since none of its terms is negative and it must stay above zero.
            let centre = Sum::of(rows.clone().map(|(number, weight)| weight * number)) / weight;
            let centre = centre.max(f64::MIN_POSITIVE);
            let deviance =
                Sum::of(rows.map(|(number, weight)| weight * poisson_deviance(number, centre))) / weight;
            (deviance, Spread { centre, deviation: (2.0 * deviance * centre).sqrt() })
        }
        _ => {
            // A second pass about the rough mean, so that a large common offset costs no precision.
            let rough = first + rough / weight;
            let (mut sum, mut squares) = (0.0, Sum::default());
            for (number, weight) in rows {
                sum += weight * (number - rough);
                squares.add(weight * (number - rough) * (number - rough));
            }
            let offset = sum / weight;
            let variance = (squares.total() / weight - offset * offset).max(0.0);
            (variance, Spread { centre: rough + offset, deviation: variance.sqrt() })
        }
    };
    Numbers { weight, impurity, spread, is_pure }
}

/// The weighted quantile of numbers with their weights, which it reorders. Where the weight divides
/// exactly between two numbers, it is their midpoint.
pub fn quantile(rows: &mut [(f64, f64)], share: f64) -> f64 {
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let wanted = share * Sum::of(rows.iter().map(|row| row.1));
    let mut below = Sum::default();
    for pair in rows.windows(2) {
        below.add(pair[0].1);
        if below.total() >= wanted * (1.0 - NOISE) {
            return if below.total() > wanted * (1.0 + NOISE) {
                pair[0].0
            } else {
                pair[0].0.midpoint(pair[1].0)
            };
        }
    }
    rows[rows.len() - 1].0
}

/// Half the Poisson deviance of `mean` as a prediction of `count`, in a form that stays exact near it.
#[inline]
pub fn poisson_deviance(count: f64, mean: f64) -> f64 {
    let excess = count - mean;
    match excess / mean {
        _ if count == 0.0 => mean,
        relative if relative.abs() < 0.5 => (count * relative.ln_1p() - excess).max(0.0),
        _ => count * (count.ln() - mean.ln()) - excess,
    }
}

/// In bits.
pub fn entropy(shares: impl Iterator<Item = f64>) -> f64 {
    shares.filter(|&share| share > 0.0).map(|share| -share * share.log2()).sum()
}
