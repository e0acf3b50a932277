//! Orders of a node's levels, whose prefixes are the subsets worth trying.

use smallvec::smallvec;

use super::PerLevel;
use crate::impurity::{Criterion, Predictions};
use crate::split::values::Level;
use crate::util::numeric::TIE_TOLERANCE;
use crate::util::parallel::Workers;

const MAX_LEADING: usize = 8;
const POWER_ITERATIONS: usize = 16;
/// Up to this many keys, counting the smaller ones for each beats a sort, whose branches mispredict.
const MAX_COUNTED_KEYS: usize = 32;

/// Positions in a list.
pub type Order = PerLevel<u32>;

/// What each level would predict, as `Criterion::append_prediction` gives it.
#[derive(Default)]
pub struct LevelPredictions {
    values: Predictions,
    weights: PerLevel<f64>,
    /// About how much the values vary, which sets the tie tolerance.
    scale: f64,
}

impl LevelPredictions {
    /// Fills an empty one in place, since it is too large to move. `None` if the job is cancelled.
    #[inline]
    pub fn fill<C: Criterion>(
        &mut self,
        criterion: &C,
        levels: &[Level<C>],
        scale: f64,
        workers: &Workers,
    ) -> Option<()> {
        self.scale = scale;
        let mut scratch = criterion.scratch();
        for level in levels {
            if !C::IS_NARROW && workers.is_cancelled() {
                return None;
            }
            let cells = level.cells(&mut scratch);
            criterion.append_prediction(cells, &mut self.values);
            self.weights.push(criterion.size(cells).weight as f64);
        }
        Some(())
    }

    /// One component of each level's prediction.
    fn component(&self, index: u32) -> impl Iterator<Item = f64> {
        self.values[index as usize..].iter().step_by(self.values.len() / self.weights.len()).copied()
    }

    /// The levels sorted by one component of their predictions.
    pub fn order_by(&self, index: u32) -> Order {
        stable_order(self.component(index), self.scale)
    }

    /// The levels sorted by each of the first few `leading` components, then by their principal component.
    pub fn orderings(&self, leading: &[u32], workers: &Workers) -> impl Iterator<Item = Order> {
        let by_each = leading.iter().take(MAX_LEADING).map(|&index| self.order_by(index));
        by_each.chain(std::iter::once_with(|| self.order_by_principal_component(leading, workers)))
    }

    fn order_by_principal_component(&self, indices: &[u32], workers: &Workers) -> Order {
        let (weights, total) = (self.weights.as_slice(), self.weights.iter().sum::<f64>());
        let mut scaled = Predictions::new();
        indices.iter().for_each(|&index| scaled.extend(self.component(index).map(|it| it / self.scale)));
        let components = scaled.chunks_exact(weights.len());
        let project = |direction: &[f64], projections: &mut [f64]| {
            projections.fill(0.0);
            for (component, step) in components.clone().zip(direction) {
                projections.iter_mut().zip(component).for_each(|(sum, value)| *sum += value * step);
            }
        };
        // Power iteration from an unequal start, since class shares do not vary along (1, …, 1).
        let mut direction = PerLevel::from_iter((1..=indices.len()).map(|nth| 1.0 / nth as f64));
        let shares = PerLevel::from_iter(weights.iter().map(|weight| weight / total));
        let (mut next, mut projections) = (direction.clone(), shares.clone());
        for _ in 0..POWER_ITERATIONS {
            project(&direction, &mut projections);
            let centre = dot(&projections, weights) / total;
            projections.iter_mut().zip(&shares).for_each(|(pull, share)| *pull = share * (*pull - centre));
            next.iter_mut().zip(components.clone()).for_each(|(step, it)| *step = dot(&projections, it));
            let length = dot(&next, &next).sqrt();
            if length <= TIE_TOLERANCE || workers.is_cancelled() {
                break;
            }
            direction.iter_mut().zip(&next).for_each(|(step, next)| *step = next / length);
        }
        project(&direction, &mut projections);
        stable_order(projections.iter().copied(), 1.0)
    }
}

#[inline]
fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(first, second)| first * second).sum()
}

/// Positions in ascending order of `keys`, where keys that differ only by rounding keep their order.
pub fn stable_order(keys: impl Iterator<Item = f64>, scale: f64) -> Order {
    let mut own = PerLevel::new();
    own.extend(keys);
    let mut order: Order = smallvec![0; own.len()];
    let (keys, places) = (own.as_slice(), order.as_mut_slice());
    if keys.len() <= MAX_COUNTED_KEYS && !keys.iter().any(|key| key.is_nan()) {
        for (position, &key) in keys.iter().enumerate() {
            let (before, after) = keys.split_at(position);
            let n_before = before.iter().filter(|&&other| other <= key).count();
            places[n_before + after.iter().filter(|&&other| other < key).count()] = position as u32;
        }
    } else {
        let mut keyed = PerLevel::from_iter(keys.iter().copied().zip(0..));
        keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        places.iter_mut().zip(&keyed).for_each(|(place, keyed)| *place = keyed.1);
    }
    let are_tied = |&first: &u32, &second: &u32| {
        let (first, second) = (keys[first as usize], keys[second as usize]);
        second - first <= TIE_TOLERANCE * scale + 4.0 * f64::EPSILON * first.abs()
    };
    if places.windows(2).fold(false, |any, pair| any | are_tied(&pair[0], &pair[1]) & (pair[0] > pair[1])) {
        places.chunk_by_mut(are_tied).for_each(<[u32]>::sort_unstable);
    }
    order
}
