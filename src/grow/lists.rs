//! Dividing a list in two without changing the order of either part, and without a branch to mispredict.

use std::mem::MaybeUninit;

use bytemuck::Pod;

/// Takes out the `n_moved` items whose entry in `branches` is `branch`.
#[inline]
pub fn move_branch<T: Pod>(items: &mut Vec<T>, branches: &[u32], branch: u32, n_moved: usize) -> Vec<T> {
    let branches = &branches[..items.len()];
    #[cfg(target_arch = "x86_64")]
    if matches!(size_of::<T>(), 4 | 8)
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("popcnt")
    {
        // SAFETY: The processor has just said that it has these features.
        return unsafe { avx512::move_branch(items, branches, branch, n_moved) };
    }
    divide(items, n_moved, |at, item| (item, branches[at] == branch))
}

/// Rewrites each item by `fate`, and takes out those that it flags. `n_moved` is their number, or 0 to
/// discard them.
#[inline]
pub fn divide<T: Copy>(items: &mut Vec<T>, n_moved: usize, fate: impl Fn(usize, T) -> (T, bool)) -> Vec<T> {
    let mut moved = Vec::with_capacity(if n_moved == 0 { 0 } else { n_moved + 1 });
    let mut discarded = [MaybeUninit::uninit()];
    let slots = if n_moved == 0 { &mut discarded } else { &mut moved.spare_capacity_mut()[..=n_moved] };
    let (list, mut n_kept) = (items.as_mut_slice(), 0);
    for at in 0..list.len() {
        // Each item is written to both parts, and counted in one.
        let (item, moves) = fate(at, list[at]);
        slots[(at - n_kept).min(n_moved)].write(item);
        list[n_kept.min(at)] = item;
        n_kept += usize::from(!moves);
    }
    // SAFETY: Each flagged item was the last one written to its slot, and slots fill from the first on.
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
mod avx512 {
    use std::arch::x86_64::*;

    use bytemuck::Pod;

    /// For items of 4 or 8 bytes. Compressing a vector at a time takes a quarter of the portable time.
    #[target_feature(enable = "avx512f,popcnt")]
    pub fn move_branch<T: Pod>(items: &mut Vec<T>, branches: &[u32], branch: u32, n_moved: usize) -> Vec<T> {
        let (len, n_lanes) = (items.len(), 64 / size_of::<T>());
        assert!(matches!(size_of::<T>(), 4 | 8) && branches.len() == len);
        let mut moved = Vec::<T>::with_capacity(n_moved);
        let (list, out) = (items.as_mut_ptr(), moved.as_mut_ptr());
        let first = |count: usize| ((1u32 << count) - 1) as u16;
        let words = |count: usize| first(count * size_of::<T>() / 4);
        let compress = |mask: u16, vector| match size_of::<T>() {
            4 => _mm512_maskz_compress_epi32(mask, vector),
            _ => _mm512_maskz_compress_epi64(mask as u8, vector),
        };
        let (mut n_kept, mut n_out) = (0, 0);
        for at in (0..len).step_by(n_lanes) {
            let count = n_lanes.min(len - at);
            // SAFETY: The masks keep both reads to the `count` items from `at` on, which exist.
            let (sides, vector) = unsafe {
                let sides = _mm512_maskz_loadu_epi32(first(count), branches.as_ptr().add(at).cast());
                (sides, _mm512_maskz_loadu_epi32(words(count), list.add(at).cast()))
            };
            let moves = _mm512_mask_cmpeq_epi32_mask(first(count), sides, _mm512_set1_epi32(branch as i32));
            let n_moving = moves.count_ones() as usize;
            assert!(n_out + n_moving <= n_moved);
            // SAFETY: The masks keep the writes to the room just checked, and to items already read.
            unsafe {
                _mm512_mask_storeu_epi32(out.add(n_out).cast(), words(n_moving), compress(moves, vector));
                _mm512_mask_storeu_epi32(
                    list.add(n_kept).cast(),
                    words(count - n_moving),
                    compress(!moves, vector),
                );
            }
            (n_kept, n_out) = (n_kept + count - n_moving, n_out + n_moving);
        }
        // SAFETY: That many items have been written.
        unsafe { moved.set_len(n_out) };
        super::keep(items, n_kept);
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::Random;

    fn assert_divides<T: Pod + PartialEq + std::fmt::Debug>(items: Vec<T>, branches: &[u32]) {
        let of =
            |branch| Vec::from_iter(items.iter().zip(branches).filter(|it| *it.1 == branch).map(|it| *it.0));
        let (mut wide, mut portable) = (items.clone(), items.clone());
        assert_eq!(move_branch(&mut wide, branches, 1, of(1).len()), of(1));
        assert_eq!(divide(&mut portable, of(1).len(), |at, item| (item, branches[at] == 1)), of(1));
        assert_eq!([wide, portable], [of(0), of(0)]);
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
