//! A node's weight, impurity and prediction, computed directly from its rows.

use smallvec::{SmallVec, smallvec};

use super::{Labels, Targets, at_least_min_positive};
use crate::data::rows::Rows;
use crate::model::tree::Stats;
use crate::params::Impurity;
use crate::util::numeric::{Sum, TIE_TOLERANCE};

pub type Values = SmallVec<[f64; 4]>;

/// The statistics that a tree stores for a node, and those that only growing needs.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub stats: Stats,
    /// The class weights followed by the class row counts, or the predicted numbers, ordered by target.
    pub values: Values,
    pub is_pure: bool,
    /// For each numeric target.
    pub locations: SmallVec<[Location; 1]>,
}

/// The centre and spread of a node's numeric labels, in the unit of the stored labels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Location {
    pub centre: f64,
    pub deviation: f64,
}

/// The variance is recomputed if `(mean - origin)²` is over this many times it, to limit cancellation.
pub(super) const MAX_CANCELLATION: f64 = 16.0;
/// Sums this short need no compensation.
const BLOCK: usize = 64;

/// One numeric target's statistics.
struct Numbers {
    weight: f64,
    impurity: f64,
    location: Location,
    is_pure: bool,
}

impl Targets<'_> {
    /// `rows` must not be empty.
    #[inline]
    pub fn summarize(&self, rows: &Rows) -> Summary {
        let mut summary = Summary::default();
        self.summarize_into(rows, &mut summary);
        summary
    }

    /// Overwrites `summary`, reusing its memory.
    #[inline(always)]
    pub fn summarize_into(&self, rows: &Rows, summary: &mut Summary) {
        summary.locations.clear();
        // Up to half the nodes of a regression tree have one row.
        let (Labels::Numbers(numbers), &[id]) = (&self.labels, rows.ids.as_slice()) else {
            return self.summarize_many(rows, summary);
        };
        let row = rows.get(0);
        summary.stats = Stats { rows: row.1, weight: self.weight_of(row), impurity: 0.0 };
        summary.is_pure = true;
        summary.values.clear();
        for &centre in &numbers[self.position(id, 0)..][..self.task.n_targets] {
            summary.values.push(self.real_number(centre));
            summary.locations.push(Location { centre, deviation: 0.0 });
        }
    }

    #[inline(never)]
    fn summarize_many(&self, rows: &Rows, summary: &mut Summary) {
        match &self.labels {
            Labels::Classes(codes) => {
                self.weigh_classes(codes, rows, &mut summary.values);
                summary.describe_classes(self);
            }
            Labels::Numbers(numbers) => self.summarize_numbers(numbers, rows, summary),
        }
        summary.stats.rows = if rows.are_whole() { rows.len() as f64 } else { rows.fractions.iter().sum() };
    }

    #[inline(never)]
    fn weigh_classes(&self, codes: &[u32], rows: &Rows, values: &mut Values) {
        let (n_classes, width) = (self.task.n_classes, self.task.width());
        if values.len() != 2 * width {
            *values = smallvec![0.0; 2 * width];
        }
        values.fill(0.0);
        let (weights, counts) = values.split_at_mut(width);
        // Many rows of two classes are summed faster in registers, below.
        if self.counts_rows() && rows.are_whole() && width == n_classes && (width > 2 || rows.len() <= 64) {
            // Sums of whole numbers are exact.
            return rows.ids.iter().for_each(|&id| {
                weights[codes[id as usize] as usize] += self.weight(id);
                counts[codes[id as usize] as usize] += 1.0;
            });
        }
        for (target, (weights, counts)) in
            weights.chunks_mut(n_classes).zip(counts.chunks_mut(n_classes)).enumerate()
        {
            let mut sums: SmallVec<[Sum; 16]> = smallvec![Sum::default(); n_classes];
            let sums = sums.as_mut_slice();
            let class_of = |id: u32| codes[self.position(id, target)] as usize;
            if width == 2 && n_classes == 2 && rows.are_whole() {
                for ids in rows.ids.chunks(BLOCK) {
                    let (block, n_second) = match &self.weights {
                        Some(weights) => weigh_two_classes(ids, codes, weights),
                        None => {
                            let n_second: u32 = ids.iter().map(|&id| codes[id as usize]).sum();
                            ([ids.len() as u32 - n_second, n_second].map(f64::from), n_second)
                        }
                    };
                    sums.iter_mut().zip(block).for_each(|(sum, term)| sum.add(term));
                    counts[0] += f64::from(ids.len() as u32 - n_second);
                    counts[1] += f64::from(n_second);
                }
            } else {
                for row in rows.iter() {
                    sums[class_of(row.0)].add(self.weight_of(row));
                    counts[class_of(row.0)] += row.1;
                }
            }
            weights.iter_mut().zip(sums).for_each(|(weight, sum)| *weight = sum.total());
            even_ties(weights);
        }
    }

    fn summarize_numbers(&self, numbers: &[f64], rows: &Rows, summary: &mut Summary) {
        (summary.stats.impurity, summary.is_pure) = (0.0, true);
        summary.values.clear();
        for target in 0..self.task.n_targets {
            let (ids, stride, numbers) = (rows.ids.as_slice(), self.task.n_targets, &numbers[target..]);
            let found = match (self.weights.as_deref(), rows.are_whole() && stride == 1) {
                (None, true) => describe(self.impurity, ids, |_, id| (numbers[id as usize], 1.0)),
                (Some(weights), true) if self.is_bootstrap => {
                    describe(self.impurity, ids, |_, id| (numbers[id as usize], weights[id as usize]))
                }
                _ => describe(self.impurity, ids, |at, id| {
                    (numbers[id as usize * stride], self.weight_of(rows.get(at)))
                }),
            };
            summary.stats.weight = found.weight;
            summary.stats.impurity += found.impurity / self.task.n_targets as f64;
            summary.values.push(self.real_number(found.location.centre));
            summary.is_pure &= found.is_pure;
            summary.locations.push(found.location);
        }
    }
}

