//! Many small trees, applied in full to a block of rows, which suits vectors better than walking does.
//!
//! Each value is first coded by its place among the model's thresholds, so that a vector holds four times
//! as many.

use std::hint::select_unpredictable;

use super::compact::{Compact, Exit, MAX_WALKS};
use crate::simd::{Kernel, widest};

/// A block's codes of one column.
pub type Codes = [i16; MAX_WALKS];

/// Below every bound, and so when negated too.
const MISSING: i16 = i16::MIN;

/// A row at the place `own` in its tree moves to `next`, or to the one after if `code × sign >= bound`.
struct Step {
    column: u32,
    sign: i16,
    bound: i16,
    own: u16,
    next: u16,
}

pub struct Coded {
    /// For each column, in ascending order, the values at which some step changes its answer.
    edges: Vec<Vec<f64>>,
    /// For each tree, its steps, each before those that it leads to, and the node at each place.
    trees: Vec<(Vec<Step>, Vec<Exit>)>,
}

impl Coded {
    /// `None` if some split is no plain threshold, or there are more than 16 bits can number.
    pub fn new(compact: &Compact<f64>, n_columns: usize) -> Option<Self> {
        let trees = Vec::from_iter(compact.threshold_trees()?);
        let mut edges = vec![Vec::new(); n_columns];
        for test in trees.iter().flat_map(|tree| &tree.0) {
            // Adding zero makes the two zeros one.
            edges[test.column].extend((!test.edge.is_nan()).then_some(test.edge + 0.0));
        }
        for edges in &mut edges {
            edges.sort_unstable_by(f64::total_cmp);
            edges.dedup();
            i16::try_from(edges.len() + 1).ok()?;
        }
        let trees = trees.into_iter().map(|(tests, exits)| {
            u16::try_from(exits.len()).ok()?;
            let steps = tests.into_iter().map(|test| {
                let edges = &edges[test.column];
                let n_below = match test.edge.is_nan() {
                    true => edges.len(),
                    false => edges.partition_point(|&edge| edge < test.edge),
                } as i16;
                let (sign, bound) = if test.passes_below { (-1, -n_below) } else { (1, n_below + 1) };
                Step { column: test.column as u32, sign, bound, own: test.own as u16, next: test.next as u16 }
            });
            Some((steps.collect(), exits.to_vec()))
        });
        let trees = trees.collect::<Option<_>>()?;
        Some(Self { edges, trees })
    }

    /// For each value, the number of the column's edges that it reaches.
    pub fn code(&self, column: usize, values: &[f64; MAX_WALKS]) -> Codes {
        // The searches go in step, so that none waits for its own last comparison.
        let (edges, mut starts) = (self.edges[column].as_slice(), [0; MAX_WALKS]);
        let mut n_choices = edges.len() + 1;
        while n_choices > 1 {
            let half = n_choices / 2;
            let edges = &edges[half - 1..];
            for (start, &value) in starts.iter_mut().zip(values) {
                *start = select_unpredictable(value >= edges[*start], *start + half, *start);
            }
            n_choices -= half;
        }
        std::array::from_fn(|row| if values[row].is_nan() { MISSING } else { starts[row] as i16 })
    }

    /// Takes a block's rows through one tree.
    pub fn run(&self, tree: usize, columns: &[Codes], exits: &mut [Exit]) {
        let (steps, nodes) = &self.trees[tree];
        let places = widest(EveryStep { steps, columns });
        exits.iter_mut().zip(places).for_each(|(exit, place)| *exit = nodes[usize::from(place)]);
    }
}

struct EveryStep<'a> {
    steps: &'a [Step],
    columns: &'a [Codes],
}

impl Kernel for EveryStep<'_> {
    type Output = [u16; MAX_WALKS];

    #[inline(always)]
    fn run(self) -> Self::Output {
        let mut places = [0; MAX_WALKS];
        for &Step { column, sign, bound, own, next } in self.steps {
            for (place, &code) in places.iter_mut().zip(&self.columns[column as usize]) {
                let moved = next + u16::from(code.wrapping_mul(sign) >= bound);
                *place = select_unpredictable(*place == own, moved, *place);
            }
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::Random;

    #[test]
    fn wide_vectors_give_the_portable_result() {
        let mut random = Random(0);
        let mut code = || if random.below(9) == 0 { MISSING } else { random.below(10) as i16 };
        let columns: [Codes; 3] = std::array::from_fn(|_| std::array::from_fn(|_| code()));
        let steps = Vec::from_iter((0..7).map(|own| {
            let sign = if own % 2 == 0 { 1 } else { -1 };
            Step { column: u32::from(own % 3), sign, bound: sign * (own as i16 + 2), own, next: 2 * own + 1 }
        }));
        let kernel = || EveryStep { steps: &steps, columns: &columns };
        assert_eq!(widest(kernel()), kernel().run());
        assert!(kernel().run().iter().all(|place| (7..15).contains(place)));
    }
}
