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

/// Lets tests assert that a kernel ran. Otherwise it does nothing.
#[inline(always)]
pub fn note_run(_kernel: &'static str) {
    #[cfg(test)]
    crate::testing::note_run(_kernel);
}
