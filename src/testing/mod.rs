//! For the unit tests: random tables, and a record of which kernels ran.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use ndarray::Array2;

use crate::data::Dataset;
use crate::data::table::Table;
use crate::data::targets::{Labels, Targets};
use crate::grow::Training;
use crate::model::tree::{Task, Tree};
use crate::params::{Impurity, MissingPolicy, Params};
use crate::util::numeric::Random;
use crate::util::parallel::INLINE;
use crate::util::simd::InstructionSet;

thread_local! {
    static LIMIT: Cell<InstructionSet> = const { Cell::new(InstructionSet::Avx512) };
    static KERNELS: RefCell<BTreeSet<&'static str>> = const { RefCell::new(BTreeSet::new()) };
}

pub fn instruction_limit() -> InstructionSet {
    LIMIT.get()
}

pub fn note_run(kernel: &'static str) {
    KERNELS.with_borrow_mut(|kernels| kernels.insert(kernel));
}

/// What `job` gives, and the kernels that it ran on this thread.
pub fn traced<T>(job: impl FnOnce() -> T) -> (T, BTreeSet<&'static str>) {
    KERNELS.take();
    (job(), KERNELS.take())
}

/// Runs `job` once under each instruction set that this machine has, from the portable one up.
pub fn with_each_instruction_set(mut job: impl FnMut(InstructionSet)) {
    let best = InstructionSet::best();
    for set in [InstructionSet::Portable, InstructionSet::Avx2, InstructionSet::Avx512] {
        if set <= best {
            LIMIT.set(set);
            job(set);
        }
    }
}

/// The number of values in each column. The odd columns have missing values.
const N_VALUES: [usize; 6] = [100_000, 900, 30, 4, 5, 20];

pub struct Example {
    pub matrix: Array2<f64>,
    pub categorical: Vec<usize>,
    numbers: Vec<f64>,
    codes: Vec<u32>,
    n_classes: usize,
    impurity: Impurity,
    weights: Option<Vec<f64>>,
    is_bootstrap: bool,
}

impl Example {
    /// The target is a number if `n_classes` is 0.
    pub fn new(
        n_rows: usize,
        (impurity, n_classes): (Impurity, usize),
        is_weighted: bool,
        seed: u64,
    ) -> Self {
        let mut random = Random(seed);
        let mut matrix = Array2::from_shape_fn((n_rows, 6), |(_, at)| random.below(N_VALUES[at]) as f64);
        let signal = |row: usize| (0..6).map(|at| matrix[[row, at]] / N_VALUES[at] as f64).sum::<f64>();
        let numbers = Vec::from_iter((0..n_rows).map(|row| signal(row) + random.below(1000) as f64 / 700.0));
        let codes = numbers.iter().map(|number| (number * 1.5) as u32 % n_classes.max(1) as u32).collect();
        for ((_, column), value) in matrix.indexed_iter_mut() {
            if column % 2 == 1 && random.below(10) == 0 {
                *value = f64::NAN;
            }
        }
        let weights = is_weighted.then(|| (0..n_rows).map(|_| 0.1 * (1 + random.below(30)) as f64).collect());
        Self {
            matrix,
            categorical: vec![4, 5],
            numbers,
            codes,
            n_classes,
            impurity,
            weights,
            is_bootstrap: false,
        }
    }

    /// With only numeric columns, no missing values, and more columns than a SIMD vector has lanes.
    pub fn plain(mut self) -> Self {
        let (n_rows, width) = self.matrix.dim();
        let value =
            |(row, at): (usize, usize)| self.matrix[[(row + at / width) % n_rows, at % width]].max(0.0);
        self.matrix = Array2::from_shape_fn((n_rows, 2 * width + 1), value);
        self.categorical.clear();
        self
    }

    /// With weights computed from each row's first feature, scaled to 0..1, and whether its label is high.
    pub fn weighed(mut self, weigh: fn(f64, bool) -> f64) -> Self {
        let is_high =
            |row: usize| if self.n_classes > 0 { self.codes[row] > 0 } else { self.numbers[row] > 3.5 };
        let weight = |row: usize| weigh(self.matrix[[row, 0]] / N_VALUES[0] as f64, is_high(row));
        self.weights = Some((0..self.matrix.nrows()).map(weight).collect());
        self
    }

    /// Adds a target, which for each row is the label of the next.
    pub fn with_two_targets(mut self) -> Self {
        fn paired<T: Copy>(labels: &[T]) -> Vec<T> {
            labels.iter().zip(labels.iter().cycle().skip(1)).flat_map(|(&own, &next)| [own, next]).collect()
        }
        (self.numbers, self.codes) = (paired(&self.numbers), paired(&self.codes));
        self
    }

    /// With a forest's weights, which count how often each row was drawn, up to `most` times.
    pub fn bootstrapped(self, most: usize) -> Self {
        let mut random = Random(most as u64);
        let draws = (0..self.matrix.nrows()).map(|_| random.below(most + 1) as f64);
        Self { weights: Some(draws.collect()), is_bootstrap: true, ..self }
    }

    pub fn table(&self) -> Table<'_> {
        Table::F64(self.matrix.view())
    }

    pub fn train<T>(&self, params: &Params, job: impl FnOnce(Training) -> T) -> T {
        let labels = match self.n_classes {
            0 => Labels::Numbers(self.numbers.as_slice().into()),
            _ => Labels::Classes(self.codes.as_slice().into()),
        };
        let data = Dataset::new(&self.table(), &self.categorical, &INLINE).unwrap();
        let mut targets = Targets::new(
            Task { n_targets: self.numbers.len() / self.matrix.nrows(), n_classes: self.n_classes },
            self.impurity,
            labels,
            self.weights.as_deref(),
        )
        .unwrap();
        targets.is_bootstrap = self.is_bootstrap;
        job(Training::new(&data, &targets, params).unwrap())
    }

    pub fn tree(&self, params: &Params) -> Tree {
        self.train(params, |training| training.grow(training.all_rows(), &INLINE).unwrap())
    }
}

/// A mix of criteria, policies and weights, on tables with categorical features and missing values.
pub fn mixed_cases() -> impl Iterator<Item = (Example, Params)> {
    let policies = [MissingPolicy::Separate, MissingPolicy::Surrogate(3), MissingPolicy::Fractional];
    let criteria = [(Impurity::Gini, 2), (Impurity::Entropy, 2), (Impurity::Gini, 5), (Impurity::Entropy, 5)];
    let criteria = criteria.into_iter().chain([(Impurity::SquaredError, 0), (Impurity::Poisson, 0)]);
    criteria.flat_map(move |criterion| policies.map(|policy| (criterion, policy))).zip(0..).flat_map(
        |((criterion, missing), seed)| {
            [false, true].map(|is_weighted| {
                let is_multiway = seed % 4 == 0;
                let params = Params { missing, is_multiway, max_depth: 9, ..Params::default() };
                (Example::new(1500, criterion, is_weighted, seed), params)
            })
        },
    )
}
