//! Many trees as one array of steps over quantized rows. A step is eight bytes, and looks up one bit
//! whether its split is a threshold or a subset.

use std::ops::Range;

use super::leaf_values::LeafValues;
use super::quantizer::{Coding, Quantizer};
use super::walks::{Exit, FirstRound, Places, lay_out, prefetch_all, rows_by_depth, walk_in_lockstep};
use crate::model::ensemble::Model;
use crate::model::rule::{Missing, Rule, Split};
use crate::util::simd::note_run;

/// The number of 16-bit codes.
const N_CODES: u32 = 1 << 16;
const COLUMN_BITS: u32 = 12;
/// A subset takes a bit for every level of its feature, however few it names. This keeps them to about the
/// size of the model.
const MAX_BITS_PER_NODE: usize = 1024;
/// With more places in a tree for each row, the rows would touch too little of it to repay prefetching it all.
const MAX_PREFETCHED_PER_ROW: usize = 32;

/// A walk moves on by `distance`, and by one more if bit `table + code` of `Quantized::sides` is set.
#[derive(Clone, Copy, Default)]
struct Step {
    /// The distance to the first child, above `COLUMN_BITS` for the column. A leaf is all zeros.
    link: u32,
    table: u32,
}

impl Step {
    #[inline(always)]
    fn column(self) -> usize {
        (self.link % (1 << COLUMN_BITS)) as usize
    }

    #[inline(always)]
    fn distance(self) -> u32 {
        self.link >> COLUMN_BITS
    }
}

/// What sends a row to a step's second child.
pub enum Test {
    /// Its code is above this.
    Above(u16),
    /// Its code is in the subset with this number, as `Quantized::has_level` tells.
    Member(u32),
}

pub struct Quantized {
    pub quantizer: Quantizer,
    /// The first place of each tree, and then the end of the last.
    roots: Vec<u32>,
    first_round: FirstRound,
    /// The steps in the walk of an average training row.
    pub mean_depth: usize,
    /// Parents come before their children.
    steps: Vec<Step>,
    /// Bits. `N_CODES` zeros and as many ones come first, so that a threshold is an offset into those. Each
    /// subset then has a bit for each code of its column, which is set for the branch that missing values do
    /// not take.
    sides: Vec<u32>,
    /// For each place, its node.
    exits: Vec<Exit>,
    pub leaf_values: LeafValues,
}

/// `Quantized::sides` while it grows.
struct Sides {
    words: Vec<u32>,
    len: u32,
    max_len: u32,
}

impl Sides {
    fn new(n_nodes: usize) -> Self {
        let max_len = 2 * N_CODES + n_nodes.saturating_mul(MAX_BITS_PER_NODE).min(1 << 31) as u32;
        let words = [0, u32::MAX].map(|word| vec![word; N_CODES as usize / 32]).concat();
        Self { words, len: 2 * N_CODES, max_len }
    }

    /// Returns where the subset's bits start.
    fn push(&mut self, levels: impl Iterator<Item = u32>, n_levels: u16) -> Option<u32> {
        let start = self.len;
        self.len = Some(start + u32::from(n_levels) + 1).filter(|&len| len <= self.max_len)?;
        self.words.resize(self.len.div_ceil(32) as usize, 0);
        levels.map(|level| start + level).for_each(|bit| self.words[bit as usize / 32] |= 1 << (bit % 32));
        Some(start)
    }

    /// Pads the bits, so that no code can lead past their end.
    fn finish(mut self) -> Vec<u32> {
        self.words.extend([0; N_CODES as usize / 32]);
        self.words.shrink_to_fit();
        self.words
    }
}

/// The step for `split`, and the branches of its two children.
fn compile(split: &Split, coding: Coding, distance: usize, sides: &mut Sides) -> Option<(Step, [usize; 2])> {
    let Missing::Branch(missing) = split.missing else { return None };
    let missing = missing as usize;
    let column = usize::from(coding.column);
    let (column, table, order) = match &split.rule {
        Rule::Threshold { .. } => (column + missing, (!coding.code).into(), [0, 1]),
        Rule::Subset(levels) => {
            let apart = levels.iter().filter(|level| usize::from(level.1) != missing).map(|level| level.0);
            (column, sides.push(apart, coding.code)?, [missing, 1 - missing])
        }
        Rule::Multiway(_) => return None,
    };
    let fits = column < 1 << COLUMN_BITS && distance < 1 << (32 - COLUMN_BITS);
    fits.then_some((Step { link: (distance << COLUMN_BITS | column) as u32, table }, order))
}

