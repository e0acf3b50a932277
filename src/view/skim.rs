//! Finding the best cut a block of cuts at a time, in vectors, where each fall follows from two running sums.
//!
//! A sweep stops at every cut that beats those before it, and mispredicts a branch each time. This stops
//! only near a block's best.

use crate::impurity::Gaps;
use crate::simd::Kernel;
use crate::sort::Entry;

const LANES: usize = 8;
const BLOCK: usize = 64;

pub struct Skim<'a, Step> {
    pub gaps: Gaps,
    /// The sum and the weight in the first branch at the start, and those that each step adds.
    pub first: [i64; 2],
    pub n_steps: usize,
    pub step: Step,
    /// If the steps are rows, their ranks and the next one, since no cut lies between equals.
    pub entries: &'a [Entry],
    pub bar: f64,
    /// The width of a tie, which the earlier cut wins.
    pub noise: f64,
}

/// The best cut follows this step.
#[derive(Debug, PartialEq)]
pub struct Skimmed {
    pub step: usize,
    pub fall: f64,
    pub first_weight: i64,
}

impl<Step: Fn(usize) -> [i64; 2]> Kernel for Skim<'_, Step> {
    type Output = Option<Skimmed>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self { gaps, mut first, n_steps, step, entries, mut bar, noise } = self;
        let (mut firsts, mut falls, mut best) = ([[0; 2]; BLOCK + LANES], [0.0; BLOCK], None);
        for start in (0..n_steps).step_by(BLOCK) {
            let len = BLOCK.min(n_steps - start);
            for (at, kept) in firsts[..len].iter_mut().enumerate() {
                let [sum, weight] = step(start + at);
                first = [first[0] + sum, first[1] + weight];
                *kept = first;
            }
            // Spare lanes have an empty branch, and so no cut.
            firsts[len..len + LANES].fill([0; 2]);
            let (firsts, limit) = (&firsts[..len.next_multiple_of(LANES)], gaps.limit(bar));
            if !firsts.iter().fold(false, |any, &first| any | gaps.may_pass(first, limit)) {
                continue;
            }
            let falls = &mut falls[..firsts.len()];
            for (fall, &first) in falls.iter_mut().zip(firsts) {
                *fall = if gaps.may_pass(first, limit) { gaps.fall(first) } else { -1.0 };
            }
            for (fall, pair) in falls.iter_mut().zip(entries.get(start..).unwrap_or(&[]).windows(2)) {
                *fall = if pair[0].key() == pair[1].key() { -1.0 } else { *fall };
            }
            // No fall is negative, so their bits are in their order.
            let largest = falls.iter().fold(0, |largest, fall| largest.max(fall.to_bits() as i64));
            // Even a chain of ties through the whole block could not let a cut below this matter.
            let least = (f64::from_bits(largest as u64) - (BLOCK + 1) as f64 * noise).max(0.0);
            let mut near =
                falls.iter().enumerate().fold(0, |near, (at, &fall)| near | u64::from(fall >= least) << at);
            while near != 0 {
                let at = near.trailing_zeros() as usize;
                near &= near - 1;
                if falls[at] > bar {
                    best = Some(Skimmed { step: start + at, fall: falls[at], first_weight: firsts[at][1] });
                    bar = falls[at] + noise;
                }
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::Random;
    use crate::simd::widest;

    #[test]
    fn skimming_finds_the_cut_that_trying_each_does_with_any_vectors() {
        let mut random = Random(3);
        for _ in 0..2000 {
            let (n_rows, n_labels) = (2 + random.below(300), 1 + random.below(4));
            let rows = Vec::from_iter((0..n_rows).map(|_| {
                let weight = 1 + random.below(3) as i64;
                [weight * random.below(n_labels) as i64, weight]
            }));
            let mut key = 0;
            let entries = Vec::from_iter((0..n_rows as u32).map(|row| {
                key += u32::from(random.below(4) > 0);
                Entry::new(key, row)
            }));
            let sum = |rows: &[[i64; 2]]| [0, 1].map(|cell| rows.iter().map(|row| row[cell]).sum::<i64>());
            let gaps = Gaps { total: sum(&rows), per_fall: sum(&rows)[1] as f64 };
            let (bar, noise) = ([-1.0, 0.0, 1.0][random.below(3)], [0.0, 1e-9, 0.1][random.below(3)]);

            let mut best: Option<Skimmed> = None;
            for step in (0..n_rows - 1).filter(|&step| entries[step].key() != entries[step + 1].key()) {
                let first = sum(&rows[..=step]);
                if gaps.fall(first) > best.as_ref().map_or(bar, |best| best.fall + noise) {
                    best = Some(Skimmed { step, fall: gaps.fall(first), first_weight: first[1] });
                }
            }
            let (n_steps, step) = (n_rows - 1, |at: usize| rows[at]);
            let skim = || Skim { gaps, first: [0; 2], n_steps, step, entries: &entries, bar, noise };
            assert_eq!(widest(skim()), best);
            assert_eq!(skim().run(), best);
        }
    }
}
