//! What the all-pairs kernel sums over the rows that each cut or level picks.

use std::hint::black_box;

use super::{ByRow, LANES, Lanes, MAX_ROWS, MAX_TARGETS};
use crate::data::targets::Summary;
use crate::model::tree::Task;
use crate::util::numeric::{exponent, power_of_two};
use crate::util::simd::larger;

/// The number of cuts scored in one pass over the rows.
pub const N_CUTS: usize = 4;
/// The most weight that `Packed` can count.
pub const MAX_PACKED_WEIGHT: f64 = COUNT_MASK as f64;
const COUNT_MASK: u64 = 0xff;

/// A number for each feature of a group, at each of those cuts.
pub type Batch<T = f64> = [T; N_CUTS * LANES];

/// Each loaded row's weight, and its label for each target.
pub struct Loaded {
    pub weights: ByRow<f64>,
    pub labels: [ByRow<f64>; MAX_TARGETS],
}

/// The rows at some `positions` among the loaded ones.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub loaded: &'a Loaded,
    pub positions: &'a [usize],
    pub summary: &'a Summary,
    pub task: Task,
}

/// The memory of the terms, reused from node to node.
pub struct Buffers {
    /// Each row's share of the node's weight.
    shares: ByRow<f64>,
    /// For each target, that share × (label - mean). Labels are scaled so that any two differ by less than 4.
    labels: [ByRow<f64>; MAX_TARGETS],
    packed: ByRow<u64>,
    /// Each class's end among the rows, and its share of the weight.
    classes: ByRow<(usize, f64)>,
}

/// Over the rows picked for each of a batch of cuts. An excess is a sum of weight × (label - the node's mean).
pub struct Sums {
    pub weights: Batch,
    /// That of the first target or class.
    pub excesses: Batch,
    /// The squared excesses of every target or class, added up.
    pub squares: Batch,
}

/// A cut's decrease is `squares / (weight × (total_weight - weight))`, in the units of `scaled`.
pub trait Terms<'a> {
    fn new(node: Node, buffers: &'a mut Buffers) -> Self;
    fn shares(&self) -> &[f64];
    fn total_weight(&self) -> f64;
    /// Converts from weight × impurity.
    fn scaled(&self, cost: f64) -> f64;
    /// `picks` takes a row's value and a cut.
    fn sums(&self, values: &[Lanes], cuts: &Batch, picks: impl Picks) -> Sums;
}

pub trait Picks: Fn(f64, f64) -> bool + Copy {}
impl<F: Fn(f64, f64) -> bool + Copy> Picks for F {}

impl Buffers {
    pub const EMPTY: Self =
        Self { shares: [0.0; _], labels: [[0.0; _]; _], packed: [0; _], classes: [(0, 0.0); _] };

    /// Fills `shares` and `labels`, scaling the labels so that their squares neither overflow nor underflow.
    #[inline(always)]
    fn centre(&mut self, Node { loaded, positions, summary, task }: Node, n_targets: usize) -> Scaling {
        let (Self { shares, labels: centred, .. }, per_weight) = (self, 1.0 / summary.stats.weight);
        let (mut means, mut largest) = ([0.0; MAX_TARGETS], 0.0);
        for target in 0..n_targets {
            let origin = summary.locations.get(target).map_or(0.0, |location| location.centre);
            for ((label, share), &at) in centred[target].iter_mut().zip(&mut *shares).zip(positions) {
                (*label, *share) = (loaded.labels[target][at] - origin, loaded.weights[at] * per_weight);
                largest = larger(largest, label.abs());
                means[target] += *label * *share;
            }
        }
        let scale = power_of_two(-exponent(largest));
        for (labels, mean) in centred.iter_mut().zip(means).take(n_targets) {
            for (label, share) in labels.iter_mut().zip(&shares[..positions.len()]) {
                *label = (*label - mean) * scale * share;
            }
        }
        // The Gini impurity of two classes is twice the variance of their codes.
        Scaling([per_weight, scale, scale, n_targets as f64 * if task.has_classes() { 0.5 } else { 1.0 }])
    }
}

