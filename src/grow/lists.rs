//! Dividing a list in two without changing the order of either part, and without a branch to mispredict.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use crate::ahead::each_ahead;

/// The items that one vector instruction divides.
const LANES: usize = 8;

/// Takes out the items whose entry in `branches` is `branch`. `n_moved` is their number, or 0 to discard them.
#[inline]
pub fn move_branch<T: Pod>(items: &mut Vec<T>, branches: &[u32], branch: u32, n_moved: usize) -> Vec<T> {
    move_branch_by(items, branches, branch, n_moved, true)
}

#[inline]
fn move_branch_by<T: Pod>(
    items: &mut Vec<T>,
    branches: &[u32],
    branch: u32,
    n_moved: usize,
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused))] in_vectors: bool,
) -> Vec<T> {
    let mut moved = Vec::with_capacity(if n_moved == 0 { 0 } else { n_moved + LANES });
    let mut discarded = [MaybeUninit::uninit(); LANES];
    let slots =
        if n_moved == 0 { &mut discarded } else { &mut moved.spare_capacity_mut()[..n_moved + LANES] };
    let (branches, list) = (&branches[..items.len()], items.as_mut_slice());
    let (n_read, mut n_kept) = match size_of::<T>() {
        #[cfg(target_arch = "x86_64")]
        1 | 4 | 8 if in_vectors && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") => {
            // SAFETY: The processor has just said that it has these features.
            unsafe { avx2::divide(list, branches, branch, slots) }
        }
        _ => (0, 0),
    };
    let mut at = n_read;
    each_ahead::<4, _, _>(
        &branches[n_read..],
        |own| usize::from(own != branch),
        |stays| {
            // Each item is written to both parts, and counted in one.
            let item = list[at];
            slots[(at - n_kept).min(n_moved)].write(item);
            list[n_kept.min(at)] = item;
            (at, n_kept) = (at + 1, n_kept + stays);
        },
    );
    // SAFETY: Each moved item was the last one written to its slot, and slots fill from the first on.
    unsafe { moved.set_len(n_moved.min(list.len() - n_kept)) };
    keep(items, n_kept);
    moved
}

#[inline]
fn keep<T>(items: &mut Vec<T>, len: usize) {
    items.truncate(len);
    // Giving back small amounts costs more than it frees.
    if items.capacity() - len > (len / 4).max(1 << 14) {
        items.shrink_to_fit();
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::mem::MaybeUninit;

    use bytemuck::{Pod, cast, cast_slice, pod_read_unaligned};

    use super::LANES;

    /// For each mask, the positions of its set bits, a byte each.
    static POSITIONS: [[u8; LANES]; 256] = positions(1);
    /// The same for four items of two words.
    static WORD_PAIRS: [[u8; LANES]; 16] = positions(2);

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

    /// Divides all but the last few items, which are of 1, 4 or 8 bytes, and gives how many it read and
    /// kept. It takes a quarter of the portable time.
    #[target_feature(enable = "avx2,popcnt")]
    pub fn divide<T: Pod>(
        list: &mut [T],
        branches: &[u32],
        branch: u32,
        slots: &mut [MaybeUninit<T>],
    ) -> (usize, usize) {
        assert!(matches!(size_of::<T>(), 1 | 4 | 8) && slots.len() >= LANES);
        let (mut at, mut n_kept, last_slot) = (0, 0, slots.len() - LANES);
        for &branches in branches[..list.len()].as_chunks::<LANES>().0 {
            let moves = _mm256_cmpeq_epi32(cast(branches), _mm256_set1_epi32(branch as i32));
            let moves = _mm256_movemask_ps(cast(moves)) as u8;
            let items: [T; LANES] = list[at..at + LANES].try_into().expect("as many as the lanes");
            // SAFETY: A vector's worth of items fits from the last slot on, and from any place up to `at`.
            unsafe {
                compress(&items, moves, slots.as_mut_ptr().add((at - n_kept).min(last_slot)).cast());
                compress(&items, !moves, list.as_mut_ptr().add(n_kept));
            }
            (at, n_kept) = (at + LANES, n_kept + moves.count_zeros() as usize);
        }
        (at, n_kept)
    }

    /// Writes the items in `mask`, and then some others.
    ///
    /// # Safety
    /// `to` must have room for all of the items, which are of 1, 4 or 8 bytes.
    #[inline]
    #[target_feature(enable = "avx2,popcnt")]
    unsafe fn compress<T: Pod>(items: &[T; LANES], mask: u8, to: *mut T) {
        let (bytes, mask) = (cast_slice::<T, u8>(items), usize::from(mask));
        let load = |bytes: [u8; LANES]| _mm_cvtsi64_si128(cast(bytes));
        let words = |bytes: &[u8], order| {
            _mm256_permutevar8x32_epi32(pod_read_unaligned(bytes), _mm256_cvtepu8_epi32(load(order)))
        };
        // SAFETY: No write goes past that room, since at most four items come before the second half.
        unsafe {
            match size_of::<T>() {
                1 => _mm_storeu_si64(
                    to.cast(),
                    _mm_shuffle_epi8(load(pod_read_unaligned(bytes)), load(POSITIONS[mask])),
                ),
                4 => _mm256_storeu_si256(to.cast(), words(bytes, POSITIONS[mask])),
                _ => {
                    let second = to.add((mask & 15).count_ones() as usize);
                    _mm256_storeu_si256(to.cast(), words(&bytes[..32], WORD_PAIRS[mask & 15]));
                    _mm256_storeu_si256(second.cast(), words(&bytes[32..], WORD_PAIRS[mask >> 4]));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::Random;

    fn assert_divides<T: Pod + PartialEq + std::fmt::Debug>(items: Vec<T>, branches: &[u32]) {
        let of =
            |branch| Vec::from_iter(items.iter().zip(branches).filter(|it| *it.1 == branch).map(|it| *it.0));
        for (in_vectors, moved) in [(true, of(1)), (false, of(1)), (true, vec![]), (false, vec![])] {
            let mut kept = items.clone();
            assert_eq!(move_branch_by(&mut kept, branches, 1, moved.len(), in_vectors), moved);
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
        }
    }
}
