//! Many rows through one tree, by partitioning their positions node by node. A node reads its column where
//! it lies, in a loop for that column's type and that kind of rule, so nothing is copied or laid out.

use std::cmp::Ordering;
use std::ops::Range;

use ndarray::{ArrayView1, Axis};

use super::columns::level_index;
use super::walks::Exit;
use crate::data::table::{Floats, Table};
use crate::error::Result;
use crate::model::rule::{Missing, Rule, Split};
use crate::model::tree::Tree;
use crate::util::parallel::Workers;
use crate::util::simd::note_run;

/// A subset gets a table from level to branch only if that has at most this many entries for each row.
const MAX_LEVELS_PER_ROW: usize = 256;

/// Where each of `rows` leaves the tree.
pub fn exits(tree: &Tree, table: &Table, rows: Range<usize>, workers: &Workers) -> Result<Vec<Exit>> {
    note_run("Partition");
    let mut exits = vec![Exit::ROOT; rows.len()];
    // A node's positions are a span of one list, and its children's are the same span of the other.
    let mut lists = [Vec::from_iter(0..rows.len() as u32), vec![0; rows.len()]];
    let (mut waiting, mut sides) = (vec![(0, 0, 0..rows.len())], Vec::new());
    while let Some((id, list, span)) = waiting.pop() {
        let [from, to] = lists.get_disjoint_mut([list, 1 - list]).expect("two lists");
        let (from, to) = (&from[span.clone()], &mut to[span.clone()]);
        let Some(split) = tree.split(id as usize) else {
            from.iter().for_each(|&at| exits[at as usize] = Exit::at(id));
            continue;
        };
        workers.check()?;
        let sizes = match table.column(split.feature as usize) {
            Some(Floats::F32(column)) => {
                divide(split, column.split_at(Axis(0), rows.start).1, from, to, &mut sides)
            }
            Some(Floats::F64(column)) => {
                divide(split, column.split_at(Axis(0), rows.start).1, from, to, &mut sides)
            }
            None => [0, 0],
        };
        if sizes[0] + sizes[1] < from.len() {
            // The children overwrite the exits of the rows that they get.
            from.iter().for_each(|&at| exits[at as usize] = Exit::at(id).unfinished());
        }
        let spans = [span.start..span.start + sizes[0], span.end - sizes[1]..span.end];
        for (&child, span) in tree.children(id as usize).iter().zip(spans).rev() {
            waiting.extend((!span.is_empty()).then_some((child, 1 - list, span)));
        }
    }
    Ok(exits)
}

/// Writes the first branch's positions at the start of `to` and the second's at its end, and counts them.
/// Any others are left to the plain walk.
#[inline]
fn divide<F: Copy + Into<f64>>(
    split: &Split,
    column: ArrayView1<F>,
    from: &[u32],
    to: &mut [u32],
    sides: &mut Vec<bool>,
) -> [usize; 2] {
    let value = move |at: u32| -> f64 { column[at as usize].into() };
    match (&split.rule, &split.missing) {
        (&Rule::Threshold { at: bound, .. }, Missing::Branch(0)) => {
            let n_second = partition(from, to, value, move |value| value > bound);
            [from.len() - n_second, n_second]
        }
        (&Rule::Threshold { at: bound, .. }, missing) => {
            let n_second = partition(from, to, value, move |value| {
                value.partial_cmp(&bound).is_none_or(Ordering::is_gt)
            });
            let n_first = from.len() - n_second;
            if *missing == Missing::Branch(1) {
                return [n_first, n_second];
            }
            // Missing values need the plain walk, so they are dropped from the second branch.
            let mut start = to.len();
            for index in (n_first..to.len()).rev() {
                to[start - 1] = to[index];
                start -= usize::from(!value(to[index]).is_nan());
            }
            [n_first, to.len() - start]
        }
        (Rule::Subset(levels), &Missing::Branch(missing @ 0..=1)) => {
            let n_levels = levels.last().map_or(0, |last| last.0 as usize + 1);
            if n_levels / MAX_LEVELS_PER_ROW > from.len() {
                return [0, 0];
            }
            sides.clear();
            sides.resize(n_levels + 1, missing == 1);
            levels.iter().for_each(|&(level, side)| sides[level as usize] = side);
            let sides = &sides[..=n_levels];
            let n_second =
                partition(from, to, value, move |value| sides[level_index(value, sides.len() - 1)]);
            [from.len() - n_second, n_second]
        }
        _ => [0, 0],
    }
}

