//! The training rows that reach a node.

/// Row numbers in ascending order, each with the fraction of the row that reaches the node.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub ids: Vec<u32>,
    /// Empty if every fraction is 1. Only `Missing::Spread` divides a row.
    pub fractions: Vec<f64>,
}

impl Rows {
    pub fn whole(ids: Vec<u32>) -> Self {
        Self { ids, fractions: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub fn are_whole(&self) -> bool {
        self.fractions.is_empty()
    }

    /// The number and the fraction of the row at this position.
    #[inline]
    pub fn get(&self, at: usize) -> (u32, f64) {
        (self.ids[at], self.fractions.get(at).copied().unwrap_or(1.0))
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u32, f64)> + Clone {
        (0..self.len()).map(|at| self.get(at))
    }

    pub fn push(&mut self, id: u32, fraction: f64) {
        if fraction != 1.0 || !self.are_whole() {
            self.fractions.resize(self.ids.len(), 1.0);
            self.fractions.push(fraction);
        }
        self.ids.push(id);
    }

    /// Merges in the rows of `spread`, with their fractions multiplied by `share`.
    pub fn joined(self, spread: &Rows, share: f64) -> Self {
        if spread.is_empty() {
            return self;
        }
        let len = self.len() + spread.len();
        let mut joined = Self { ids: Vec::with_capacity(len), fractions: Vec::with_capacity(len) };
        let mut spread = spread.iter().map(|(id, fraction)| (id, fraction * share)).peekable();
        for own in self.iter() {
            while let Some((id, fraction)) = spread.next_if(|row| row.0 < own.0) {
                joined.push(id, fraction);
            }
            joined.push(own.0, own.1);
        }
        spread.for_each(|(id, fraction)| joined.push(id, fraction));
        joined
    }
}
