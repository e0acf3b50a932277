//! Small trees, by applying every step to every row of a block. Unlike a walk, this vectorizes.
//!
//! A row holds the leaf that it would reach if it took only first children from now on. So each step, parents
//! first, moves the rows that hold its first child's leaf and pass its test to its second child's leaf.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::quantized::{Quantized, Test};
use crate::data::table::Table;
use crate::util::simd::{Vectorized, note_run, widest};

/// The leaves of this many rows stay in registers.
pub const BLOCK_ROWS: usize = 64;
/// Each step waits for the one before it in its tree, so this many trees take turns.
const INTERLEAVED: usize = 2;
/// The trees that are applied to a block before their leaves are added.
pub const TREES_PER_RUN: usize = 16 * INTERLEAVED;
/// Writing out a tree's leaves takes about as long as this many steps.
const STEPS_PER_TREE: usize = 4;
/// Levels are one-hot encoded, in the bits of a column other than its sign.
const LEVELS_PER_COLUMN: u16 = 15;

/// One column of a block. It is signed because AVX2 has no unsigned comparison.
type Codes = [i16; BLOCK_ROWS];

/// The rows at leaf `from` move to leaf `to` if `code & mask > bound`. A subset takes one of these for each
/// one-hot column in which it has levels. The default moves no row.
#[derive(Clone, Copy, Default)]
struct Step {
    column: u32,
    mask: i16,
    bound: i16,
    from: u16,
    to: u16,
}

/// Trees whose steps are interleaved.
#[derive(Default)]
struct Group {
    /// A tree's leaves are counted from this place.
    roots: [u32; INTERLEAVED],
    first_leaves: [u16; INTERLEAVED],
    steps: Vec<[Step; INTERLEAVED]>,
}

pub struct EveryStep {
    groups: Vec<Group>,
    n_steps: usize,
    /// Where each categorical column's one-hot columns start, and then the width of a block. They follow the
    /// quantizer's columns.
    one_hot_starts: Vec<usize>,
}

impl EveryStep {
    /// `None` if `n_steps` would be more than `max_steps`, or a tree overflows 16 bits.
    pub fn new(quantized: &Quantized, max_steps: usize) -> Option<Self> {
        let n_levels = Vec::from_iter(quantized.quantizer.n_levels());
        let mut one_hot_starts = vec![quantized.quantizer.width()];
        for (column, n_levels) in n_levels.iter().enumerate() {
            one_hot_starts.push(one_hot_starts[column] + usize::from(n_levels / LEVELS_PER_COLUMN + 1));
        }
        let mut steps_left = max_steps.checked_sub(one_hot_starts[n_levels.len()] - one_hot_starts[0])?;
        let mut groups = Vec::new();
        for (tree, places) in quantized.trees().enumerate() {
            let (root, mut steps) = (places.start, Vec::new());
            let mut first_leaves = Vec::from_iter(0..u16::try_from(places.len()).ok()?);
            let splits = places.filter_map(|place| Some((place - root, quantized.split(place)?)));
            let splits = Vec::from_iter(splits);
            for &(own, (.., child)) in splits.iter().rev() {
                first_leaves[own as usize] = first_leaves[(child - root) as usize];
            }
            for (_, (column, test, child)) in splits {
                let [from, to] = [child, child + 1].map(|child| first_leaves[(child - root) as usize]);
                let step = |column: usize, mask, bound| Step { column: column as u32, mask, bound, from, to };
                match test {
                    Test::Above(bound) => steps.push(step(column, -1, signed(bound))),
                    Test::Member(subset) => {
                        let mut masks = vec![0; one_hot_starts[column + 1] - one_hot_starts[column]];
                        let levels =
                            (0..n_levels[column]).filter(|&level| quantized.has_level(subset, level));
                        levels.map(one_hot).for_each(|(at, bit)| masks[at] |= bit);
                        let masks = (one_hot_starts[column]..).zip(masks).filter(|&(_, mask)| mask != 0);
                        steps.extend(masks.map(|(column, mask)| step(column, mask, 0)));
                    }
                }
                if steps.len() > steps_left {
                    return None;
                }
            }
            steps_left = steps_left.checked_sub(steps.len() + STEPS_PER_TREE)?;
            groups.resize_with(tree / INTERLEAVED + 1, Group::default);
            let (group, turn) = (&mut groups[tree / INTERLEAVED], tree % INTERLEAVED);
            (group.roots[turn], group.first_leaves[turn]) = (root, first_leaves[0]);
            group.steps.resize(group.steps.len().max(steps.len()), Default::default());
            group.steps.iter_mut().zip(steps).for_each(|(turns, step)| turns[turn] = step);
        }
        Some(Self { groups, n_steps: max_steps - steps_left, one_hot_starts })
    }

