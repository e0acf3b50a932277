//! Ranking by radix sort. A long column is first partitioned by value into parts that fit in the cache.

use super::{Float, MISSING_KEY};
use crate::util::batched_loads::{batched, batched_pairs, scatter};
use crate::util::simd::{Vectorized, widest};
use crate::util::sort::{Entry, sort_entries};

const PART_LEN: usize = 1 << 13;
/// Scattering to more parts at once would miss the cache on every write.
const MAX_PARTS: usize = 256;
/// The key range is cut into `2^CELL_BITS` equal cells, and a part is a run of adjacent cells.
const CELL_BITS: u32 = 16;
/// The radix sort orders only this many leading bits, in two passes. That leaves few ties in a part.
const SORTED_BITS: u32 = 22;

/// Appends the distinct `values` to `distinct` in ascending order, and gives each value its position there.
pub fn rank<F: Float>(values: &[F], ranks: &mut [u32], distinct: &mut Vec<F>) {
    widest(Ranking { values, ranks, distinct })
}

struct Ranking<'a, F> {
    values: &'a [F],
    ranks: &'a mut [u32],
    distinct: &'a mut Vec<F>,
}

impl<F: Float> Vectorized for Ranking<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run(self) {
        let Self { values, ranks, distinct } = self;
        let span = Span::of(values);
        // With at most one known key, one part might get every value, and the recursion would not end.
        match values.len() > 8 * PART_LEN && span.len > 1 {
            true => rank_in_parts(values, span, ranks, distinct),
            false => rank_at_once(values, span, ranks, distinct),
        }
    }
}

/// The keys from the lowest known one to the highest. Missing values come just past them.
#[derive(Clone, Copy)]
struct Span {
    lowest: u64,
    len: u64,
}

impl Span {
    #[inline(always)]
    fn of<F: Float>(values: &[F]) -> Self {
        let (mut lowest, mut end) = (MISSING_KEY, 0);
        for value in values {
            // `MISSING_KEY + 1` wraps to 0, so missing values do not raise `end`.
            (lowest, end) = (lowest.min(value.key()), end.max(value.key().wrapping_add(1)));
        }
        Self { lowest, len: end.saturating_sub(lowest).max(1) }
    }

    /// The right shift that makes an offset from `lowest` fit in `n_bits`.
    fn shift(self, n_bits: u32) -> u32 {
        (u64::BITS - n_bits).saturating_sub(self.len.leading_zeros())
    }

    #[inline]
    fn coarse<F: Float>(self, value: F, shift: u32) -> u32 {
        ((value.key() - self.lowest).min(self.len) >> shift) as u32
    }
}

#[inline(always)]
fn rank_in_parts<F: Float>(values: &[F], span: Span, ranks: &mut [u32], distinct: &mut Vec<F>) {
    let (shift, mut cell_lens) = (span.shift(CELL_BITS), vec![0u32; 1 << CELL_BITS]);
    // `ranks` is scratch until the end: first each value's cell, then its position in `scattered`.
    ranks.iter_mut().zip(values).for_each(|(cell, &value)| *cell = span.coarse(value, shift));
    let lens = &mut cell_lens[..1 << CELL_BITS];
    batched::<8, _, _>(ranks, |cell| usize::from(cell as u16), |cell| lens[cell] += 1);

    // Any two consecutive parts hold more than `most` values, so there are at most `MAX_PARTS`.
    let most = PART_LEN.max(2 * values.len().div_ceil(MAX_PARTS - 1)) as u32;
    let (mut starts, mut part, mut end) = ([0; MAX_PARTS], 0, 0);
    let part_of_cell = Vec::from_iter(cell_lens.into_iter().map(|len| {
        if len > 0 && end > starts[part] && end + len - starts[part] > most {
            part += 1;
            starts[part] = end;
        }
        end += len;
        part as u8
    }));

    let (mut scattered, mut ends) = (values.to_vec(), starts);
    let slots = scattered.as_mut_slice();
    let cells = ranks.iter_mut().zip(values);
    let cells = cells.map(|(cell, &value)| (part_of_cell[*cell as usize].into(), (cell, value)));
    scatter(cells, &mut ends, |at, (cell, value)| (slots[at as usize], *cell) = (value, at));
    let mut scattered_ranks = vec![0; values.len()];
    for part in (0..=part).map(|part| starts[part] as usize..ends[part] as usize) {
        rank(&scattered[part.clone()], &mut scattered_ranks[part], distinct);
    }
    ranks.iter_mut().for_each(|place| *place = scattered_ranks[*place as usize]);
}

#[inline(always)]
fn rank_at_once<F: Float>(values: &[F], span: Span, ranks: &mut [u32], distinct: &mut Vec<F>) {
    let shift = span.shift(if values.len() > 4 * PART_LEN { u32::BITS } else { SORTED_BITS });
    let mut entries = vec![Entry::default(); values.len()];
    for (at, (entry, &value)) in entries.iter_mut().zip(values).enumerate() {
        *entry = Entry::new(span.coarse(value, shift), at as u32);
    }
    sort_entries(&mut entries, (span.len >> shift) as u32);
    if shift > 0 {
        let ties = entries.chunk_by_mut(|a, b| a.key() == b.key()).filter(|tied| tied.len() > 1);
        ties.for_each(|tied| tied.sort_unstable_by_key(|entry| values[entry.row()].key()));
    }

    let first = distinct.len();
    let sorted = Vec::from_iter(entries.iter().map(move |entry| values[entry.row()]));
    let (mut rank, mut last_key) = (first, sorted[0].key());
    distinct.extend_from_slice(&sorted);
    let slots = distinct.as_mut_slice();
    batched_pairs::<4, _, _, _>((&entries, &sorted), Entry::row, |row, value| {
        rank += usize::from(value.key() != last_key);
        last_key = value.key();
        slots[rank] = value;
        ranks[row] = rank as u32;
    });
    distinct.truncate(rank + 1);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::numeric::Random;

    #[test]
    fn wide_and_portable_code_rank_alike() {
        let mut random = Random(4);
        for len in [1000, 9 * PART_LEN] {
            let values = &Vec::from_iter((0..len).map(|_| random.below(len) as f32 - 500.5));
            let (mut wide, mut portable) = ((vec![0; len], Vec::new()), (vec![0; len], Vec::new()));
            rank(values, &mut wide.0, &mut wide.1);
            Ranking { values, ranks: &mut portable.0, distinct: &mut portable.1 }.run();
            assert!(wide == portable);
        }
    }
}
