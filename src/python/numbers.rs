//! A column of numbers as floats, in the narrowest type that holds them exactly.

use numpy::PyArray1;
use pyo3::prelude::*;

use crate::error::Result;
use crate::util::memory;
use crate::util::simd::{Vectorized, widest};

/// Values converted between checks for one that float32 does not hold.
const BLOCK_LEN: usize = 1024;

pub trait Number: Copy + Sync {
    /// Exact if `fits_f32`, and otherwise arbitrary.
    fn to_f32(self) -> f32;
    fn fits_f32(self) -> bool;
    fn to_f64(self) -> f64;
    fn fits_f64(self) -> bool;
}

macro_rules! impl_integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            /// SIMD converts 32-bit integers, and before AVX-512 no wider ones.
            fn to_f32(self) -> f32 {
                self as i32 as f32
            }

            fn fits_f32(self) -> bool {
                is_within(self as u64, <$integer>::MIN != 0, f32::MANTISSA_DIGITS)
            }

            fn to_f64(self) -> f64 {
                self as f64
            }

            fn fits_f64(self) -> bool {
                is_within(self as u64, <$integer>::MIN != 0, f64::MANTISSA_DIGITS)
            }
        }
    )*};
}
impl_integers!(i8, i16, i32, i64, u8, u16, u32, u64);

/// Whether an integer, given as its bits, is in -2^`power`..2^`power`.
#[inline(always)]
fn is_within(bits: u64, is_signed: bool, power: u32) -> bool {
    if is_signed { bits.wrapping_add(1 << power) >> (power + 1) == 0 } else { bits >> power == 0 }
}

macro_rules! impl_floats {
    ($($float:ty),*) => {$(
        impl Number for $float {
            fn to_f32(self) -> f32 {
                self as f32
            }

            fn fits_f32(self) -> bool {
                (self as f32 as $float == self) | self.is_nan()
            }

            fn to_f64(self) -> f64 {
                self.into()
            }

            fn fits_f64(self) -> bool {
                true
            }
        }
    )*};
}
impl_floats!(f32, f64);

pub enum FloatVec {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

impl FloatVec {
    /// The chunks, joined. `None` if an integer is beyond 2^53, where floats round.
    pub fn new<T: Number>(chunks: &[&[T]]) -> Result<Option<Self>> {
        widest(Converting(chunks))
    }

    pub fn set_missing(&mut self, rows: impl Iterator<Item = usize>) {
        match self {
            Self::F32(floats) => rows.for_each(|row| floats[row] = f32::NAN),
            Self::F64(floats) => rows.for_each(|row| floats[row] = f64::NAN),
        }
    }

    /// As `set_missing`, from a flag for each row.
    pub fn mask(&mut self, is_missing: &[bool]) {
        fn mask<F: Copy>(floats: &mut [F], is_missing: &[bool], nan: F) {
            for (float, &is_missing) in floats.iter_mut().zip(is_missing) {
                *float = std::hint::select_unpredictable(is_missing, nan, *float);
            }
        }
        match self {
            Self::F32(floats) => mask(floats, is_missing, f32::NAN),
            Self::F64(floats) => mask(floats, is_missing, f64::NAN),
        }
    }

    pub fn into_array(self, py: Python<'_>) -> Bound<'_, PyAny> {
        match self {
            Self::F32(floats) => PyArray1::from_vec(py, floats).into_any(),
            Self::F64(floats) => PyArray1::from_vec(py, floats).into_any(),
        }
    }
}

struct Converting<'a, T>(&'a [&'a [T]]);

impl<T: Number> Vectorized for Converting<'_, T> {
    type Output = Result<Option<FloatVec>>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        Ok(match converted(self.0, T::to_f32, T::fits_f32)? {
            Some(floats) => Some(FloatVec::F32(floats)),
            None => converted(self.0, T::to_f64, T::fits_f64)?.map(FloatVec::F64),
        })
    }
}

/// `None` unless every value fits.
#[inline(always)]
fn converted<T: Number, F: Copy + Default>(
    chunks: &[&[T]],
    convert: impl Fn(T) -> F,
    fits: impl Fn(T) -> bool,
) -> Result<Option<Vec<F>>> {
    let mut floats = Vec::new();
    memory::reserve(&mut floats, chunks.iter().map(|chunk| chunk.len()).sum())?;
    for block in chunks.iter().flat_map(|chunk| chunk.chunks(BLOCK_LEN)) {
        let (start, mut all_fit) = (floats.len(), true);
        floats.resize(start + block.len(), F::default());
        // With no early exit, so that it vectorizes.
        for (float, &value) in floats[start..].iter_mut().zip(block) {
            *float = convert(value);
            all_fit &= fits(value);
        }
        if !all_fit {
            return Ok(None);
        }
    }
    Ok(Some(floats))
}
