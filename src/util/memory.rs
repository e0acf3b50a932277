//! Running out of memory without ending the process, which is what a failed allocation does in Rust.
//!
//! A step of known size asks first, by `require_room`. A list that grows with the result grows by `reserve`.
//! A fit, which makes too many allocations to ask for each, holds a `Cushion`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};

/// Asking costs two system calls, too much for the smaller steps.
const MIN_ASKED_BYTES: usize = 1 << 20;
/// Enough for the system's allocator to start a new heap.
const MIN_CUSHION_BYTES: usize = 1 << 26;

/// The number of cushions, and the block that they share. Nothing allocates while this is locked.
static CUSHIONS: Mutex<(usize, Option<Block>)> = Mutex::new((0, None));
static HAS_RUN_OUT: AtomicBool = AtomicBool::new(false);

/// Fails unless this many more bytes can be had.
#[inline]
pub fn require_room(bytes: usize) -> Result<()> {
    if bytes < MIN_ASKED_BYTES { Ok(()) } else { Block::new(bytes).map(drop) }
}

/// As `Vec::reserve`.
#[inline]
pub fn reserve<T>(list: &mut Vec<T>, n_more: usize) -> Result<()> {
    list.try_reserve(n_more).map_err(|_| Error::Memory(None))
}

/// As `vec![item; len]`.
pub fn filled<T: Clone>(item: T, len: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    reserve(&mut list, len)?;
    list.resize(len, item);
    Ok(list)
}

/// Fails once the cushion has been spent.
#[inline]
pub fn check() -> Result<()> {
    if HAS_RUN_OUT.load(Ordering::Relaxed) { Err(Error::Memory(None)) } else { Ok(()) }
}

/// Memory set aside but never touched, so that it takes addresses alone. An allocation that fails frees it
/// and tries again, which lets the work reach its next `check`.
pub struct Cushion(());

impl Cushion {
    /// `bytes` is the most that the work allocates between two checks.
    pub fn new(bytes: usize) -> Result<Self> {
        let (bytes, mut cushions) = (bytes.max(MIN_CUSHION_BYTES), cushions());
        if cushions.1.as_ref().is_none_or(|block| block.layout.size() < bytes) {
            cushions.1 = Some(Block::new(bytes)?);
            HAS_RUN_OUT.store(false, Ordering::Relaxed);
        }
        cushions.0 += 1;
        Ok(Self(()))
    }
}

impl Drop for Cushion {
    fn drop(&mut self) {
        let mut cushions = cushions();
        cushions.0 -= 1;
        if cushions.0 == 0 {
            cushions.1 = None;
            HAS_RUN_OUT.store(false, Ordering::Relaxed);
        }
    }
}

fn cushions() -> MutexGuard<'static, (usize, Option<Block>)> {
    CUSHIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Comes straight from the system, so that a refusal spends no cushion.
struct Block {
    address: usize,
    layout: Layout,
}

impl Block {
    fn new(bytes: usize) -> Result<Self> {
        let refusal = || Error::Memory(Some(bytes));
        let layout = Layout::array::<u8>(bytes.max(1)).map_err(|_| refusal())?;
        // SAFETY: The size is not zero. `black_box` keeps the compiler from leaving out an unused block.
        let address = black_box(unsafe { System.alloc(layout) }).expose_provenance();
        (address != 0).then(|| Self { address, layout }).ok_or_else(refusal)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` had this block from the same allocator, with this layout.
        unsafe { System.dealloc(std::ptr::with_exposed_provenance_mut(self.address), self.layout) }
    }
}

/// The system's allocator, with the cushion to fall back on.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: Each call goes to `System` as it came. One that fails changes nothing, and so may be repeated.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: As above.
        in_huge_pages(cushioned(|| unsafe { System.alloc(layout) }), layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: As above.
        in_huge_pages(cushioned(|| unsafe { System.alloc_zeroed(layout) }), layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: As above.
        cushioned(|| unsafe { System.realloc(block, layout, new_size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: As above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn cushioned(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    #[cold]
    fn spend_cushion() {
        let mut cushions = cushions();
        HAS_RUN_OUT.fetch_or(cushions.1.take().is_some(), Ordering::Relaxed);
    }

    let block = allocate();
    if !block.is_null() {
        return block;
    }
    // Even with none left it tries again, since another thread may have just spent it.
    spend_cushion();
    allocate()
}

/// Asks Linux for huge pages, as numpy does for its own large arrays. That takes a tenth off a fully grown
/// tree of 5 million rows.
#[inline]
fn in_huge_pages(block: *mut u8, _size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 1 << 21;
        if _size >= 2 * HUGE_PAGE && !block.is_null() {
            let skipped = block.addr().next_multiple_of(HUGE_PAGE) - block.addr();
            let len = (_size - skipped) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: The range lies within the block, and this advice changes none of its content.
            unsafe { libc::madvise(block.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
        }
    }
    block
}
