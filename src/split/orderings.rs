//! Orders of a node's levels, whose prefixes are the subsets worth trying.

use crate::impurity::{CellOf, Criterion};
use crate::numeric::NOISE;

const MAX_CLASS_ORDERINGS: usize = 8;
const POWER_ITERATIONS: usize = 16;

/// The levels by the mean of one target cell. Means vary by about `scale`, which sets the width of a tie.
pub fn by_mean<C: Criterion>(criterion: &C, levels: &[&[CellOf<C>]], cell: usize, scale: f64) -> Vec<usize> {
    let mean = |level: &&[CellOf<C>]| level[cell].into() as f64 / criterion.size(level).weight as f64;
    stable_order(levels.iter().map(mean), scale)
}

/// For several classes: by the share of each of the heaviest, then along the first principal component.
pub fn orderings<'a, C: Criterion>(
    criterion: &'a C,
    levels: &'a [&'a [CellOf<C>]],
    total: &[CellOf<C>],
) -> impl Iterator<Item = Vec<usize>> {
    let weights = criterion.target_cells(total).iter().map(|&weight| weight.into() as f64);
    let mut heaviest = stable_order(weights.map(|weight| -weight), criterion.size(total).weight as f64);
    heaviest.retain(|&class| total[class].into() > 0);
    let principal = by_principal_component(criterion, levels, &heaviest);
    let by_share = move |class| by_mean(criterion, levels, class, 1.0);
    heaviest.into_iter().take(MAX_CLASS_ORDERINGS).map(by_share).chain([principal])
}

/// Orders the levels along the direction in which their shares of `classes` vary most.
fn by_principal_component<C: Criterion>(
    criterion: &C,
    levels: &[&[CellOf<C>]],
    classes: &[usize],
) -> Vec<usize> {
    let weights = Vec::from_iter(levels.iter().map(|level| criterion.size(level).weight as f64));
    let total: f64 = weights.iter().sum();
    let project = |direction: &[f64]| {
        let along = |level: &[CellOf<C>]| -> f64 {
            classes.iter().zip(direction).map(|(&class, step)| level[class].into() as f64 * step).sum()
        };
        Vec::from_iter(levels.iter().zip(&weights).map(|(level, weight)| along(level) / weight))
    };
    // Unequal steps, because shares never vary along equal ones.
    let mut direction = Vec::from_iter((1..=classes.len()).map(|place| 1.0 / place as f64));
    for _ in 0..POWER_ITERATIONS {
        let places = project(&direction);
        let centre = places.iter().zip(&weights).map(|(place, weight)| place * weight).sum::<f64>() / total;
        let mut next = vec![0.0; classes.len()];
        for (level, place) in levels.iter().zip(places) {
            for (step, &class) in next.iter_mut().zip(classes) {
                *step += level[class].into() as f64 / total * (place - centre);
            }
        }
        let length = next.iter().map(|step| step * step).sum::<f64>().sqrt();
        if length <= NOISE {
            break;
        }
        direction = next.into_iter().map(|step| step / length).collect();
    }
    stable_order(project(&direction).into_iter(), 1.0)
}

/// Positions in ascending order of `keys`, where keys that differ only by rounding keep their order.
fn stable_order(keys: impl Iterator<Item = f64>, scale: f64) -> Vec<usize> {
    let mut keyed = Vec::from_iter(keys.zip(0..));
    keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    for tied in keyed.chunk_by_mut(|a, b| b.0 - a.0 <= NOISE * scale) {
        tied.sort_unstable_by_key(|&(_, position)| position);
    }
    keyed.into_iter().map(|(_, position)| position).collect()
}
