//! Splits compiled for speed: many walks go in step, with no branch that depends on a value.

use std::ops::Mul;

use crate::model::Model;
use crate::rule::{Missing, Rule, Split};

/// The most walks in one run.
pub const MAX_WALKS: usize = 256;
/// Walks that go side by side, to keep the processor busy while each waits for its next node.
const LANES: usize = 8;
/// Steps between two sweeps for walks that have arrived.
const STEPS_PER_ROUND: usize = 4;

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

/// Where in `Compact::sides` a subset's table lies. It starts at code -1 and ends at `last_code`, and
/// both ends stand for missing.
#[derive(Clone, Copy)]
struct Lookup {
    start: u32,
    last_code: f32,
}

/// For a step that is no subset: it always finds the first side.
const NO_LOOKUP: Lookup = Lookup { start: 0, last_code: -1.0 };

/// The node of its tree at which a walk left the compact steps.
#[derive(Clone, Copy, Default)]
pub struct Exit(u32);

impl Exit {
    const GOES_ON: u32 = 1 << 31;
    /// Leaves the whole tree to the plain walk.
    pub const ROOT: Self = Self(Self::GOES_ON);

    /// Whether the node is the row's last. Otherwise the plain walk takes over from it.
    #[inline]
    pub fn is_final(self) -> bool {
        self.0 & Self::GOES_ON == 0
    }

    #[inline]
    pub fn node(self) -> usize {
        (self.0 & !Self::GOES_ON) as usize
    }
}

pub struct Compact<F> {
    /// The first step of each tree.
    roots: Vec<u32>,
    steps: Vec<Step<F>>,
    /// For each step, its node.
    exits: Vec<Exit>,
    /// For each step, unless there are no subsets.
    lookups: Vec<Lookup>,
    sides: Vec<u8>,
    /// Columns in which some step cannot route a missing value. A row with one takes the plain walk.
    gapless_columns: Vec<usize>,
}

impl<F: Float> Compact<F> {
    /// `column_of` gives a feature's position in the rows that will be run.
    pub fn new(model: &Model, column_of: impl Fn(usize) -> usize) -> Self {
        let n_nodes = model.trees().iter().map(|tree| tree.nodes().len()).sum();
        let (steps, exits) = (Vec::with_capacity(n_nodes), Vec::with_capacity(n_nodes));
        let mut compact = Self {
            roots: Vec::new(),
            steps,
            exits,
            lookups: Vec::new(),
            sides: vec![0],
            gapless_columns: Vec::new(),
        };
        for tree in model.trees() {
            compact.roots.push(compact.steps.len() as u32);
            compact.exits.push(Exit(0));
            // Breadth first, so that the steps that most rows take lie together.
            while let Some(id) = compact.exits.get(compact.steps.len()).map(|exit| exit.node()) {
                let split = tree.nodes()[id].split.as_ref();
                compact
                    .push(split.map(|split| (split, column_of(split.feature as usize))), tree.children(id));
            }
        }
        if !compact.lookups.is_empty() {
            compact.lookups.resize(compact.steps.len(), NO_LOOKUP);
        }
        compact.gapless_columns.sort_unstable();
        compact.gapless_columns.dedup();
        compact
    }

    /// Adds the step of the next node in line: a leaf, or a split with its column.
    fn push(&mut self, split: Option<(&Split, usize)>, children: &[u32]) {
        let own = self.steps.len();
        let exit = Step { bound: F::at_least(f64::NAN), sign: F::at_least(1.0), column: 0, next: own as u32 };
        let Some((split, column)) = split else { return self.steps.push(exit) };
        let mut step = Step { column: column as u32, next: self.exits.len() as u32, ..exit };
        let mut order = [0, 1];
        match (&split.rule, &split.missing) {
            (&Rule::Threshold { at, .. }, Missing::Branch(0)) if at < f64::INFINITY => {
                step.bound = F::at_least(at.next_up())
            }
            (Rule::Threshold { .. }, Missing::Branch(0)) => {}
            (&Rule::Threshold { at, .. }, missing) => {
                (step.bound, step.sign, order) = (F::at_least(-at), F::at_least(-1.0), [1, 0]);
                self.gapless_columns.extend((!matches!(missing, Missing::Branch(_))).then_some(column));
            }
            (Rule::Subset(levels), &Missing::Branch(missing)) if self.has_room_for(levels) => {
                let (start, last_code) = (self.sides.len(), levels.last().map_or(0, |level| level.0 + 1));
                self.sides.resize(start + last_code as usize + 2, missing as u8);
                levels.iter().for_each(|&(level, side)| self.sides[start + 1 + level as usize] = side.into());
                self.lookups.resize(own, NO_LOOKUP);
                self.lookups.push(Lookup { start: start as u32, last_code: last_code as f32 });
            }
            _ => {
                self.exits[own].0 |= Exit::GOES_ON;
                return self.steps.push(exit);
            }
        }
        self.exits.extend(order.map(|branch| Exit(children[branch])));
        self.steps.push(step);
    }