impl Quantized {
    /// `None` if the model cannot be quantized, or some split does not fit in a step.
    pub fn new(model: &Model) -> Option<Self> {
        let (quantizer, codings) = Quantizer::new(model)?;
        let n_nodes = model.n_nodes();
        let (mut steps, mut exits) = (vec![Step::default(); n_nodes], Vec::with_capacity(n_nodes));
        let (mut roots, mut sides) = (vec![0], Sides::new(n_nodes));
        let (mut leaf_values, mut codings) = (LeafValues::new(model), codings.into_iter());
        for tree in model.trees() {
            let root = exits.len();
            lay_out(tree, &mut exits, |split, own, next| {
                let (step, order) = compile(split, codings.next()?, next as usize - own, &mut sides)?;
                steps[own] = step;
                Some(order)
            });
            if !exits[root..].iter().all(|exit| exit.is_final()) {
                return None;
            }
            leaf_values.push(tree, exits[root..].iter().map(|exit| exit.node()));
            roots.push(exits.len() as u32);
        }
        let sides = sides.finish();
        for (step, own) in steps.iter().zip(0..) {
            let stays = step.distance() == 0 && step.table == 0;
            let is_sound = (stays || own + step.distance() as usize + 1 < steps.len())
                && step.column() < quantizer.width()
                && (step.table + N_CODES) as usize <= 32 * sides.len()
                && (step.table < N_CODES || quantizer.n_levels().next().is_some());
            assert!(is_sound, "`walk` relies on this");
        }
        let arriving = rows_by_depth(model);
        let n_steps: f64 = arriving.iter().zip(0u32..).map(|(rows, depth)| rows * f64::from(depth)).sum();
        let mean_depth = (n_steps / arriving.iter().sum::<f64>()).round() as usize;
        Some(Self {
            quantizer,
            roots,
            first_round: FirstRound::new(&arriving),
            mean_depth,
            steps,
            sides,
            exits,
            leaf_values,
        })
    }

    /// The places of each tree.
    pub fn trees(&self) -> impl Iterator<Item = Range<u32>> {
        self.roots.windows(2).map(|ends| ends[0]..ends[1])
    }

    pub fn places(&self, tree: usize) -> Range<u32> {
        self.roots[tree]..self.roots[tree + 1]
    }

    /// A split that routes every row as the one at `place` did. `None` for a leaf.
    pub fn restored_split(&self, place: u32) -> Option<Split> {
        let (column, test, first_child) = self.split(place)?;
        let (feature, rule, missing) = match test {
            Test::Above(rank) => {
                let (feature, at, missing) = self.quantizer.threshold(column, rank);
                (feature, Rule::Threshold { at, margin: 0.0 }, missing)
            }
            Test::Member(subset) => {
                let (feature, n_levels) = self.quantizer.categorical(column);
                // Missing values take the first place. In preorder, branch 0 follows its parent.
                let is_second = self.node(first_child) == self.node(place) + 1;
                let levels = (0..n_levels).filter(|&level| self.has_level(subset, level));
                (feature, Rule::Subset(levels.map(|level| (level.into(), is_second)).collect()), !is_second)
            }
        };
        Some(Split {
            feature: feature as u32,
            rule,
            missing: Missing::Branch(missing.into()),
            had_missing: true,
        })
    }

    /// The column that a place reads, its test, and the place of its first child. `None` for a leaf.
    pub fn split(&self, place: u32) -> Option<(usize, Test, u32)> {
        let step = self.steps[place as usize];
        let test = u16::try_from(step.table).map_or(Test::Member(step.table), |table| Test::Above(!table));
        (step.distance() > 0).then(|| (step.column(), test, place + step.distance()))
    }

    pub fn has_level(&self, subset: u32, level: u16) -> bool {
        let bit = subset + u32::from(level);
        self.sides[bit as usize / 32] >> (bit % 32) & 1 == 1
    }

    #[inline]
    pub fn node(&self, place: u32) -> usize {
        self.exits[place as usize].node()
    }

    /// Reads a tree ahead, if `n_rows` rows would touch most of it. That is faster than a miss at a time.
    pub fn prefetch(&self, tree: usize, n_rows: usize) {
        let places = self.roots[tree] as usize..self.roots[tree + 1] as usize;
        if places.len() <= MAX_PREFETCHED_PER_ROW * n_rows {
            prefetch_all(&self.steps[places.clone()]);
            self.leaf_values.prefetch(places);
        }
    }

    /// Walks `n_rows` rows of row-major `codes` through `trees`. Writes their leaves' `places`.
    #[inline]
    pub fn walk(&self, trees: Range<usize>, codes: &[u16], n_rows: usize, places: &mut Places) {
        note_run("Quantized");
        let (steps, sides, width) = (self.steps.as_slice(), self.sides.as_slice(), self.quantizer.width());
        let roots = &self.roots[..self.roots.len() - 1][trees];
        assert!(n_rows * width <= codes.len());
        let read = move |place: u32, row: *const u16| {
            // SAFETY: `new` checked that a step leads only to steps, and reads a column below `width`. The
            // assertion above keeps each row within `codes`. Bounds checks here would add a fifth to the time
            // of a batch.
            let (step, code) = unsafe {
                let step = *steps.get_unchecked(place as usize);
                (step, *row.add(step.column()))
            };
            (place + step.distance(), step.table + u32::from(code))
        };
        let with_subsets = move |place, row| {
            let (first_child, bit) = read(place, row);
            // SAFETY: `new` checked that `N_CODES` bits follow the start of every step's table.
            let word = unsafe { sides.get_unchecked(bit as usize / 32) };
            first_child + (word >> (bit % 32) & 1)
        };
        // Among the thresholds' bits, the position tells the value.
        let plain = move |place, row| {
            let (first_child, bit) = read(place, row);
            first_child + bit / N_CODES
        };
        let row_of = move |row| codes.as_ptr().wrapping_add(row * width);
        let is_inner = |place: u32| steps[place as usize].link != 0;
        let (walks, first) = ((roots, n_rows), self.first_round);
        match self.quantizer.n_levels().next() {
            None => walk_in_lockstep(walks, places, first, row_of, |_| (), plain, is_inner),
            Some(_) => walk_in_lockstep(walks, places, first, row_of, |_| (), with_subsets, is_inner),
        }
    }
}
