//! A round's gradients and hessians, and their encoding in fixed point.

use serde::{Deserialize, Serialize};

use super::{CHUNK_ROWS, DIVERGED, Loss, Outcomes};
use crate::error::{Result, require};
use crate::impurity::{Gradient, Sample};
use crate::util::numeric::{exponent, power_of_two};
use crate::util::parallel::Workers;

/// In 32 bits, the largest gradient and the largest hessian are each scaled to this power of two.
const NARROW_BITS: i32 = 29;
/// In 64 bits, the sums of their magnitudes are scaled to this one.
const WIDE_BITS: i32 = 60;
/// If the largest row is this many times a typical one, 32 bits leave the typical row too little precision.
const MAX_NARROW_RANGE: f64 = (1 << 20) as f64;
/// A typical row is the median of about this many.
const N_PROBED_ROWS: usize = 64;
/// With each row's hessian under this power of two, a node's sum is a weight that a model file can hold.
const MAX_HESSIAN_BITS: i32 = 66;

/// Under a quantile loss, this × residual / largest residual is added to each negative gradient. Signs alone
/// could never separate two groups that lie on the same side of their prediction.
const RESIDUAL_PART: f64 = 1.0 / (1 << 12) as f64;

const TOO_LARGE: &str = "Boosting met a weighted hessian above 1e20. Rescale y, or lower learning_rate.";

pub struct RoundGradients {
    /// Chunk by chunk and row by row, each score's weighted negative gradient and hessian.
    chunks: Vec<Vec<[f64; 2]>>,
    n_scores: usize,
    /// The largest of each, ignoring signs.
    pub largest: [f64; 2],
}

/// How one score's negative gradients and hessians are encoded: for each, `2^unit` becomes `2^bits`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FixedPoint {
    pub units: [i32; 2],
    pub bits: [i32; 2],
    /// Whether each takes 64 bits, and not 32.
    pub is_wide: bool,
}

impl FixedPoint {
    pub fn narrow(largest: [f64; 2]) -> Self {
        Self { units: largest.map(|part| exponent(part).max(-900)), bits: [NARROW_BITS; 2], is_wide: false }
    }

    /// `total(part, unit)` is the sum of that part's magnitudes, in units of `2^unit`.
    pub fn wide(largest: [f64; 2], total: impl Fn(usize, i32) -> f64) -> Self {
        let units = Self::narrow(largest).units;
        Self {
            units,
            bits: [0, 1].map(|part| WIDE_BITS - exponent(total(part, units[part]).max(1.0))),
            is_wide: true,
        }
    }

    /// What a gradient and a hessian are multiplied by.
    pub fn factors(&self) -> [f64; 2] {
        [0, 1].map(|part| power_of_two(self.bits[part] - self.units[part]))
    }
}

/// Fails if gradients with these largest magnitudes cannot be encoded.
pub fn check_largest(largest: [f64; 2]) -> Result<()> {
    require(largest.iter().all(|part| part.is_finite()), DIVERGED)?;
    require(exponent(largest[1]) <= MAX_HESSIAN_BITS, TOO_LARGE)
}

pub fn probed_rows(n_rows: usize) -> impl Iterator<Item = usize> + Clone {
    (0..n_rows).step_by(n_rows.div_ceil(N_PROBED_ROWS))
}

/// Whether a few rows dwarf the others, as an outlier in y does. `probes` has the sizes of the `probed_rows`.
pub fn have_outliers(largest: [f64; 2], probes: impl Iterator<Item = [f64; 2]> + Clone) -> bool {
    [0, 1].into_iter().any(|part| {
        let (sizes, least) = (probes.clone().map(|sizes| sizes[part]), largest[part] / MAX_NARROW_RANGE);
        sizes.filter(|&size| size > 0.0).map(|size| if size < least { 1 } else { -1 }).sum::<i32>() > 0
    })
}

