//! Trees as one flat array of steps, one for each node, which many rows walk branchlessly in lockstep.

use std::ops::{Mul, Range};

use super::walks::{Exit, FirstRound, MAX_WALKS, lay_out, rows_by_depth, walk_in_lockstep};
use crate::model::ensemble::Model;
use crate::model::rule::{Missing, Rule, Split};
use crate::util::simd::{note_run, prefetch};

pub trait Float: Copy + PartialOrd + Mul<Output = Self> + Into<f64> {
    /// The least value of this type that is not below `bound`. NaN stays NaN.
    fn at_least(bound: f64) -> Self;
}

impl Float for f64 {
    fn at_least(bound: f64) -> Self {
        bound
    }
}

impl Float for f32 {
    fn at_least(bound: f64) -> Self {
        let nearest = bound as f32;
        if f64::from(nearest) < bound { nearest.next_up() } else { nearest }
    }
}

/// A walk moves to `next`, or to the step after that if `value × sign >= bound`. NaN fails that test, so
/// the sign chooses the side of missing values. An exit has a NaN bound and is its own `next`.
#[derive(Clone, Copy)]
struct Step<F> {
    bound: F,
    sign: F,
    column: u32,
    next: u32,
}

impl<F: Float> Step<F> {
    fn exit(own: u32) -> Self {
        Self { bound: F::at_least(f64::NAN), sign: F::at_least(1.0), column: 0, next: own }
    }
}

/// The place in `Flat::sides` of a subset's table from level code to branch. It runs from code -1 to
/// `last_code`, and both ends hold the branch for missing values.
#[derive(Clone, Copy)]
struct Lookup {
    start: u32,
    last_code: f32,
}

/// No table is added past this length, so that every start fits in 32 bits.
const MAX_SIDES: usize = 1 << 30;

/// For a step that is not a subset: it always reads `sides[0]`, which is 0.
const NO_LOOKUP: Lookup = Lookup { start: 0, last_code: -1.0 };

/// The length of a split's table, or 0 if it gets none. It takes a byte for every code up to the last level,
/// so a few high codes get none. One-sided subsets have a looser limit: boosting omits the other side.
fn n_sides(split: &Split) -> usize {
    let Rule::Subset(levels) = &split.rule else { return 0 };
    let last_level = levels.last().map_or(0, |level| level.0 as usize);
    let is_one_sided = || levels.iter().all(|level| level.1 == levels[0].1);
    let is_earned =
        last_level < (256 + 16 * levels.len()).min(1 << 20) || last_level < 1 << 14 && is_one_sided();
    if is_earned { last_level + 3 } else { 0 }
}

pub struct Flat<F> {
    /// The first step of each tree.
    roots: Vec<u32>,
    first_round: FirstRound,
    /// One more than the largest column that a step reads.
    width: usize,
    steps: Vec<Step<F>>,
    /// For each step, its node.
    exits: Vec<Exit>,
    /// For each step, unless there are no subsets.
    lookups: Vec<Lookup>,
    sides: Vec<u8>,
    /// Columns in which some step cannot route a missing value. A row with one takes the plain walk.
    columns_without_missing_branch: Vec<usize>,
}

impl<F: Float> Flat<F> {
    /// `column_of` gives a feature's position in the rows that will be run.
    pub fn new(model: &Model, column_of: impl Fn(usize) -> usize) -> Self {
        let n_nodes = model.n_nodes();
        let (steps, mut exits) = (Vec::with_capacity(n_nodes), Vec::with_capacity(n_nodes));
        let mut flat = Self {
            roots: Vec::new(),
            first_round: FirstRound::new(&rows_by_depth(model)),
            width: 1,
            steps,
            exits: Vec::new(),
            lookups: Vec::new(),
            sides: vec![0],
            columns_without_missing_branch: Vec::new(),
        };
        for tree in model.trees() {
            let places = exits.len() as u32..(exits.len() + tree.nodes().len()) as u32;
            flat.roots.push(places.start);
            flat.steps.extend(places.map(Step::exit));
            lay_out(tree, &mut exits, |split, own, next| {
                flat.set(own, split, column_of(split.feature as usize), next)
            });
            flat.steps.truncate(exits.len());
        }
        flat.exits = exits;
        if !flat.lookups.is_empty() {
            flat.lookups.resize(flat.steps.len(), NO_LOOKUP);
        }
        flat.columns_without_missing_branch.sort_unstable();
        flat.columns_without_missing_branch.dedup();
        assert!(flat.sides.iter().fold(0, |any, side| any | side) <= 1, "`walk` relies on this");
        for (step, own) in flat.steps.iter().zip(0..) {
            let is_exit = step.next == own
                && step.bound.into().is_nan()
                && flat.lookups.get(own as usize).is_none_or(|it| it.start == 0);
            assert!(is_exit || step.next as usize + 1 < flat.steps.len(), "`walk` relies on this");
            flat.width = flat.width.max(step.column as usize + 1);
        }
        flat
    }

