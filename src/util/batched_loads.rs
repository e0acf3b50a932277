//! Loops that do a batch of loads before the stores whose addresses depend on them.
//!
//! Cloud hosts often disable speculative store bypass (Spectre v4), so a load cannot overtake a store of
//! unknown address. A plain counting or scatter loop then stalls on every item, and is three times slower.

/// Calls `write(read(a), b)` for each pair from two slices, doing `N` reads before their writes.
#[inline(always)]
pub fn batched_pairs<const N: usize, A: Copy, B: Copy, T: Copy>(
    (first, second): (&[A], &[B]),
    read: impl Fn(A) -> T,
    mut write: impl FnMut(T, B),
) {
    let (first, second) = (first.as_chunks::<N>(), second[..first.len()].as_chunks::<N>());
    for (first, second) in first.0.iter().zip(second.0) {
        let (mut read_ones, mut others) = ([read(first[0]); N], [second[0]; N]);
        for at in 1..N {
            (read_ones[at], others[at]) = (read(first[at]), second[at]);
        }
        for at in 0..N {
            write(read_ones[at], others[at]);
        }
    }
    first.1.iter().zip(second.1).for_each(|(&first, &second)| write(read(first), second));
}

/// As `batched_pairs`, for one slice.
#[inline(always)]
pub fn batched<const N: usize, A: Copy, T: Copy>(
    items: &[A],
    read: impl Fn(A) -> T,
    mut write: impl FnMut(T),
) {
    batched_pairs::<N, _, _, _>((items, &vec![(); items.len()]), read, |item, ()| write(item));
}

/// Maps `read` over `items`. Unrolled by four, since the loop overhead costs as much as a table lookup.
#[inline]
pub fn mapped<A: Copy, T>(items: &[A], read: impl Fn(A) -> T + Copy) -> Vec<T> {
    let (fours, rest) = items.as_chunks::<4>();
    let mut results = Vec::with_capacity(fours.len() + 1);
    results.extend(fours.iter().map(move |&[a, b, c, d]| [read(a), read(b), read(c), read(d)]));
    let mut results = results.into_flattened();
    results.extend(rest.iter().map(|&item| read(item)));
    results
}

/// A counting sort's scatter: writes each `(bucket, item)` at `starts[bucket]`, and increments that.
#[inline(always)]
pub fn scatter<T>(
    mut items: impl ExactSizeIterator<Item = (usize, T)>,
    starts: &mut [u32],
    mut write: impl FnMut(u32, T),
) {
    const N: usize = 4;
    let mut place = |(bucket, item): (usize, T)| {
        starts[bucket] += 1;
        (starts[bucket] - 1, item)
    };
    while items.len() >= N {
        let batch: [_; N] = std::array::from_fn(|_| items.next().expect("as many as `len`"));
        for (at, item) in batch.map(&mut place) {
            write(at, item);
        }
    }
    items.map(place).for_each(|(at, item)| write(at, item));
}
