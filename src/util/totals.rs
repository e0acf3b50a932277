//! Figures about some rows that merge exactly with those about others, and their form as bytes.

use super::exact_sum::ExactSum;

const WORD: usize = size_of::<u64>();

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Totals {
    pub sums: Vec<i64>,
    pub maxima: Vec<f64>,
}

impl Totals {
    pub fn of_exact(sums: &[ExactSum]) -> Self {
        Self { sums: sums.iter().flat_map(|sum| sum.0).collect(), maxima: Vec::new() }
    }

    /// The sums that `of_exact` was given.
    pub fn exact(&self) -> impl Iterator<Item = ExactSum> {
        self.sums.as_chunks().0.iter().copied().map(ExactSum)
    }

    /// Appends the two lengths and the maxima as little-endian words. Each pair of sums then has a byte with
    /// their numbers of bytes, and those bytes. That halves a histogram, and an empty bin takes next to none.
    pub fn pack(&self, bytes: &mut Vec<u8>) {
        let lengths = [self.sums.len() as u64, self.maxima.len() as u64];
        let head = lengths.into_iter().chain(self.maxima.iter().map(|maximum| maximum.to_bits()));
        bytes.extend(head.flat_map(u64::to_le_bytes));
        let (sizes, n_pairs) = (bytes.len(), self.sums.len().div_ceil(2));
        // Whole words are written and read, so there is room for one past the last sum.
        bytes.resize(sizes + n_pairs + WORD * (self.sums.len() + 1), 0);
        let mut end = sizes + n_pairs;
        for (at, &sum) in self.sums.iter().enumerate() {
            let zigzag = (sum << 1 ^ sum >> 63) as u64;
            let size = WORD - zigzag.leading_zeros() as usize / 8;
            bytes[end..][..WORD].copy_from_slice(&zigzag.to_le_bytes());
            bytes[sizes + at / 2] |= (size << (at % 2 * 4)) as u8;
            end += size;
        }
        bytes.truncate(end + WORD);
    }

    /// Merges in what one call of `pack` wrote, and gives the number of those bytes.
    fn merge(&mut self, bytes: &[u8]) -> usize {
        let word = |at: usize| {
            u64::from_le_bytes(*bytes[at..].first_chunk().expect("every reply has the same parts"))
        };
        self.sums.resize(word(0) as usize, 0);
        self.maxima.resize(word(WORD) as usize, f64::NEG_INFINITY);
        for (maximum, at) in self.maxima.iter_mut().zip(2..) {
            *maximum = maximum.max(f64::from_bits(word(at * WORD)));
        }
        let sizes = (2 + self.maxima.len()) * WORD;
        let mut end = sizes + self.sums.len().div_ceil(2);
        for (at, sum) in self.sums.iter_mut().enumerate() {
            let size = usize::from(bytes[sizes + at / 2] >> (at % 2 * 4) & 15);
            let zigzag = word(end) & ((1u128 << (8 * size)) - 1) as u64;
            *sum += (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64);
            end += size;
        }
        end + WORD
    }
}

/// Replies to one request, each a run of packed `Totals`. It yields them merged, one at a time.
pub struct Replies<B> {
    /// Each with how many of its bytes have been read.
    replies: Vec<(B, usize)>,
}

impl<B: AsRef<[u8]>> Replies<B> {
    pub fn new(replies: impl IntoIterator<Item = B>) -> Self {
        Self { replies: replies.into_iter().map(|reply| (reply, 0)).collect() }
    }

    pub fn read(&mut self) -> Totals {
        self.next().expect("every query is answered")
    }

    /// One reply in place of them all.
    pub fn merged(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.for_each(|totals| totals.pack(&mut bytes));
        bytes
    }
}

impl<B: AsRef<[u8]>> Iterator for Replies<B> {
    type Item = Totals;

    fn next(&mut self) -> Option<Totals> {
        self.replies.first().filter(|(reply, n_read)| *n_read < reply.as_ref().len())?;
        let mut totals = Totals::default();
        for (reply, n_read) in &mut self.replies {
            *n_read += totals.merge(&reply.as_ref()[*n_read..]);
        }
        Some(totals)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_merge_part_by_part() {
        let sums = |step: i64| {
            Vec::from_iter((0..123).map(|at| if at % step == 0 { (at % 2 * 2 - 1) << (at / 2) } else { 0 }))
        };
        let replies = [(1, 0.5), (7, -2.0)].map(|(step, maximum)| {
            let mut bytes = Vec::new();
            Totals { sums: sums(step), maxima: vec![maximum, -maximum] }.pack(&mut bytes);
            Totals::default().pack(&mut bytes);
            bytes
        });
        let both = sums(1).into_iter().zip(sums(7)).map(|(first, second)| first + second);
        assert_eq!(
            Vec::from_iter(Replies::new([Replies::new(replies).merged()])),
            [Totals { sums: both.collect(), maxima: vec![0.5, 2.0] }, Totals::default()]
        );
    }
}
