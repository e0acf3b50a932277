//! A stable, branchless partition of a list in two.

use std::mem::MaybeUninit;

use bytemuck::{Pod, cast};

use crate::util::sort::Entry;

/// The number of items that one SIMD step partitions.
const LANES: usize = 8;
/// Set in the mark of an item that moves.
pub const MOVES: u32 = 1 << 31;

/// Says which items of a list move.
pub trait Marks<T>: Copy {
    /// Whether the items are `Entry`s, whose row is replaced by the other bits of their mark.
    const RENUMBERS: bool = false;

    /// A mark for each of `items`, which start at position `at` of the list.
    fn of<const N: usize>(self, at: usize, items: &[T; N]) -> [u32; N];
}

/// Each item's branch, and the one that moves.
#[derive(Clone, Copy)]
pub struct Branch<'a>(pub &'a [u32], pub u32);

impl<T> Marks<T> for Branch<'_> {
    #[inline(always)]
    fn of<const N: usize>(self, at: usize, _: &[T; N]) -> [u32; N] {
        let mut marks: [u32; N] = *self.0[at..].first_chunk().expect("a branch for each item");
        marks.iter_mut().for_each(|mark| *mark = u32::from(*mark == self.1).wrapping_neg());
        marks
    }
}

/// Each row's mark, whose other bits are its position in its child.
#[derive(Clone, Copy)]
pub struct Moves<'a>(pub &'a [u32]);

impl Marks<Entry> for Moves<'_> {
    const RENUMBERS: bool = true;

    #[inline(always)]
    fn of<const N: usize>(self, _: usize, entries: &[Entry; N]) -> [u32; N] {
        let mut marks = [0; N];
        marks.iter_mut().zip(entries).for_each(|(mark, entry)| *mark = self.0[entry.row()]);
        marks
    }
}

/// Takes out the items that move. `n_moved` is their number, or 0 to discard them.
#[inline]
pub fn move_marked<T: Pod>(items: &mut Vec<T>, marks: impl Marks<T>, n_moved: usize) -> Vec<T> {
    // SIMD needs spare capacity, which would be too much memory for a sparse table's many short lists.
    move_marked_by(items, marks, n_moved, items.len() >= LANES)
}

#[inline]
fn move_marked_by<T: Pod, M: Marks<T>>(
    items: &mut Vec<T>,
    marks: M,
    n_moved: usize,
    in_vectors: bool,
) -> Vec<T> {
    let n_slots = n_moved + if in_vectors { LANES } else { 1 };
    let mut moved = Vec::with_capacity(if n_moved == 0 { 0 } else { n_slots });
    let mut discarded = [MaybeUninit::uninit(); LANES];
    let slots = &mut if n_moved == 0 { &mut discarded } else { moved.spare_capacity_mut() }[..n_slots];
    let list = items.as_mut_slice();
    let mut progress = match size_of::<T>() {
        #[cfg(target_arch = "x86_64")]
        1 | 4 | 8 | 16
            if in_vectors
                && crate::util::simd::InstructionSet::best() >= crate::util::simd::InstructionSet::Avx2 =>
        {
            // SAFETY: The guard found AVX2 or better, and `InstructionSet::Avx2` includes popcnt.
            unsafe { avx2::divide(list, marks, slots) }
        }
        // Four loads are issued before their stores, for the reason that `batched_loads` gives.
        _ => divide::<4, _, _>(list, marks, slots, (0, 0)),
    };
    progress = divide::<1, _, _>(list, marks, slots, progress);
    // SAFETY: Each moved item was the last one written to its slot, and slots fill from the first on.
    unsafe { moved.set_len(n_moved.min(list.len() - progress.1)) };
    keep(items, progress.1);
    moved
}

/// Continues the partition, `N` items at a time. Takes and returns the numbers of items read and kept.
#[inline(always)]
fn divide<const N: usize, T: Pod, M: Marks<T>>(
    list: &mut [T],
    marks: M,
    slots: &mut [MaybeUninit<T>],
    (mut at, mut n_kept): (usize, usize),
) -> (usize, usize) {
    let last_slot = slots.len().checked_sub(1).expect("a spare slot");
    while let Some(&items) = list[at..].first_chunk::<N>() {
        for (item, mark) in items.into_iter().zip(marks.of(at, &items)) {
            let item = if M::RENUMBERS {
                cast(Entry::new(cast::<T, Entry>(item).key(), mark & !MOVES))
            } else {
                item
            };
            // Each item is written to both parts, and counted in one.
            slots[(at - n_kept).min(last_slot)].write(item);
            list[n_kept] = item;
            (at, n_kept) = (at + 1, n_kept + usize::from(mark & MOVES == 0));
        }
    }
    (at, n_kept)
}