/// Returns how many positions go to the end of `to`. The others go to its start.
#[inline]
fn partition(
    from: &[u32],
    to: &mut [u32],
    value: impl Fn(u32) -> f64 + Copy,
    is_second: impl Fn(f64) -> bool + Copy,
) -> usize {
    #[cfg(target_arch = "x86_64")]
    if from.len() >= avx2::LANES && avx2::is_available() {
        // SAFETY: The processor has AVX2 and popcnt.
        return unsafe { avx2::partition(from, to, value, is_second) };
    }
    let mut free = 0..to.len();
    from.chunks(u64::BITS as usize).for_each(|from| place(from, to, &mut free, |at| is_second(value(at))));
    to.len() - free.end
}

/// Moves at most 64 positions to the ends of the `free` part of `to`.
#[inline(always)]
fn place(from: &[u32], to: &mut [u32], free: &mut Range<usize>, is_second: impl Fn(u32) -> bool) {
    // All are tested before any is stored, for the reason that `batched_loads` gives.
    let mut bits = from.iter().rev().fold(0, |bits, &at| 2 * bits + u64::from(is_second(at)));
    for &at in from {
        // Writing to both ends avoids a branch. The wrong one is overwritten later.
        (to[free.start], to[free.end - 1]) = (at, at);
        let is_second = bits as usize & 1;
        *free = free.start + 1 - is_second..free.end - is_second;
        bits >>= 1;
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::place;
    use crate::util::simd::{InstructionSet, note_run};

    pub const LANES: usize = 8;
    /// The vectors that are tested before any is stored.
    const BATCH: usize = 32;

    /// For each eight bits, the lanes whose bit is clear, and then the others.
    static ORDERS: [[u8; LANES]; 256] = {
        let (mut orders, mut bits) = ([[0; LANES]; 256], 0usize);
        while bits < 256 {
            let (mut lane, mut next) = (0, [0, LANES - bits.count_ones() as usize]);
            while lane < LANES {
                let side = bits >> lane & 1;
                orders[bits][next[side]] = lane as u8;
                next[side] += 1;
                lane += 1;
            }
            bits += 1;
        }
        orders
    };

    #[inline]
    pub fn is_available() -> bool {
        InstructionSet::best() >= InstructionSet::Avx2
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn partition(
        from: &[u32],
        to: &mut [u32],
        value: impl Fn(u32) -> f64 + Copy,
        is_second: impl Fn(f64) -> bool + Copy,
    ) -> usize {
        note_run("PartitionAvx2");
        // With the odd ones placed first, the two stores below either coincide or do not overlap.
        let ((odd, vectors), mut free) = (from.as_rchunks::<LANES>(), 0..to.len());
        place(odd, to, &mut free, |at| is_second(value(at)));
        for vectors in vectors.chunks(BATCH) {
            let mut masks = [0; BATCH];
            for (mask, lanes) in masks.iter_mut().zip(vectors) {
                // The loads and their bounds checks come first, so that the tests vectorize.
                let values: [f64; LANES] = std::array::from_fn(|lane| value(lanes[lane]));
                let tests: [i64; LANES] = std::array::from_fn(|lane| -i64::from(is_second(values[lane])));
                let [low, high]: [__m256d; 2] = cast(tests);
                *mask = (_mm256_movemask_pd(high) << 4 | _mm256_movemask_pd(low)) as u8;
            }
            for (&lanes, &mask) in vectors.iter().zip(&masks) {
                let order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(cast(ORDERS[usize::from(mask)])));
                let ordered: [u32; LANES] = cast(_mm256_permutevar8x32_epi32(cast(lanes), order));
                to[free.start..][..LANES].copy_from_slice(&ordered);
                to[free.end - LANES..free.end].copy_from_slice(&ordered);
                let n_second = mask.count_ones() as usize;
                free = free.start + LANES - n_second..free.end - n_second;
            }
        }
        to.len() - free.end
    }
}