impl RoundGradients {
    pub fn new(loss: Loss, outcomes: Outcomes, scores: &[f64], workers: &Workers) -> Result<Self> {
        let n_scores = loss.n_scores();
        let larger = |most: [f64; 2], gradient: &[f64; 2]| {
            [0, 1]
                .map(|part| if gradient[part].abs() > most[part] { gradient[part].abs() } else { most[part] })
        };
        // Halved, so that it cannot overflow.
        let residual = |row: usize| outcomes.labels[row] / 2.0 - scores[row] / 2.0;
        let largest_residual = loss.leaf_quantile().map(|_| {
            let rows = (0..scores.len()).filter(|&row| outcomes.weight(row) > 0.0);
            rows.map(|row| residual(row).abs()).fold(f64::MIN_POSITIVE, f64::max)
        });
        let chunks = scores.chunks(CHUNK_ROWS * n_scores).zip((0..).step_by(CHUNK_ROWS));
        let chunks = workers.map(chunks, |(scores, first)| {
            let mut gradients = loss.gradients(&outcomes.labels[first..], scores);
            if let Some(largest) = largest_residual {
                let rows = gradients.iter_mut().zip(first..);
                rows.for_each(|(gradient, row)| gradient[0] += residual(row) / largest * RESIDUAL_PART);
            }
            if let Some(weights) = outcomes.weights {
                for (gradients, &weight) in gradients.chunks_exact_mut(n_scores).zip(&weights[first..]) {
                    let parts = gradients.as_flattened_mut().iter_mut();
                    parts.for_each(|part| *part = if weight > 0.0 { *part * weight } else { 0.0 });
                }
            }
            let largest = gradients.iter().fold([0.0; 2], larger);
            Ok((gradients, largest))
        })?;
        let largest = chunks.iter().map(|chunk| &chunk.1).fold([0.0; 2], larger);
        Ok(Self { chunks: chunks.into_iter().map(|chunk| chunk.0).collect(), n_scores, largest })
    }

    /// The magnitudes of a row's gradient and hessian for the first score.
    pub fn sizes(&self, row: usize) -> [f64; 2] {
        self.chunks[row / CHUNK_ROWS][row % CHUNK_ROWS * self.n_scores].map(f64::abs)
    }

    /// The magnitude of each row's gradient, or if `part` is 1 of its hessian.
    pub fn magnitudes(&self, score: usize, part: usize) -> impl Iterator<Item = f64> {
        self.chunks.iter().flat_map(move |chunk| self.of_score(chunk, score)).map(move |it| it[part].abs())
    }

    pub fn narrow(&self, score: usize, scale: FixedPoint, workers: &Workers) -> Result<Vec<Gradient<i32>>> {
        // The nearest integer to a value below 2^31. The addition leaves it in the low bits, without a cast.
        let nearest = |value: f64| i64::from((value + (3u64 << 51) as f64).to_bits() as i32);
        self.encode(score, scale, nearest, workers)
    }

    pub fn wide(&self, score: usize, scale: FixedPoint, workers: &Workers) -> Result<Vec<Gradient<i64>>> {
        self.encode(score, scale, |value| value.round_ties_even() as i64, workers)
    }

    fn of_score<'a>(&self, chunk: &'a [[f64; 2]], score: usize) -> impl Iterator<Item = &'a [f64; 2]> {
        chunk[score..].iter().step_by(self.n_scores)
    }

    fn encode<S: Sample>(
        &self,
        score: usize,
        scale: FixedPoint,
        nearest: impl Fn(f64) -> i64 + Sync,
        workers: &Workers,
    ) -> Result<Vec<S>> {
        let [to_gradient, to_hessian] = scale.factors();
        let mut samples = vec![S::default(); self.chunks.iter().map(Vec::len).sum::<usize>() / self.n_scores];
        workers.map(samples.chunks_mut(CHUNK_ROWS).zip(&self.chunks), |(samples, chunk)| {
            for (sample, [neg_gradient, hessian]) in samples.iter_mut().zip(self.of_score(chunk, score)) {
                *sample =
                    S::new(nearest(neg_gradient * to_gradient), nearest(hessian * to_hessian).max(1), 1.0);
            }
            Ok(())
        })?;
        Ok(samples)
    }
}
