//! What the all-pairs kernel sums over the rows above each cut, and the impurity decrease from those sums.

use std::hint::black_box;

use super::{ByRow, LANES, Lanes, MAX_TARGETS};

/// The number of cuts scored in one pass over the rows.
pub const N_CUTS: usize = 4;
/// The most weight that `Packed` can count.
pub const MAX_PACKED_WEIGHT: f64 = COUNT_MASK as f64;
const COUNT_MASK: u64 = 0xff;

/// A number for each feature of a group, at each of those cuts.
pub type Batch<T = f64> = [T; N_CUTS * LANES];

/// Each row's share of the node's weight and, for each target, that share × (label - mean). Labels are scaled
/// so that any two differ by less than 4.
pub struct Centred {
    pub shares: ByRow<f64>,
    pub labels: [ByRow<f64>; MAX_TARGETS],
    /// Scratch space for `Packed`.
    pub packed: ByRow<u64>,
}

pub trait Terms<'a> {
    const N_TARGETS: usize;

    /// For a node of `len` rows and this weight.
    fn new(centred: &'a mut Centred, len: usize, weight: f64) -> Self;
    /// The factor by which `decreases` exceeds the decrease in the variance of the scaled labels.
    fn unit(&self) -> f64;
    /// The decrease of the cut just above each of `cuts`, or -1 if none of the rows' `ranks` is above it.
    fn decreases(&self, ranks: &[Lanes], cuts: &Batch) -> Batch;
}

/// Keeps separate floating-point sums: one of weights, and one for each target.
pub struct Separate<'a, const N_TARGETS: usize>(&'a Centred);

impl<'a, const N_TARGETS: usize> Terms<'a> for Separate<'a, N_TARGETS> {
    const N_TARGETS: usize = N_TARGETS;

    #[inline(always)]
    fn new(centred: &'a mut Centred, _: usize, _: f64) -> Self {
        Self(centred)
    }

    fn unit(&self) -> f64 {
        1.0
    }

    #[inline(always)]
    fn decreases(&self, ranks: &[Lanes], cuts: &Batch) -> Batch {
        let (mut weights, mut sums) = ([0.0; _], [[0.0; _]; N_TARGETS]);
        for (row, (ranks, &share)) in ranks.iter().zip(&self.0.shares).enumerate() {
            // With a strict test and a negative zero, this compiles to one masked addition.
            let add_if_above = |sums: &mut Batch, term: f64| {
                for lane in 0..sums.len() {
                    sums[lane] += if ranks[lane % LANES] > cuts[lane] { term } else { -0.0 };
                }
            };
            add_if_above(&mut weights, share);
            for (sums, labels) in sums.iter_mut().zip(&self.0.labels) {
                add_if_above(sums, labels[row]);
            }
        }
        let mut decreases = [0.0; _];
        for lane in 0..decreases.len() {
            let squares: f64 = sums.iter().map(|sums| sums[lane] * sums[lane]).sum();
            let decrease = squares / (weights[lane] * (1.0 - weights[lane]));
            decreases[lane] = if weights[lane] > 0.0 { decrease } else { -1.0 };
        }
        decreases
    }
}

/// For one target and integer weights: a fixed-point label with the weight in its low bits, so that one
/// addition sums both.
pub struct Packed<'a> {
    terms: &'a [u64],
    weight: f64,
}

impl Packed<'_> {
    /// 1 in fixed point. Terms are centred and multiplied by their shares, so no sum of them reaches it.
    const ONE: f64 = (1u64 << 62) as f64;
    /// The low bits dropped from a sum so that it fits the 52-bit mantissa of a float.
    const DROPPED_BITS: u32 = 12;
}

impl<'a> Terms<'a> for Packed<'a> {
    const N_TARGETS: usize = 1;

    #[inline(always)]
    fn new(centred: &'a mut Centred, len: usize, weight: f64) -> Self {
        let terms = &mut centred.packed[..len];
        for ((term, share), label) in terms.iter_mut().zip(&centred.shares).zip(&centred.labels[0]) {
            let label = ((label * Self::ONE) as i64 as u64).wrapping_add(COUNT_MASK / 2) & !COUNT_MASK;
            *term = label | (share * weight + 0.5) as i32 as u64;
        }
        Self { terms, weight }
    }

    fn unit(&self) -> f64 {
        (Self::ONE / f64::from(1 << Self::DROPPED_BITS) / self.weight).powi(2)
    }

    #[inline(always)]
    fn decreases(&self, ranks: &[Lanes], cuts: &Batch) -> Batch {
        const WHOLE: f64 = (1u64 << 52) as f64;
        // The initial value keeps sums positive, and rounds the dropped bits to nearest.
        let mut sums: Batch<u64> = [1 << 63 | 1 << (Self::DROPPED_BITS - 1); _];
        // A copy, which stays in registers across the barrier below.
        let cuts = *cuts;
        for (ranks, &term) in ranks.iter().zip(self.terms) {
            for lane in 0..sums.len() {
                sums[lane] = sums[lane].wrapping_add(if ranks[lane % LANES] > cuts[lane] { term } else { 0 });
            }
            // Without this barrier, the compiler vectorizes across rows and spends its time on shuffles.
            black_box(());
        }
        let mut decreases = [0.0; _];
        for lane in 0..decreases.len() {
            let sum = f64::from_bits(WHOLE.to_bits() | sums[lane] >> Self::DROPPED_BITS) - 1.5 * WHOLE;
            let weight = f64::from_bits(WHOLE.to_bits() | sums[lane] & COUNT_MASK) - WHOLE;
            let decrease = sum * sum / (weight * (self.weight - weight));
            decreases[lane] = if weight > 0.0 { decrease } else { -1.0 };
        }
        decreases
    }
}
