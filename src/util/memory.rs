//! Large allocations: `MemoryError` where Rust would abort, and huge pages.
//!
//! Only a few that grow with the data are checked: a fit's table, a tree's nodes, model files and results.

use std::alloc::{GlobalAlloc, Layout, System};

use crate::error::{Error, Result};

/// Fails unless `bytes` can be allocated now. Nothing stays reserved.
pub fn require_room(bytes: usize) -> Result<()> {
    let mut block = Vec::<u8>::new();
    block.try_reserve_exact(bytes).map_err(|_| Error::Memory(Some(bytes)))?;
    // Keeps the compiler from optimizing the unused allocation away.
    std::hint::black_box(block);
    Ok(())
}

/// As `Vec::reserve`, but returns an error if memory runs out.
#[inline]
pub fn reserve<T>(list: &mut Vec<T>, n_more: usize) -> Result<()> {
    list.try_reserve(n_more).map_err(|_| Error::Memory(None))
}

/// Returns freed memory to the system. glibc otherwise keeps whatever lies below a block that is still in use.
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: It touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The system's allocator, with huge pages.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: Each call is forwarded to `System` with its arguments unchanged.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: As above.
        in_huge_pages(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: As above.
        in_huge_pages(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: As above.
        unsafe { System.realloc(block, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: As above.
        unsafe { System.dealloc(block, layout) }
    }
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