/// Factors to apply one by one, since their product could overflow.
#[derive(Clone, Copy)]
struct Scaling([f64; 4]);

impl Scaling {
    #[inline(always)]
    fn of(self, cost: f64) -> f64 {
        self.0.into_iter().fold(cost, |cost, factor| cost * factor)
    }
}

/// Adds `term` to the sum of each cut that picks the row with these `values`.
#[inline(always)]
pub fn add_if_picked(sums: &mut Batch, term: f64, values: &Lanes, cuts: &Batch, picks: impl Picks) {
    for lane in 0..sums.len() {
        // With a negative zero, this compiles to one masked addition.
        sums[lane] += if picks(values[lane % LANES], cuts[lane]) { term } else { -0.0 };
    }
}

/// Keeps separate floating-point sums: one of weights, and one for each target.
pub struct Separate<'a, const N_TARGETS: usize>(&'a Buffers, Scaling);

impl<'a, const N_TARGETS: usize> Terms<'a> for Separate<'a, N_TARGETS> {
    #[inline(always)]
    fn new(node: Node, buffers: &'a mut Buffers) -> Self {
        let scaling = buffers.centre(node, N_TARGETS);
        Self(buffers, scaling)
    }

    fn shares(&self) -> &[f64] {
        &self.0.shares
    }

    fn total_weight(&self) -> f64 {
        1.0
    }

    #[inline(always)]
    fn scaled(&self, cost: f64) -> f64 {
        self.1.of(cost)
    }

    #[inline(always)]
    fn sums(&self, values: &[Lanes], cuts: &Batch, picks: impl Picks) -> Sums {
        let (mut weights, mut sums) = ([0.0; _], [[0.0; _]; N_TARGETS]);
        for (row, (values, &share)) in values.iter().zip(&self.0.shares).enumerate() {
            add_if_picked(&mut weights, share, values, cuts, picks);
            for (sums, labels) in sums.iter_mut().zip(&self.0.labels) {
                add_if_picked(sums, labels[row], values, cuts, picks);
            }
        }
        let mut squares = [0.0; _];
        for lane in 0..squares.len() {
            squares[lane] = sums.iter().map(|sums| sums[lane] * sums[lane]).sum();
        }
        Sums { weights, excesses: sums[0], squares }
    }
}

/// For one target and integer weights: a fixed-point label with the weight in its low bits, so that one
/// addition sums both.
pub struct Packed<'a> {
    buffers: &'a Buffers,
    scaling: Scaling,
    weight: f64,
}

impl Packed<'_> {
    /// 1 in fixed point. Terms are centred and multiplied by their shares, so no sum of them reaches it.
    const ONE: f64 = (1u64 << 62) as f64;
    /// The low bits dropped from a sum so that it fits the 52-bit mantissa of a float.
    const DROPPED_BITS: u32 = 12;
}

