//! A round's gradients and hessians, and their encoding in fixed point.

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
    largest: [f64; 2],
}

/// One score's negative gradients and hessians in fixed point.
pub struct Encoded<S> {
    pub samples: Vec<S>,
    /// A gradient of `2^unit` is encoded as `gradient_scale`, and a hessian of 1 as `hessian_scale`.
    pub unit: i32,
    pub gradient_scale: f64,
    pub hessian_scale: f64,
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
        require(largest.iter().all(|part| part.is_finite()), DIVERGED)?;
        require(exponent(largest[1]) <= MAX_HESSIAN_BITS, TOO_LARGE)?;
        Ok(Self { chunks: chunks.into_iter().map(|chunk| chunk.0).collect(), n_scores, largest })
    }

    /// Whether a few rows dwarf the others, as an outlier in y does. For a loss with one score.
    pub fn have_outliers(&self) -> bool {
        let n_rows: usize = self.chunks.iter().map(Vec::len).sum();
        [0, 1].into_iter().any(|part| {
            let rows = (0..n_rows).step_by(n_rows.div_ceil(N_PROBED_ROWS));
            let sizes = rows.map(|row| self.chunks[row / CHUNK_ROWS][row % CHUNK_ROWS][part].abs());
            let least = self.largest[part] / MAX_NARROW_RANGE;
            sizes.filter(|&size| size > 0.0).map(|size| if size < least { 1 } else { -1 }).sum::<i32>() > 0
        })
    }

    pub fn narrow(&self, score: usize, workers: &Workers) -> Result<Encoded<Gradient<i32>>> {
        // The nearest integer to a value below 2^31. The addition leaves it in the low bits, without a cast.
        let nearest = |value: f64| i64::from((value + (3u64 << 51) as f64).to_bits() as i32);
        self.encode(score, [NARROW_BITS; 2], nearest, workers)
    }

    pub fn wide(&self, score: usize, workers: &Workers) -> Result<Encoded<Gradient<i64>>> {
        let bits = [0, 1].map(|part| {
            let scale = power_of_two(-self.unit(part));
            let gradients = self.chunks.iter().flat_map(|chunk| self.of_score(chunk, score));
            WIDE_BITS - exponent(gradients.map(|gradient| gradient[part].abs() * scale).sum::<f64>().max(1.0))
        });
        self.encode(score, bits, |value| value.round_ties_even() as i64, workers)
    }

    fn unit(&self, part: usize) -> i32 {
        exponent(self.largest[part]).max(-900)
    }

    fn of_score<'a>(&self, chunk: &'a [[f64; 2]], score: usize) -> impl Iterator<Item = &'a [f64; 2]> {
        chunk[score..].iter().step_by(self.n_scores)
    }

    /// Scales the largest gradient and hessian to about these powers of two.
    fn encode<S: Sample>(
        &self,
        score: usize,
        bits: [i32; 2],
        nearest: impl Fn(f64) -> i64 + Sync,
        workers: &Workers,
    ) -> Result<Encoded<S>> {
        let [to_gradient, to_hessian] = [0, 1].map(|part| power_of_two(bits[part] - self.unit(part)));
        let mut samples = vec![S::default(); self.chunks.iter().map(Vec::len).sum::<usize>() / self.n_scores];
        workers.map(samples.chunks_mut(CHUNK_ROWS).zip(&self.chunks), |(samples, chunk)| {
            for (sample, [neg_gradient, hessian]) in samples.iter_mut().zip(self.of_score(chunk, score)) {
                *sample =
                    S::new(nearest(neg_gradient * to_gradient), nearest(hessian * to_hessian).max(1), 1.0);
            }
            Ok(())
        })?;
        Ok(Encoded {
            samples,
            unit: self.unit(0),
            gradient_scale: power_of_two(bits[0]),
            hessian_scale: to_hessian,
        })
    }
}