    /// A table has a byte for every code up to its last level, so a few high ones do not earn one.
    fn has_room_for(&self, levels: &[(u32, bool)]) -> bool {
        let last_level = levels.last().map_or(0, |level| level.0 as usize);
        last_level < (256 + 16 * levels.len()).min(1 << 20) && self.sides.len() < 1 << 30
    }

    /// Walks the rows of `block`, at most `MAX_WALKS` of `width` values each, through one tree.
    pub fn run_rows(&self, tree: usize, block: &[F], width: usize, exits: &mut [Exit]) {
        self.run(block, width, [self.roots[tree]; MAX_WALKS], exits);
        for &column in &self.gapless_columns {
            let values = block[column..].iter().step_by(width);
            let gaps = exits.iter_mut().zip(values).filter(|&(_, &value)| value.into().is_nan());
            gaps.for_each(|(exit, _)| *exit = Exit::ROOT);
        }
    }

    /// Walks one row through at most `MAX_WALKS` trees, from `first_tree` on.
    pub fn run_trees(&self, first_tree: usize, row: &[F], exits: &mut [Exit]) {
        if self.gapless_columns.iter().any(|&column| row[column].into().is_nan()) {
            return exits.fill(Exit::ROOT);
        }
        let mut places = [0; MAX_WALKS];
        places[..exits.len()].copy_from_slice(&self.roots[first_tree..][..exits.len()]);
        self.run(row, 0, places, exits);
    }

    /// Walk `i` starts at step `places[i]`, and reads the values from `i × stride` on.
    #[inline]
    fn run(&self, values: &[F], stride: usize, mut places: [u32; MAX_WALKS], exits: &mut [Exit]) {
        // The walks still going, each beside its place. Spare lanes repeat earlier ones.
        let mut walks = [0u8; MAX_WALKS];
        walks.iter_mut().zip(0..exits.len()).for_each(|(walk, number)| *walk = number as u8);
        let mut arrivals = [0u32; MAX_WALKS];
        let mut n_going = exits.len();
        while n_going > 0 {
            let groups =
                walks.as_chunks().0.iter().zip(places.as_chunks_mut().0).take(n_going.div_ceil(LANES));
            match self.lookups.is_empty() {
                true => {
                    groups.for_each(|(walks, places)| self.advance::<false>(values, stride, walks, places))
                }
                false => {
                    groups.for_each(|(walks, places)| self.advance::<true>(values, stride, walks, places))
                }
            }
            let mut n_left = 0;
            for at in 0..n_going {
                let (walk, place) = (walks[at], places[at]);
                arrivals[usize::from(walk)] = place;
                (walks[n_left % MAX_WALKS], places[n_left % MAX_WALKS]) = (walk, place);
                n_left += usize::from(self.steps[place as usize].next != place);
            }
            n_going = n_left;
        }
        exits.iter_mut().zip(arrivals).for_each(|(exit, place)| *exit = self.exits[place as usize]);
    }

    #[inline]
    fn advance<const HAS_SUBSETS: bool>(
        &self,
        values: &[F],
        stride: usize,
        walks: &[u8; LANES],
        places: &mut [u32; LANES],
    ) {
        let starts = walks.map(|walk| usize::from(walk) * stride);
        let mut current = *places;
        for _ in 0..STEPS_PER_ROUND {
            for (place, start) in current.iter_mut().zip(starts) {
                let step = &self.steps[*place as usize];
                let value = values[start + step.column as usize];
                let side =
                    if HAS_SUBSETS { self.side(self.lookups[*place as usize], value.into()) } else { 0 };
                *place = step.next + side + u32::from(value * step.sign >= step.bound);
            }
        }
        *places = current;
    }

    #[inline]
    fn side(&self, lookup: Lookup, value: f64) -> u32 {
        // Adding this leaves a small whole number, plus 1, in the low bits. It is quicker than a cast.
        const TO_INDEX: f64 = ((1u64 << 52) + 1) as f64;
        let known = if value > -1.0 { value } else { -1.0 };
        let code = if known < lookup.last_code.into() { known } else { lookup.last_code.into() };
        self.sides[(lookup.start + (code + TO_INDEX).to_bits() as u32) as usize].into()
    }
}