impl Summary {
    /// `values` has the class weights and then the class row counts.
    #[inline]
    pub fn of_classes(values: Values, rows: f64, targets: &Targets) -> Self {
        let mut summary = Self { values, stats: Stats { rows, ..Stats::default() }, ..Self::default() };
        summary.describe_classes(targets);
        summary
    }

    /// Sets the weight, the impurity and `is_pure` from the class weights.
    fn describe_classes(&mut self, targets: &Targets) {
        let (task, weights) = (targets.task, &self.values[..targets.task.width()]);
        let weight: f64 = weights[..task.n_classes].iter().sum();
        self.is_pure = weights.iter().filter(|&&weight| weight > 0.0).count() == task.n_targets;
        let shares = weights.iter().map(|class_weight| (class_weight / weight).min(1.0));
        let total = match targets.impurity {
            _ if self.is_pure => 0.0,
            Impurity::Entropy => entropy(shares),
            Impurity::Gini => shares.map(|share| share * (1.0 - share)).sum(),
            Impurity::SquaredError | Impurity::AbsoluteError | Impurity::Poisson => unreachable!(),
        };
        (self.stats.weight, self.stats.impurity) = (weight, total / task.n_targets as f64);
    }
}

/// Near ties for the heaviest class become exact, so that a plain argmax gives the predicted class.
#[inline]
pub(super) fn even_ties(weights: &mut [f64]) {
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    for weight in weights {
        *weight = if *weight >= heaviest * (1.0 - TIE_TOLERANCE) { heaviest } else { *weight };
    }
}

/// The weights of classes 0 and 1 in a block of rows, and the number of rows of class 1.
#[inline]
fn weigh_two_classes(ids: &[u32], codes: &[u32], weights: &[f64]) -> ([f64; 2], u32) {
    // The sums stay in registers: indexing them by class would make each row wait for an earlier store.
    let (mut sums, mut n_second, weights) = ([0.0; 2], 0, &weights[..codes.len()]);
    for &id in ids {
        let (class, weight) = (codes[id as usize], at_least_min_positive(weights[id as usize]));
        let second = weight * f64::from(class as i32);
        (sums, n_second) = ([sums[0] + (weight - second), sums[1] + second], n_second + class);
    }
    (sums, n_second)
}

/// Maps a row's position in `ids` and its row number to its label and weight.
trait Row: Fn(usize, u32) -> (f64, f64) + Copy {}
impl<F: Fn(usize, u32) -> (f64, f64) + Copy> Row for F {}

