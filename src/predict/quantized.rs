//! Prediction for many trees on quantized values: each value becomes its rank among its feature's thresholds.
//!
//! A step is then eight bytes and one integer comparison, and a SIMD register holds four times as many values
//! as with `f64`. Only small trees may have categorical subsets.

use std::hint::select_unpredictable;

use rustc_hash::FxHashMap;

use super::level_bits::{LevelBits, LevelSet, members};
use super::walks::{Exit, FirstRound, MAX_WALKS, lay_out, walk_in_lockstep};
use crate::model::ensemble::Model;
use crate::model::rule::{Missing, Rule};
use crate::model::tree::Tree;
use crate::util::numeric::fold_bits;
use crate::util::simd::{Vectorized, widest};

/// One feature's quantized values for a block of rows. Each feature has two such columns for thresholds: a
/// missing value is 0 in the first, so it goes left, and `u16::MAX` in the second, so it goes right.
pub type Codes = [u16; MAX_WALKS];

/// Up to this many nodes, applying every step with SIMD is faster than walking the tree.
const MAX_SMALL_NODES: usize = 160;

/// A row moves to `next`, or to `next + 1` if its code is above `bound`. A leaf is its own `next`. Leaves and
/// subsets have the bound `u16::MAX`, and a subset's `column` is its index in `sets`.
#[derive(Clone, Copy)]
struct Step {
    next: u32,
    column: u16,
    bound: u16,
}

struct QuantizedTree {
    /// Parents come before their children.
    steps: Vec<Step>,
    /// For each subset, the levels of the branch that missing values do not take.
    sets: Vec<LevelSet>,
    exits: Vec<Exit>,
    first_round: FirstRound,
}

pub struct Quantized {
    /// For each used feature, its thresholds in ascending order.
    thresholds: Vec<Vec<f64>>,
    level_bits: LevelBits,
    trees: Vec<QuantizedTree>,
}

/// Maps a feature's thresholds, keyed by `fold_bits`, to ids in order of first appearance.
type Seen = FxHashMap<u64, u16>;

impl QuantizedTree {
    /// Each `bound` is left as its threshold's id in `seen`, which `Quantized::new` replaces by its rank.
    fn new(tree: &Tree, slots: &[u16], seen: &mut [Seen], level_bits: &LevelBits) -> Option<Self> {
        let leaves = (0..tree.nodes().len() as u32).map(|next| Step { next, column: 0, bound: u16::MAX });
        let (mut steps, mut exits) = (Vec::from_iter(leaves), Vec::with_capacity(tree.nodes().len()));
        let mut sets = Vec::new();
        lay_out(tree, &mut exits, |split, own, next| {
            let slot = slots[split.feature as usize];
            match (&split.rule, &split.missing) {
                (Rule::Threshold { at, .. }, &Missing::Branch(missing @ 0..=1)) => {
                    let seen = &mut seen[usize::from(slot)];
                    let n_seen = seen.len() as u16;
                    let bound = *seen.entry(fold_bits(at.to_bits())).or_insert(n_seen);
                    steps[own] = Step { next, column: 2 * slot + missing as u16, bound };
                    (bound < u16::MAX).then_some([0, 1])
                }
                (Rule::Subset(levels), &Missing::Branch(missing @ 0..=1)) if is_small(tree) => {
                    steps[own] = Step { next, column: sets.len() as u16, bound: u16::MAX };
                    let apart = levels.iter().filter(|level| u32::from(level.1) != missing);
                    sets.push(level_bits.set(slot.into(), apart.map(|level| level.0)));
                    Some([missing as usize, 1 - missing as usize])
                }
                _ => None,
            }
        });
        exits.iter().all(|exit| exit.is_final()).then(|| Self {
            steps,
            sets,
            exits,
            first_round: FirstRound::of(tree),
        })
    }
}

pub fn is_small(tree: &Tree) -> bool {
    tree.nodes().len() <= MAX_SMALL_NODES
}

impl Quantized {
    /// `None` if some split cannot be a step, or the columns or a feature's thresholds overflow 16 bits.
    pub fn new(model: &Model, used_features: &[usize]) -> Option<Self> {
        u16::try_from(2 * used_features.len()).ok()?;
        let (mut slots, mut seen) = (vec![0; model.n_features()], vec![Seen::default(); used_features.len()]);
        used_features.iter().zip(0..).for_each(|(&feature, slot)| slots[feature] = slot);
        let small_splits = model.trees().iter().filter(|tree| is_small(tree)).flat_map(|tree| tree.splits());
        let by_slot = small_splits.map(|split| (slots[split.feature as usize].into(), split));
        let level_bits = LevelBits::new(by_slot, seen.len(), 2 * seen.len())?;
        let trees = model.trees().iter().map(|tree| QuantizedTree::new(tree, &slots, &mut seen, &level_bits));
        let mut trees = trees.collect::<Option<Vec<_>>>()?;
        let in_order = |seen: Seen| {
            let mut numbered =
                Vec::from_iter(seen.into_iter().map(|(at, number)| (f64::from_bits(fold_bits(at)), number)));
            numbered.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let mut ranks = vec![0; numbered.len()];
            numbered
                .iter()
                .zip(0..)
                .for_each(|(&(_, number), rank)| ranks[usize::from(number)] = rank as u16);
            (Vec::from_iter(numbered.into_iter().map(|(at, _)| at)), ranks)
        };
        let (thresholds, ranks): (Vec<_>, Vec<_>) = seen.into_iter().map(in_order).unzip();
        for QuantizedTree { steps, .. } in &mut trees {
            let n_steps = steps.len();
            // `run` relies on the checks here to walk a large tree. A leaf leads to itself, and reads the
            // first column.
            for step in steps.iter_mut().filter(|step| step.bound != u16::MAX) {
                assert!(step.next as usize + 1 < n_steps);
                step.bound = ranks[usize::from(step.column / 2)][usize::from(step.bound)];
            }
        }
        Some(Self { thresholds, level_bits, trees })
    }

