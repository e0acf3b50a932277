//! Reading ahead of writes whose addresses depend on the data.
//!
//! Cloud hosts often forbid a read to overtake a write of unknown address, as a guard against Spectre. A
//! loop that counts or scatters then waits for every item in turn, and takes three times as long.

/// As `for_each`, but `N` items are drawn before any of them is handed to `write`.
#[inline(always)]
pub fn read_ahead<const N: usize, T>(mut items: impl ExactSizeIterator<Item = T>, mut write: impl FnMut(T)) {
    while items.len() >= N {
        let batch: [T; N] = std::array::from_fn(|_| items.next().expect("as many as `len`"));
        for item in batch {
            write(item);
        }
    }
    items.for_each(write);
}

/// Hands each item to `write` with the next place in its pile, which `starts` keeps.
#[inline(always)]
pub fn deal<T>(
    mut items: impl ExactSizeIterator<Item = (usize, T)>,
    starts: &mut [u32],
    mut write: impl FnMut(u32, T),
) {
    const N: usize = 4;
    let mut place = |(pile, item): (usize, T)| {
        starts[pile] += 1;
        (starts[pile] - 1, item)
    };
    while items.len() >= N {
        let batch: [_; N] = std::array::from_fn(|_| items.next().expect("as many as `len`"));
        for (at, item) in batch.map(&mut place) {
            write(at, item);
        }
    }
    items.map(place).for_each(|(at, item)| write(at, item));
}
