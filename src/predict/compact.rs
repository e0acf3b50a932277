//! Thresholds compiled for speed: a block of rows walks in step, with no branch that depends on a value.

use std::ops::Mul;

use crate::rule::{Missing, Rule};
use crate::tree::Tree;

pub const BLOCK_ROWS: usize = 256;
/// Rows that walk side by side, to keep the processor busy while each waits for its next node.
const LANES: usize = 8;
/// Steps between two sweeps for rows that have arrived.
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

/// A row moves to `next`, or to the step after that if `value × sign >= bound`. NaN fails that test, so
/// the sign chooses the side of missing values. An exit has a NaN bound and is its own `next`.
#[derive(Clone, Copy)]
struct Step<F> {
    bound: F,
    sign: F,
    column: u32,
    next: u32,
}

/// The node at which a row left the compact steps.
#[derive(Clone, Copy, Default)]
pub struct Exit(u32);

impl Exit {
    const GOES_ON: u32 = 1 << 31;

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
    steps: Vec<Step<F>>,
    /// For each step, its node.
    exits: Vec<Exit>,
    /// Columns in which some step cannot route a missing value. A row with one takes the plain walk.
    gapless_columns: Vec<usize>,
}

impl<F: Float> Compact<F> {
    /// `column_of` gives a feature's position in the rows that will be run.
    pub fn new(tree: &Tree, column_of: impl Fn(usize) -> usize) -> Self {
        let (mut steps, mut exits) = (Vec::with_capacity(tree.nodes().len()), vec![Exit(0)]);
        let mut gapless_columns = Vec::new();
        // Breadth first, so that the steps that most rows take lie together.
        while let Some(exit) = exits.get_mut(steps.len()) {
            let id = exit.node();
            let (mut bound, mut sign, mut column, mut next) = (f64::NAN, 1.0, 0, steps.len());
            match tree.nodes()[id].split.as_ref().map(|split| (split, &split.rule)) {
                Some((split, &Rule::Threshold { at, .. })) => {
                    let [low, high] = [0, 1].map(|branch| Exit(tree.children(id)[branch]));
                    (column, next) = (column_of(split.feature as usize), exits.len());
                    if split.missing == Missing::Branch(0) {
                        bound = if at == f64::INFINITY { f64::NAN } else { at.next_up() };
                        exits.extend([low, high]);
                    } else {
                        (bound, sign) = (-at, -1.0);
                        exits.extend([high, low]);
                    }
                    gapless_columns.extend((!matches!(split.missing, Missing::Branch(_))).then_some(column));
                }
                Some(_) => exit.0 |= Exit::GOES_ON,
                None => {}
            }
            let (bound, sign) = (F::at_least(bound), F::at_least(sign));
            steps.push(Step { bound, sign, column: column as u32, next: next as u32 });
        }
        gapless_columns.sort_unstable();
        gapless_columns.dedup();
        Self { steps, exits, gapless_columns }
    }

    /// Walks the rows of `block`, at most `BLOCK_ROWS` of `width` values each, to their `exits`.
    pub fn run(&self, block: &[F], width: usize, exits: &mut [Exit]) {
        let steps = self.steps.as_slice();
        // The rows still walking and the step that each is at. Spare lanes repeat an earlier row.
        let (mut rows, mut places) = ([0u8; BLOCK_ROWS], [0u32; BLOCK_ROWS]);
        rows.iter_mut().zip(0..exits.len()).for_each(|(row, number)| *row = number as u8);
        let mut arrivals = [0u32; BLOCK_ROWS];
        let mut n_walking = exits.len();
        while n_walking > 0 {
            let groups = rows.as_chunks::<LANES>().0.iter().zip(places.as_chunks_mut::<LANES>().0);
            let mut starts = [0; LANES];
            for (rows, places) in groups.take(n_walking.div_ceil(LANES)) {
                starts.iter_mut().zip(rows).for_each(|(start, &row)| *start = usize::from(row) * width);
                for _ in 0..STEPS_PER_ROUND {
                    for (place, start) in places.iter_mut().zip(starts) {
                        let step = &steps[*place as usize];
                        *place = step.next
                            + u32::from(block[start + step.column as usize] * step.sign >= step.bound);
                    }
                }
            }
            let mut n_left = 0;
            for at in 0..n_walking {
                let (row, place) = (rows[at], places[at]);
                arrivals[usize::from(row)] = place;
                (rows[n_left % BLOCK_ROWS], places[n_left % BLOCK_ROWS]) = (row, place);
                n_left += usize::from(steps[place as usize].next != place);
            }
            n_walking = n_left;
        }
        exits.iter_mut().zip(arrivals).for_each(|(exit, place)| *exit = self.exits[place as usize]);
        for &column in &self.gapless_columns {
            let values = block[column..].iter().step_by(width);
            let gaps = exits.iter_mut().zip(values).filter(|&(_, &value)| value.into().is_nan());
            gaps.for_each(|(exit, _)| *exit = Exit(Exit::GOES_ON));
        }
    }
}
