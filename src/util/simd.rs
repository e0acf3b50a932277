//! Running portable code with the widest vectors that this processor has.
//!
//! The wheel must run on any processor, so the choice is made at run time. The code and its rounding are
//! the same either way, and so is the result.

/// Work whose `run` is `#[inline(always)]`, so that it is compiled anew for each kind of vector.
pub trait Vectorized {
    type Output;

    fn run(self) -> Self::Output;
}

/// Asks for the memory at `address` to be cached. Any address will do.
#[inline(always)]
pub fn prefetch<T>(#[cfg_attr(not(target_arch = "x86_64"), expect(unused))] address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: Every x86-64 processor has the instruction, and it reads nothing that the program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast())
    }
}

#[inline]
pub fn widest<K: Vectorized>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<K: Vectorized>(kernel: K) -> K::Output {
            kernel.run()
        }

        #[target_feature(enable = "avx2")]
        fn with_avx2<K: Vectorized>(kernel: K) -> K::Output {
            kernel.run()
        }

        if is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
        {
            // SAFETY: The processor has just said that it has these features, which extend the first.
            return unsafe { with_avx512(kernel) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: As above.
            return unsafe { with_avx2(kernel) };
        }
    }
    kernel.run()
}