#[inline(never)]
fn describe(impurity: Impurity, ids: &[u32], row: impl Row) -> Numbers {
    let first = row(0, ids[0]).0;
    let Moments { weight, offset, variance, is_flat } = Moments::about(first, ids, row);
    let rows = ids.iter().enumerate().map(|(at, &id)| row(at, id));
    let (impurity, location) = match impurity {
        _ if is_flat => (0.0, Location { centre: first, deviation: 0.0 }),
        Impurity::AbsoluteError => {
            let centre = quantile(&mut Vec::from_iter(rows.clone()), 0.5);
            let deviation = Sum::of(rows.map(|(number, weight)| weight * (number - centre).abs())) / weight;
            (deviation, Location { centre, deviation })
        }
        Impurity::Poisson => {
            // A plain mean, since none of its terms is negative and it must stay above zero.
            let centre = Sum::of(rows.clone().map(|(number, weight)| weight * number)) / weight;
            let centre = centre.max(f64::MIN_POSITIVE);
            let deviance =
                Sum::of(rows.map(|(number, weight)| weight * poisson_deviance(number, centre))) / weight;
            (deviance, Location { centre, deviation: (2.0 * deviance * centre).sqrt() })
        }
        Impurity::Gini | Impurity::Entropy => unreachable!(),
        Impurity::SquaredError if offset * offset <= MAX_CANCELLATION * variance => {
            (variance, Location { centre: first + offset, deviation: variance.sqrt() })
        }
        // The first label was an outlier, so the moments are taken again about the mean.
        Impurity::SquaredError => {
            let again = Moments::about(first + offset, ids, row);
            (
                again.variance,
                Location { centre: first + offset + again.offset, deviation: again.variance.sqrt() },
            )
        }
    };
    Numbers { weight, impurity, location, is_pure: is_flat }
}

/// Moments of the labels about an origin near them, so that a large common offset costs no precision.
struct Moments {
    weight: f64,
    /// The mean minus the origin.
    offset: f64,
    variance: f64,
    /// Whether every label is the origin.
    is_flat: bool,
}

impl Moments {
    #[inline(always)]
    fn about(origin: f64, ids: &[u32], row: impl Row) -> Self {
        let [weight, sum, squares] = match ids.len() {
            ..=BLOCK => Self::sums::<1>(origin, (0, ids), row),
            _ => Self::long_sums(origin, ids, row),
        };
        let offset = sum / weight;
        // Squares can also vanish by underflow.
        let is_flat = squares == 0.0 && ids.iter().enumerate().all(|(at, &id)| row(at, id).0 == origin);
        Self { weight, offset, variance: (squares / weight - offset * offset).max(0.0), is_flat }
    }

    /// The weight, sum and sum of squares of `ids`, from position `start`. `LANES` must divide their number.
    #[inline(always)]
    fn sums<const LANES: usize>(origin: f64, (start, ids): (usize, &[u32]), row: impl Row) -> [f64; 3] {
        let mut sums = [[0.0; LANES]; 3];
        for (group, ids) in ids.as_chunks::<LANES>().0.iter().enumerate() {
            let rows: [_; LANES] = std::array::from_fn(|lane| row(start + group * LANES + lane, ids[lane]));
            for (lane, (number, weight)) in rows.into_iter().enumerate() {
                let step = number - origin;
                sums[0][lane] += weight;
                sums[1][lane] += weight * step;
                sums[2][lane] += weight * step * step;
            }
        }
        sums.map(|lanes| lanes.iter().sum())
    }

    #[inline(never)]
    fn long_sums(origin: f64, ids: &[u32], row: impl Row) -> [f64; 3] {
        const LANES: usize = 4;
        let (many, rest) = ids.split_at(ids.len() - ids.len() % LANES);
        let mut sums = [Sum::default(); 3];
        let mut add = |block: [f64; 3]| sums.iter_mut().zip(block).for_each(|(sum, term)| sum.add(term));
        for block in (0..).step_by(LANES * BLOCK).zip(many.chunks(LANES * BLOCK)) {
            add(Self::sums::<LANES>(origin, block, row));
        }
        add(Self::sums::<1>(origin, (many.len(), rest), row));
        sums.map(Sum::total)
    }
}

/// The weighted quantile of `(value, weight)` pairs, which it sorts. If the quantile falls exactly between
/// two values, it is their midpoint.
pub fn quantile(rows: &mut [(f64, f64)], share: f64) -> f64 {
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let wanted = share * Sum::of(rows.iter().map(|row| row.1));
    let mut below = Sum::default();
    for pair in rows.windows(2) {
        below.add(pair[0].1);
        if below.total() >= wanted * (1.0 - TIE_TOLERANCE) {
            return if below.total() > wanted * (1.0 + TIE_TOLERANCE) {
                pair[0].0
            } else {
                pair[0].0.midpoint(pair[1].0)
            };
        }
    }
    rows[rows.len() - 1].0
}

/// Half the Poisson deviance of predicting `mean` for `count`, accurate even when the two are close.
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