    /// Compiles `split` into step `own`, if it can. Returns the branches at `next` and `next + 1`.
    fn set(&mut self, own: usize, split: &Split, column: usize, next: u32) -> Option<[usize; 2]> {
        if split.n_branches() != 2 {
            return None;
        }
        let mut step = Step { column: column as u32, ..Step::exit(next) };
        let mut order = [0, 1];
        match (&split.rule, &split.missing) {
            (&Rule::Threshold { at, .. }, Missing::Branch(0)) if at < f64::INFINITY => {
                step.bound = F::at_least(at.next_up())
            }
            (Rule::Threshold { .. }, Missing::Branch(0)) => {}
            (&Rule::Threshold { at, .. }, missing) => {
                (step.bound, step.sign, order) = (F::at_least(-at), F::at_least(-1.0), [1, 0]);
                self.columns_without_missing_branch
                    .extend((!matches!(missing, Missing::Branch(_))).then_some(column));
            }
            (Rule::Subset(levels), &Missing::Branch(missing))
                if n_sides(split) > 0 && self.sides.len() < MAX_SIDES =>
            {
                let (start, last_code) = (self.sides.len(), n_sides(split) - 2);
                self.sides.resize(start + n_sides(split), missing as u8);
                levels.iter().for_each(|&(level, side)| self.sides[start + 1 + level as usize] = side.into());
                self.lookups.resize(self.steps.len(), NO_LOOKUP);
                self.lookups[own] = Lookup { start: start as u32, last_code: last_code as f32 };
            }
            _ => return None,
        }
        self.steps[own] = step;
        Some(order)
    }

    /// Walks rows that start `stride` apart in `values` through `trees`, and writes their exits tree by tree.
    pub fn run(&self, trees: Range<usize>, values: &[F], stride: usize, exits: &mut [Exit]) {
        note_run("Flat");
        let n_rows = exits.len() / trees.len();
        self.walk(&self.roots[trees], values, stride, n_rows, exits);
        for &column in &self.columns_without_missing_branch {
            for row in (0..n_rows).filter(|row| values[row * stride + column].into().is_nan()) {
                exits[row..].iter_mut().step_by(n_rows).for_each(|exit| *exit = Exit::ROOT);
            }
        }
    }

    /// Walks one row through the first tree. With no other walk to overlap, branching beats branchless code.
    #[inline]
    pub fn run_alone(&self, row: &[F]) -> Exit {
        let mut place = 0;
        loop {
            let step = &self.steps[place];
            let value = row[step.column as usize];
            if value * step.sign >= step.bound {
                place = step.next as usize + std::hint::black_box(1);
            } else if step.next as usize == place {
                return self.exits[place];
            } else if value.into().is_nan() && !self.columns_without_missing_branch.is_empty() {
                return self.exits[place].unfinished();
            } else {
                place = (step.next
                    + self.lookups.get(place).map_or(0, |&lookup| self.side(lookup, value.into())))
                    as usize;
            }
        }
    }

    #[inline]
    fn walk(&self, roots: &[u32], values: &[F], stride: usize, n_rows: usize, exits: &mut [Exit]) {
        let Some(last_row) = n_rows.checked_sub(1) else { return };
        assert!(last_row * stride + self.width <= values.len());
        let (steps, row_of) = (self.steps.as_slice(), move |row| values.as_ptr().wrapping_add(row * stride));
        // Threshold steps are bound by memory latency. Prefetching the next block's rows saves 7%.
        let fetch = move |row: *const F| prefetch(row.wrapping_add(MAX_WALKS * stride));
        let compared = move |place: u32, row: *const F| {
            // SAFETY: `new` checked that a step leads only to steps, and reads a column below `self.width`. A
            // subset's bound is NaN and its sides are 0 or 1, so its two tests add at most 1. The assertion
            // above keeps the last row within `values`.
            let (step, value) = unsafe {
                let step = steps.get_unchecked(place as usize);
                (step, *row.add(step.column as usize))
            };
            (step.next + u32::from(value * step.sign >= step.bound), value)
        };
        let plain = move |place, row| compared(place, row).0;
        let with_subsets = move |place, row| {
            let (next, value) = compared(place, row);
            next + self.side(self.lookups[place as usize], value.into())
        };
        let is_inner = |place: u32| steps[place as usize].next != place;
        let (walks, first, places) = ((roots, n_rows), self.first_round, &mut [0; MAX_WALKS]);
        match self.lookups.is_empty() {
            true => walk_in_lockstep(walks, places, first, row_of, fetch, plain, is_inner),
            false => walk_in_lockstep(walks, places, first, row_of, |_| (), with_subsets, is_inner),
        }
        exits.iter_mut().zip(places).for_each(|(exit, place)| *exit = self.exits[*place as usize]);
    }

    #[inline]
    fn side(&self, lookup: Lookup, value: f64) -> u32 {
        // Adding this leaves `code + 1` in the low mantissa bits, which is faster than a cast.
        const TO_INDEX: f64 = ((1u64 << 52) + 1) as f64;
        let known = if value > -1.0 { value } else { -1.0 };
        let code = if known < lookup.last_code.into() { known } else { lookup.last_code.into() };
        self.sides[(lookup.start + (code + TO_INDEX).to_bits() as u32) as usize].into()
    }
}
