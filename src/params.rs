//! The settings of the grower. CART, ID3 and C4.5 differ only in these.

use serde::{Deserialize, Serialize};

use crate::model::rule::Rule;

/// scikit-learn's `criterion`. A `match` on it names every variant, so that a new one cannot pass for an old one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Impurity {
    Gini,
    Entropy,
    SquaredError,
    AbsoluteError,
    Poisson,
}

/// How the winner is picked from each feature's best split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Selection {
    Gain,
    GainRatio,
    /// Gain ratio with C4.5's corrections. Weights count as rows, and `min_samples_leaf` is a weight.
    C45,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MissingPolicy {
    Separate,
    /// Keeps at most this many surrogates a node.
    Surrogate(usize),
    Fractional,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RowLimit {
    Count(f64),
    /// A share of the training rows, rounded up.
    Share(f64),
}

/// Which features may be tested on one path from the root.
#[derive(Clone, Debug, PartialEq)]
pub enum Interactions {
    Any,
    AtMost(usize),
    /// Only features of a single one of these groups. Every feature is in some group.
    Within(Vec<Vec<usize>>),
}

/// A split that is made whatever the stopping rules say.
#[derive(Clone, Debug)]
pub struct ForcedSplit {
    pub feature: usize,
    /// It must place every known value. `None` asks for the feature's best split.
    pub rule: Option<Rule>,
    /// For each branch, its own forced split's position in `Params::forced`. Empty if no branch has one.
    pub children: Vec<Option<usize>>,
    /// What an error calls it.
    pub name: String,
}

/// `split::strategy` must say which kernels honour each field.
#[derive(Clone, Debug)]
pub struct Params {
    pub selection: Selection,
    /// Each feature offers one split drawn at random, rather than its best.
    pub random_splitter: bool,
    /// For each feature, whether predictions must rise (1) or fall (-1) with it. Empty if none must.
    pub monotonic: Vec<i8>,
    pub interactions: Interactions,
    /// The top of the tree, with the root first.
    pub forced: Vec<ForcedSplit>,
    pub missing: MissingPolicy,
    /// A branch for each level, rather than a subset against the rest.
    pub is_multiway: bool,
    /// Whether subsets of levels are restricted and penalized, which boosting needs to avoid overfitting.
    pub regularizes_levels: bool,
    pub max_depth: usize,
    pub min_samples_split: RowLimit,
    pub min_samples_leaf: RowLimit,
    pub min_weight_fraction_leaf: f64,
    /// The same limit as an absolute weight. In boosting, weights are hessians.
    pub min_weight_leaf: f64,
    pub max_features: usize,
    pub max_leaf_nodes: usize,
    /// The least decrease in weight × impurity, divided by the root's weight.
    pub min_impurity_decrease: f64,
    /// The least decrease in weight × impurity, divided by the node's own weight.
    pub min_gain: f64,
    /// Whether a split that gains nothing is refused. CART takes it, and so learns XOR.
    pub requires_gain: bool,
    pub seed: u64,
}

impl Impurity {
    pub fn is_for_classes(self) -> bool {
        match self {
            Self::Gini | Self::Entropy => true,
            Self::SquaredError | Self::AbsoluteError | Self::Poisson => false,
        }
    }
}

impl RowLimit {
    pub fn of(self, n_rows: usize) -> f64 {
        match self {
            Self::Count(count) => count,
            Self::Share(share) => (share * n_rows as f64).ceil(),
        }
    }
}

impl Default for Params {
    /// A fully grown CART tree.
    fn default() -> Self {
        Self {
            random_splitter: false,
            monotonic: Vec::new(),
            interactions: Interactions::Any,
            forced: Vec::new(),
            selection: Selection::Gain,
            missing: MissingPolicy::Separate,
            is_multiway: false,
            regularizes_levels: false,
            max_depth: usize::MAX,
            min_samples_split: RowLimit::Count(2.0),
            min_samples_leaf: RowLimit::Count(1.0),
            min_weight_fraction_leaf: 0.0,
            min_weight_leaf: 0.0,
            max_features: usize::MAX,
            max_leaf_nodes: usize::MAX,
            min_impurity_decrease: 0.0,
            min_gain: 0.0,
            requires_gain: false,
            seed: 0,
        }
    }
}

impl Params {
    /// 1 if predictions must rise with the feature, -1 if they must fall, and otherwise 0.
    pub fn direction(&self, feature: usize) -> i8 {
        self.monotonic.get(feature).copied().unwrap_or(0)
    }
}

/// Row counts this close are equal, since fractional rows round. C4.5 uses it for weights and gains too.
pub const COUNT_TOLERANCE: f64 = 1e-6;