impl<'a> Terms<'a> for Packed<'a> {
    #[inline(always)]
    fn new(node: Node, buffers: &'a mut Buffers) -> Self {
        let (scaling, weight) = (buffers.centre(node, 1), node.summary.stats.weight);
        let terms = &mut buffers.packed[..node.positions.len()];
        for ((term, share), label) in terms.iter_mut().zip(&buffers.shares).zip(&buffers.labels[0]) {
            let label = ((label * Self::ONE) as i64 as u64).wrapping_add(COUNT_MASK / 2) & !COUNT_MASK;
            *term = label | (share * weight + 0.5) as i32 as u64;
        }
        Self { buffers, scaling, weight }
    }

    fn shares(&self) -> &[f64] {
        &self.buffers.shares
    }

    fn total_weight(&self) -> f64 {
        self.weight
    }

    #[inline(always)]
    fn scaled(&self, cost: f64) -> f64 {
        self.scaling.of(cost) * (Self::ONE / f64::from(1 << Self::DROPPED_BITS) / self.weight).powi(2)
    }

    #[inline(always)]
    fn sums(&self, values: &[Lanes], cuts: &Batch, picks: impl Picks) -> Sums {
        const WHOLE: f64 = (1u64 << 52) as f64;
        // The initial value keeps sums positive, and rounds the dropped bits to nearest.
        let mut packed: Batch<u64> = [1 << 63 | 1 << (Self::DROPPED_BITS - 1); _];
        // A copy, which stays in registers across the barrier below.
        let cuts = *cuts;
        for (values, &term) in values.iter().zip(&self.buffers.packed) {
            for lane in 0..packed.len() {
                let is_picked = picks(values[lane % LANES], cuts[lane]);
                packed[lane] = packed[lane].wrapping_add(if is_picked { term } else { 0 });
            }
            // Without this barrier, the compiler vectorizes across rows and spends its time on shuffles.
            black_box(());
        }
        let mut sums = Sums { weights: [0.0; _], excesses: [0.0; _], squares: [0.0; _] };
        for (lane, packed) in packed.into_iter().enumerate() {
            sums.weights[lane] = f64::from_bits(WHOLE.to_bits() | packed & COUNT_MASK) - WHOLE;
            sums.excesses[lane] =
                f64::from_bits(WHOLE.to_bits() | packed >> Self::DROPPED_BITS) - 1.5 * WHOLE;
            sums.squares[lane] = sums.excesses[lane] * sums.excesses[lane];
        }
        sums
    }
}

/// For Gini among more than two classes. The rows come class by class, so a pass over them sums each in turn.
pub struct Classes<'a> {
    shares: &'a [f64],
    classes: &'a [(usize, f64)],
    /// The sum of the classes' squared shares.
    purity: f64,
    per_weight: f64,
}

impl<'a> Terms<'a> for Classes<'a> {
    #[inline(always)]
    fn new(Node { loaded, positions, summary, .. }: Node, buffers: &'a mut Buffers) -> Self {
        let (Buffers { shares, classes, .. }, per_weight) = (buffers, 1.0 / summary.stats.weight);
        let (mut last, mut class, mut class_share) = (0, loaded.labels[0][positions[0]], 0.0);
        for ((share, &at), end) in shares.iter_mut().zip(positions).zip(1..) {
            let is_same = loaded.labels[0][at] == class;
            (*share, class) = (loaded.weights[at] * per_weight, loaded.labels[0][at]);
            class_share = class_share * f64::from(u8::from(is_same)) + *share;
            last += usize::from(!is_same);
            classes[last.min(MAX_ROWS - 1)] = (end, class_share);
        }
        let classes = &classes[..=last];
        Self { shares, classes, purity: classes.iter().map(|class| class.1 * class.1).sum(), per_weight }
    }

    fn shares(&self) -> &[f64] {
        self.shares
    }

    fn total_weight(&self) -> f64 {
        1.0
    }

    #[inline(always)]
    fn scaled(&self, cost: f64) -> f64 {
        cost * self.per_weight
    }

    #[inline(always)]
    fn sums(&self, values: &[Lanes], cuts: &Batch, picks: impl Picks) -> Sums {
        let mut sums = Sums { weights: [0.0; _], excesses: [0.0; _], squares: [0.0; _] };
        // Each class's picked share times its share of the node, added up.
        let (mut products, mut start): (Batch, _) = ([0.0; _], 0);
        for &(end, class_share) in self.classes {
            let mut picked = [0.0; _];
            for (values, &share) in values[start..end].iter().zip(&self.shares[start..end]) {
                add_if_picked(&mut picked, share, values, cuts, picks);
            }
            for lane in 0..picked.len() {
                sums.weights[lane] += picked[lane];
                sums.squares[lane] += picked[lane] * picked[lane];
                products[lane] += picked[lane] * class_share;
            }
            if start == 0 {
                sums.excesses = picked;
            }
            start = end;
        }
        for (lane, weight) in sums.weights.into_iter().enumerate() {
            let squares = sums.squares[lane] + weight * (weight * self.purity - 2.0 * products[lane]);
            sums.squares[lane] = larger(squares, 0.0);
            sums.excesses[lane] -= weight * self.classes[0].1;
        }
        sums
    }
}