#[inline]
fn keep<T>(items: &mut Vec<T>, len: usize) {
    items.truncate(len);
    // Shrinking by a small amount costs more time than the memory is worth.
    if items.capacity() - len > (len / 4).max(1 << 14) {
        items.shrink_to_fit();
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::mem::MaybeUninit;

    use bytemuck::{Pod, cast, cast_slice, pod_read_unaligned};

    use super::{LANES, MOVES, Marks};

    /// For each mask, the positions of its set bits, a byte each.
    static POSITIONS: [[u8; LANES]; 256] = positions(1);
    /// The same, as positions of 32-bit words, for four items of two words and for two items of four.
    static WORD_PAIRS: [[u8; LANES]; 16] = positions(2);
    static WORD_FOURS: [[u8; LANES]; 4] = positions(4);

    const fn positions<const N: usize>(words_per_bit: usize) -> [[u8; LANES]; N] {
        let (mut table, mut mask) = ([[0; LANES]; N], 0);
        while mask < N {
            let (mut word, mut len) = (0, 0);
            while word < LANES {
                table[mask][len] = word as u8;
                len += (mask >> (word / words_per_bit)) & 1;
                word += 1;
            }
            mask += 1;
        }
        table
    }

    /// Partitions all but the last few items, which are of 1, 4, 8 or 16 bytes, and returns the numbers read
    /// and kept. It takes a quarter of the time of the portable code.
    #[target_feature(enable = "avx2,popcnt")]
    pub fn divide<T: Pod, M: Marks<T>>(
        list: &mut [T],
        marks: M,
        slots: &mut [MaybeUninit<T>],
    ) -> (usize, usize) {
        assert!(matches!(size_of::<T>(), 1 | 4 | 8 | 16) && slots.len() >= LANES);
        let (mut at, mut n_kept, last_slot) = (0, 0, slots.len() - LANES);
        while let Some(items) = list[at..].first_chunk::<LANES>() {
            let marks = cast(marks.of(at, items));
            let moves = _mm256_movemask_ps(cast(marks)) as u8;
            let items = if M::RENUMBERS { renumbered(items, marks) } else { *items };
            // SAFETY: `LANES` items fit in `slots` from `last_slot` on, and in `list` from `n_kept <= at` on.
            unsafe {
                compress(&items, moves, slots.as_mut_ptr().add((at - n_kept).min(last_slot)).cast());
                compress(&items, !moves, list.as_mut_ptr().add(n_kept));
            }
            (at, n_kept) = (at + LANES, n_kept + moves.count_zeros() as usize);
        }
        (at, n_kept)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn renumbered<T: Pod>(entries: &[T; LANES], marks: __m256i) -> [T; LANES] {
        let rows: [__m128i; 2] = cast(_mm256_andnot_si256(_mm256_set1_epi32(MOVES as i32), marks));
        let halves: [__m256i; 2] = cast(*entries);
        let half = |at: usize| _mm256_blend_epi32::<0b0101_0101>(halves[at], _mm256_cvtepu32_epi64(rows[at]));
        cast([half(0), half(1)])
    }

    /// Writes the items in `mask` to `to`, followed by arbitrary ones.
    ///
    /// # Safety
    /// `to` must have room for `LANES` items, which are of 1, 4, 8 or 16 bytes.
    #[inline]
    #[target_feature(enable = "avx2,popcnt")]
    unsafe fn compress<T: Pod>(items: &[T; LANES], mask: u8, to: *mut T) {
        let (bytes, mask) = (cast_slice::<T, u8>(items), usize::from(mask));
        let load = |bytes: [u8; LANES]| _mm_cvtsi64_si128(cast(bytes));
        if size_of::<T>() == 1 {
            let kept = _mm_shuffle_epi8(load(pod_read_unaligned(bytes)), load(POSITIONS[mask]));
            // SAFETY: This writes 8 bytes, which is `LANES` items.
            return unsafe { _mm_storeu_si64(to.cast(), kept) };
        }
        let orders: &[_] = match size_of::<T>() {
            4 => &POSITIONS,
            8 => &WORD_PAIRS,
            _ => &WORD_FOURS,
        };
        for (number, vector) in bytes.as_chunks::<32>().0.iter().enumerate() {
            let n_before = number * 32 / size_of::<T>();
            let order = _mm256_cvtepu8_epi32(load(orders[(mask >> n_before) % orders.len()]));
            let kept = _mm256_permutevar8x32_epi32(cast(*vector), order);
            // SAFETY: The write starts at most `n_before` items in, so it ends within `LANES` items.
            unsafe {
                _mm256_storeu_si256(to.add((mask % (1 << n_before)).count_ones() as usize).cast(), kept)
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::numeric::Random;

    fn assert_divides<T: Pod + PartialEq + std::fmt::Debug>(items: Vec<T>, branches: &[u32]) {
        let of =
            |branch| Vec::from_iter(items.iter().zip(branches).filter(|it| *it.1 == branch).map(|it| *it.0));
        for (in_vectors, moved) in [(true, of(1)), (false, of(1)), (true, vec![]), (false, vec![])] {
            let mut kept = items.clone();
            assert_eq!(move_marked_by(&mut kept, Branch(branches, 1), moved.len(), in_vectors), moved);
            assert_eq!(kept, of(0));
        }
    }

    #[test]
    fn vectors_and_the_portable_code_agree_with_a_filter() {
        let mut random = Random(0);
        for len in 0..100 {
            let branches = Vec::from_iter((0..len).map(|_| u32::from(random.below(1 + len % 4) == 0)));
            assert_divides((0..len).map(|_| random.draw()).collect(), &branches);
            assert_divides((0..len).map(|_| random.draw() as u32).collect(), &branches);
            assert_divides((0..len).map(|_| random.draw() as u8).collect(), &branches);
            assert_divides((0..len).map(|_| [random.draw(), random.draw()]).collect(), &branches);
        }
    }

    #[test]
    fn entries_take_their_rows_new_positions() {
        let mut random = Random(1);
        for len in 1..100 {
            let marks = Vec::from_iter((0..len).map(|_| random.draw() as u32));
            let entry = |_| Entry::new(random.draw() as u32, random.below(len) as u32);
            let entries = Vec::from_iter((0..len).map(entry));
            let of = |side| {
                let own = entries.iter().filter(|entry| marks[entry.row()] & MOVES == side);
                Vec::from_iter(own.map(|entry| Entry::new(entry.key(), marks[entry.row()] - side)))
            };
            for in_vectors in [true, false] {
                let mut kept = entries.clone();
                assert_eq!(move_marked_by(&mut kept, Moves(&marks), of(MOVES).len(), in_vectors), of(MOVES));
                assert_eq!(kept, of(0));
            }
        }
    }
}
