//! Runtime SIMD dispatch: portable code, compiled once for each instruction set.
//!
//! The wheel must run on any processor, so the choice is made at run time. The code and its rounding are
//! the same either way, and so is the result.

use std::sync::LazyLock;

/// A kernel. `run` must be `#[inline(always)]`, so that it is compiled anew for each instruction set.
pub trait Vectorized {
    type Output;

    fn run(self) -> Self::Output;
}

/// Prefetches `address` into the cache. The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(#[cfg_attr(not(target_arch = "x86_64"), expect(unused))] address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: Every x86-64 processor has the instruction, and it reads nothing that the program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast())
    }
}

/// From the narrowest vectors to the widest. Each set includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub enum InstructionSet {
    Portable,
    Avx2,
    Avx512,
}

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
impl InstructionSet {
    /// The widest that this processor has. A test may narrow it.
    #[inline]
    pub fn best() -> Self {
        static BEST: LazyLock<InstructionSet> = LazyLock::new(InstructionSet::detect);
        #[cfg(test)]
        return (*BEST).min(crate::testing::instruction_limit());
        #[cfg(not(test))]
        *BEST
    }

    fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
            let has_avx512 = is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl");
            return if has_avx512 { Self::Avx512 } else { Self::Avx2 };
        }
        Self::Portable
    }
}

#[inline]
pub fn widest<W: Vectorized>(work: W) -> W::Output {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<W: Vectorized>(work: W) -> W::Output {
            note_run("Avx512");
            work.run()
        }

        #[target_feature(enable = "avx2")]
        fn with_avx2<W: Vectorized>(work: W) -> W::Output {
            note_run("Avx2");
            work.run()
        }

        match InstructionSet::best() {
            // SAFETY: The processor has the features that `detect` asked for, which imply avx512f.
            InstructionSet::Avx512 => return unsafe { with_avx512(work) },
            // SAFETY: As above.
            InstructionSet::Avx2 => return unsafe { with_avx2(work) },
            InstructionSet::Portable => {}
        }
    }
    note_run("Portable");
    work.run()
}

/// `f64::max` without its handling of NaN, which costs instructions.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The largest of a block, in which there must be no NaN. Halving it, unlike a running maximum, vectorizes.
#[inline(always)]
pub fn largest(block: &[f64; 64]) -> f64 {
    let mut block = *block;
    for half in [32, 16, 8, 4, 2, 1] {
        for at in 0..half {
            block[at] = larger(block[at], block[at + half]);
        }
    }
    block[0]
}

/// `integer as f64`, for which AVX2 has no instruction. Each half is put in the mantissa of a float.
#[inline(always)]
pub fn to_float(integer: i64) -> f64 {
    const LOW: f64 = (1u64 << 52) as f64;
    const HIGH: f64 = (1u128 << 84) as f64;
    let bits = integer as u64;
    let high = f64::from_bits(bits >> 32 ^ (HIGH.to_bits() | 1 << 31)) - (HIGH + (1u64 << 63) as f64 + LOW);
    high + f64::from_bits(bits & 0xffff_ffff | LOW.to_bits())
}

/// The same in fewer instructions, for a magnitude below 2^51.
#[inline(always)]
pub fn small_to_float(integer: i64) -> f64 {
    const OFFSET: f64 = (3u64 << 51) as f64;
    f64::from_bits(OFFSET.to_bits().wrapping_add_signed(integer)) - OFFSET
}

/// Lets tests assert that a kernel ran. Otherwise it does nothing.
#[inline(always)]
pub fn note_run(_kernel: &'static str) {
    #[cfg(test)]
    crate::testing::note_run(_kernel);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::numeric::Random;

    #[test]
    fn integers_become_the_floats_that_a_cast_gives() {
        for integer in [0, 1, -1, 1 << 50, (1 << 51) - 1, 1 - (1 << 51)] {
            assert_eq!(small_to_float(integer), integer as f64);
        }
        let mut random = Random(0);
        let drawn = (0..6400).map(|shift| random.draw() as i64 >> (shift % 64));
        for integer in drawn.chain([i64::MIN, i64::MAX, (1 << 53) + 1, (1 << 53) + 3]) {
            assert_eq!(to_float(integer), integer as f64);
        }
    }
}
