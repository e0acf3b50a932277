//! Radix sort of rows by a 32-bit key.

use bytemuck::{Pod, Zeroable};

use crate::util::batched_loads::{batched, scatter};

/// A key and a row in eight bytes, ordered by the key first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Entry(u64);

impl Entry {
    #[inline]
    pub fn new(key: u32, row: u32) -> Self {
        Self(u64::from(key) << 32 | u64::from(row))
    }

    #[inline]
    pub fn key(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn row(self) -> usize {
        self.0 as u32 as usize
    }
}

/// A wider digit's counters would not fit in the L1 cache.
const MAX_DIGIT_BITS: u32 = 11;
const MIN_RADIX_LEN: usize = 48;

/// Sorts by keys of at most `max_key`. Entries with equal keys end in no particular order.
pub fn sort_entries(entries: &mut Vec<Entry>, max_key: u32) {
    let key_bits = u32::BITS - max_key.leading_zeros();
    let n_passes = key_bits.div_ceil(MAX_DIGIT_BITS.min(entries.len().max(1).ilog2() + 3));
    if entries.len() < MIN_RADIX_LEN * n_passes as usize {
        return entries.sort_unstable();
    }
    let digit_bits = key_bits.div_ceil(n_passes.max(1));
    let mut spare = vec![Entry::default(); entries.len()];
    let mut starts = vec![0u32; 1 << digit_bits];
    let mask = starts.len() - 1;
    for pass in 0..n_passes {
        let digit = |entry: Entry| (entry.0 >> (u32::BITS + pass * digit_bits)) as usize & mask;
        starts.fill(0);
        let (starts, slots) = (&mut starts[..=mask], spare.as_mut_slice());
        batched::<8, _, _>(entries, digit, |digit| starts[digit] += 1);
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        scatter(entries.iter().map(|&entry| (digit(entry), entry)), starts, |at, entry| {
            slots[at as usize] = entry
        });
        std::mem::swap(entries, &mut spare);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::numeric::Random;

    #[test]
    fn agrees_with_a_comparison_sort() {
        let mut random = Random(0);
        for max_key in [0, 1, 255, 2048, 70_000, u32::MAX] {
            for len in [0, 1, 47, 200, 5000] {
                let draw = |row| Entry::new(random.below(max_key as usize + 1) as u32, row);
                let mut entries = Vec::from_iter((0..len).map(draw));
                let mut expected = entries.clone();
                expected.sort();
                sort_entries(&mut entries, max_key);
                assert_eq!(entries, expected);
            }
        }
    }
}
