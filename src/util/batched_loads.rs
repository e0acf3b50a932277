//! Reading ahead of writes whose addresses depend on the data.
//!
//! Cloud hosts often forbid a read to overtake a write of unknown address, as a guard against Spectre. A
//! loop that counts or scatters then waits for every item in turn, and takes three times as long.

/// Calls `write` on what `read` makes of each pair from two lists, with `N` reads before their writes.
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

/// The same for one list.
#[inline(always)]
pub fn batched<const N: usize, A: Copy, T: Copy>(
    items: &[A],
    read: impl Fn(A) -> T,
    mut write: impl FnMut(T),
) {
    batched_pairs::<N, _, _, _>((items, &vec![(); items.len()]), read, |item, ()| write(item));
}

/// What `read` makes of each item. Four a turn, since the loop itself costs as much as looking one up.
#[inline]
pub fn mapped<A: Copy, T>(items: &[A], read: impl Fn(A) -> T + Copy) -> Vec<T> {
    let (fours, rest) = items.as_chunks::<4>();
    let mut results = Vec::with_capacity(fours.len() + 1);
    results.extend(fours.iter().map(move |&[a, b, c, d]| [read(a), read(b), read(c), read(d)]));
    let mut results = results.into_flattened();
    results.extend(rest.iter().map(|&item| read(item)));
    results
}

/// Hands each item to `write` with the next place in its pile, which `starts` keeps.
#[inline(always)]
pub fn scatter<T>(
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