    /// The columns in a block.
    pub fn width(&self) -> usize {
        self.level_bits.end()
    }

    /// Writes the columns of the used feature at `slot`.
    pub fn code(&self, slot: usize, values: &[f64; MAX_WALKS], block: &mut [Codes]) {
        block[2 * slot..][..2].copy_from_slice(&self.ranks(slot, values));
        self.level_bits.code(slot, values, block);
    }

    /// For each value, the number of thresholds below it.
    fn ranks(&self, slot: usize, values: &[f64; MAX_WALKS]) -> [Codes; 2] {
        // Branchless binary searches, interleaved so that their latencies overlap.
        let (thresholds, mut starts) = (self.thresholds[slot].as_slice(), [0; MAX_WALKS]);
        let mut n_choices = thresholds.len() + 1;
        while n_choices > 1 {
            let half = n_choices / 2;
            let thresholds = &thresholds[half - 1..];
            for (start, &value) in starts.iter_mut().zip(values) {
                *start = select_unpredictable(value > thresholds[*start], *start + half, *start);
            }
            n_choices -= half;
        }
        [0, u16::MAX].map(|missing| {
            std::array::from_fn(|row| if values[row].is_nan() { missing } else { starts[row] as u16 })
        })
    }

    /// Takes a block's rows through one tree.
    pub fn run(&self, tree: usize, columns: &[Codes], exits: &mut [Exit]) {
        let QuantizedTree { steps, sets, exits: nodes, first_round } = &self.trees[tree];
        if steps.len() <= MAX_SMALL_NODES {
            let places = widest(EveryStep { steps, sets, columns });
            return exits.iter_mut().zip(places).for_each(|(exit, place)| *exit = nodes[usize::from(place)]);
        }
        assert!(columns.len() >= 2 * self.thresholds.len());
        let (steps, codes) = (steps.as_slice(), columns.as_flattened());
        let next = move |place: u32, row: *const u16| {
            // SAFETY: `new` checked that a step leads only to steps, and reads a used feature's column. The
            // assertion above covers those columns, and `row` points into the first. Bounds checks here would
            // add a fifth to the time of a batch.
            unsafe {
                let step = steps.get_unchecked(place as usize);
                step.next + u32::from(*row.add(usize::from(step.column) * MAX_WALKS) > step.bound)
            }
        };
        let (row_of, is_inner) =
            (move |walk| codes.as_ptr().wrapping_add(walk), |place| steps[place as usize].next != place);
        let places =
            walk_in_lockstep([0; MAX_WALKS], exits.len(), *first_round, row_of, |_| (), next, is_inner);
        exits.iter_mut().zip(places).for_each(|(exit, place)| *exit = nodes[place as usize]);
    }
}

/// Applies every step of a small tree to every row. Unlike a walk, this vectorizes.
struct EveryStep<'a> {
    steps: &'a [Step],
    sets: &'a [LevelSet],
    columns: &'a [Codes],
}

impl Vectorized for EveryStep<'_> {
    type Output = [u16; MAX_WALKS];

    #[inline(always)]
    fn run(self) -> Self::Output {
        let mut places = [0; MAX_WALKS];
        for (step, own) in self.steps.iter().zip(0u16..).filter(|&(step, own)| step.next != u32::from(own)) {
            let (codes, bound) = match step.bound {
                u16::MAX => (&members(&self.sets[usize::from(step.column)], self.columns), 0),
                bound => (&self.columns[usize::from(step.column)], bound),
            };
            for (place, &code) in places.iter_mut().zip(codes) {
                let moved = step.next as u16 + u16::from(code > bound);
                *place = select_unpredictable(*place == own, moved, *place);
            }
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::with_each_instruction_set;
    use crate::util::numeric::Random;

    #[test]
    fn wide_vectors_give_the_portable_result() {
        let mut random = Random(0);
        let mut code = || if random.below(9) == 0 { u16::MAX } else { random.below(10) as u16 };
        let columns: [Codes; 3] = std::array::from_fn(|_| std::array::from_fn(|_| code()));
        let steps = Vec::from_iter((0..7).map(|own| Step {
            next: 2 * u32::from(own) + 1,
            column: own % 3,
            bound: if own % 3 == 0 { u16::MAX } else { own + 2 },
        }));
        let sets = &[vec![(0, 0b100), (2, 0b1000)]];
        let kernel = || EveryStep { steps: &steps, sets, columns: &columns };
        with_each_instruction_set(|_| assert_eq!(widest(kernel()), kernel().run()));
        assert!(kernel().run().iter().all(|place| (7..15).contains(place)));
    }
}
