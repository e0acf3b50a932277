//! Orders of a node's levels, whose prefixes are the subsets worth trying.

use crate::impurity::Criterion;
use crate::split::values::Level;
use crate::util::numeric::TIE_TOLERANCE;
use crate::util::parallel::Workers;

const MAX_LEADING: usize = 8;
const POWER_ITERATIONS: usize = 16;

/// What each level would predict, as `Criterion::append_prediction` gives it.
pub struct LevelPredictions {
    values: Vec<f64>,
    weights: Vec<f64>,
    /// About how much the values vary, which sets the tie tolerance.
    scale: f64,
}

impl LevelPredictions {
    /// `None` if the job is cancelled.
    pub fn new<C: Criterion>(
        criterion: &C,
        levels: &[Level<C>],
        scale: f64,
        workers: &Workers,
    ) -> Option<Self> {
        let mut predictions = Self {
            values: Vec::with_capacity(levels.len()),
            weights: Vec::with_capacity(levels.len()),
            scale,
        };
        for cells in levels.iter().map(Level::cells) {
            if !C::IS_NARROW && workers.is_cancelled() {
                return None;
            }
            criterion.append_prediction(&cells, &mut predictions.values);
            predictions.weights.push(criterion.size(&cells).weight as f64);
        }
        Some(predictions)
    }

    fn each(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks(self.values.len() / self.weights.len())
    }

    /// The levels sorted by one component of their predictions.
    pub fn order_by(&self, index: usize) -> Vec<usize> {
        stable_order(self.each().map(|prediction| prediction[index]), self.scale)
    }

    /// The levels sorted by each of the first few `leading` components, then by their principal component.
    pub fn orderings(&self, leading: &[usize], workers: &Workers) -> impl Iterator<Item = Vec<usize>> {
        let by_each = leading.iter().take(MAX_LEADING).map(|&index| self.order_by(index));
        by_each.chain([self.order_by_principal_component(leading, workers)])
    }

    fn order_by_principal_component(&self, indices: &[usize], workers: &Workers) -> Vec<usize> {
        let total: f64 = self.weights.iter().sum();
        let project = |direction: &[f64]| {
            let along = |prediction: &[f64]| -> f64 {
                indices
                    .iter()
                    .zip(direction)
                    .map(|(&index, step)| prediction[index] / self.scale * step)
                    .sum()
            };
            Vec::from_iter(self.each().map(along))
        };
        // Power iteration from an unequal start, since class shares do not vary along (1, …, 1).
        let mut direction = Vec::from_iter((1..=indices.len()).map(|nth| 1.0 / nth as f64));
        for _ in 0..POWER_ITERATIONS {
            let projections = project(&direction);
            let centre = projections
                .iter()
                .zip(&self.weights)
                .map(|(projection, weight)| projection * weight)
                .sum::<f64>()
                / total;
            let mut next = vec![0.0; indices.len()];
            for ((prediction, weight), projection) in self.each().zip(&self.weights).zip(projections) {
                let pull = weight / total * (projection - centre) / self.scale;
                next.iter_mut().zip(indices).for_each(|(step, &index)| *step += pull * prediction[index]);
            }
            let length = next.iter().map(|step| step * step).sum::<f64>().sqrt();
            if length <= TIE_TOLERANCE || workers.is_cancelled() {
                break;
            }
            direction = next.into_iter().map(|step| step / length).collect();
        }
        stable_order(project(&direction).into_iter(), 1.0)
    }
}

/// Positions in ascending order of `keys`, where keys that differ only by rounding keep their order.
pub fn stable_order(keys: impl Iterator<Item = f64>, scale: f64) -> Vec<usize> {
    let mut keyed = Vec::from_iter(keys.zip(0..));
    keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    for tied in keyed.chunk_by_mut(|a, b| b.0 - a.0 <= TIE_TOLERANCE * scale + 4.0 * f64::EPSILON * a.0.abs())
    {
        tied.sort_unstable_by_key(|&(_, position)| position);
    }
    keyed.into_iter().map(|(_, position)| position).collect()
}