    /// The work for one block, in steps. A one-hot column counts as one.
    pub fn n_steps(&self) -> usize {
        self.n_steps
    }

    /// Room for `fill` to write in.
    pub fn new_block(&self) -> Vec<Codes> {
        vec![[0; BLOCK_ROWS]; self.one_hot_starts[self.one_hot_starts.len() - 1]]
    }

    /// Quantizes at most `BLOCK_ROWS` rows.
    pub fn fill(&self, quantized: &Quantized, table: &Table, rows: Range<usize>, block: &mut [Codes]) {
        block[self.one_hot_starts[0]..].fill([0; BLOCK_ROWS]);
        quantized.quantizer.quantize(table, rows, |column, first, codes| {
            if column + 1 < self.one_hot_starts.len() {
                let columns = &mut block[self.one_hot_starts[column]..];
                for (row, (at, bit)) in (first..).zip(codes.iter().copied().map(one_hot)) {
                    columns[at][row] = bit;
                }
            } else {
                let column = &mut block[column][first..][..codes.len()];
                column.iter_mut().zip(codes).for_each(|(to, &code)| *to = signed(code));
            }
        });
    }

    /// Writes the places of the first `n_rows` rows' leaves, tree by tree. `trees` starts at a multiple of
    /// `TREES_PER_RUN`, and `places` has room for that many whole blocks.
    pub fn run(&self, trees: Range<usize>, block: &[Codes], n_rows: usize, places: &mut [u32]) {
        note_run("EveryStep");
        let groups = &self.groups[trees.start / INTERLEAVED..trees.end.div_ceil(INTERLEAVED)];
        widest(Kernel { groups, block, n_rows, places })
    }
}

/// Keeps the order of codes.
#[inline(always)]
fn signed(code: u16) -> i16 {
    code as i16 ^ i16::MIN
}

/// Which of its feature's one-hot columns a level is in, and its bit there.
#[inline(always)]
fn one_hot(level: u16) -> (usize, i16) {
    ((level / LEVELS_PER_COLUMN).into(), 1 << (level % LEVELS_PER_COLUMN))
}

struct Kernel<'a> {
    groups: &'a [Group],
    block: &'a [Codes],
    n_rows: usize,
    places: &'a mut [u32],
}

impl Vectorized for Kernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self) {
        for (group, tree) in self.groups.iter().zip((0..).step_by(INTERLEAVED)) {
            let [mut first, mut second] = group.first_leaves.map(|leaf| [leaf; BLOCK_ROWS]);
            for steps in &group.steps {
                steps[0].apply(self.block, &mut first);
                steps[1].apply(self.block, &mut second);
            }
            for (turn, leaves) in [first, second].into_iter().enumerate() {
                let (places, root) =
                    (&mut self.places[(tree + turn) * self.n_rows..][..BLOCK_ROWS], group.roots[turn]);
                for row in 0..BLOCK_ROWS {
                    places[row] = root + u32::from(leaves[row]);
                }
            }
        }
    }
}

impl Step {
    #[inline(always)]
    fn apply(self, block: &[Codes], leaves: &mut [u16; BLOCK_ROWS]) {
        // Copied, since the compiler spills `leaves` if it cannot tell that the two do not overlap.
        let codes = block[self.column as usize];
        for row in 0..BLOCK_ROWS {
            let moves = (codes[row] & self.mask > self.bound) & (leaves[row] == self.from);
            leaves[row] = select_unpredictable(moves, self.to, leaves[row]);
        }
    }
}
