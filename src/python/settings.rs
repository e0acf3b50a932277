//! Converts the Python package's `Settings`, already validated there, to `Params`.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::{Result, require};
use crate::model::label::Costs;
use crate::model::rule::Rule;
use crate::params::{ForcedSplit, Impurity, Interactions, MissingPolicy, Params, RowLimit, Selection};
use crate::prune::Metric;

#[derive(FromPyObject)]
pub struct Settings<'py> {
    criterion: String,
    missing: String,
    max_surrogates: usize,
    is_multiway: bool,
    random_splitter: bool,
    monotonic: Vec<i8>,
    interactions: Option<InteractionSetting>,
    pub ordinal: Vec<(usize, Vec<u32>)>,
    forced: Vec<ForcedSetting>,
    max_depth: Option<usize>,
    min_samples_split: (f64, bool),
    min_samples_leaf: (f64, bool),
    min_weight_fraction_leaf: f64,
    max_features: Option<usize>,
    max_leaf_nodes: Option<usize>,
    min_impurity_decrease: f64,
    min_gain: f64,
    seed: u64,
    pub ccp_alpha: f64,
    pub folds: Vec<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>)>,
    pub uses_1se_rule: bool,
    pub uses_brier: bool,
    pub costs: CostRows,
    pub pessimism: Option<(f64, f64, bool)>,
    pub n_jobs: Option<isize>,
}

#[derive(FromPyObject)]
enum InteractionSetting {
    AtMost(usize),
    Within(Vec<Vec<usize>>),
}

/// The feature, a threshold or whether each level takes the second branch, the children, and the name.
#[derive(FromPyObject)]
struct ForcedSetting(usize, Option<f64>, Option<Vec<bool>>, Vec<Option<usize>>, String);

impl ForcedSetting {
    fn split(&self) -> ForcedSplit {
        let Self(feature, threshold, sides, children, name) = self;
        let subset = sides.as_ref().map(|sides| Rule::Subset((0..).zip(sides.iter().copied()).collect()));
        let rule = threshold.map(|at| Rule::Threshold { at, margin: 0.0 }).or(subset);
        ForcedSplit { feature: *feature, rule, children: children.clone(), name: name.clone() }
    }
}

/// A cost matrix, if there is one.
#[derive(FromPyObject)]
pub struct CostRows(Option<Vec<Vec<f64>>>);

impl CostRows {
    /// For one target of `n_classes`.
    pub fn read(&self, n_classes: usize) -> Result<Option<Costs>> {
        require(
            self.0.as_ref().is_none_or(|rows| rows.len() == n_classes),
            "The costs do not suit the classes.",
        )?;
        self.0.as_deref().map(Costs::new).transpose()
    }
}

pub fn metric(uses_brier: bool, costs: &Option<Costs>) -> Metric<'_> {
    if uses_brier { Metric::Brier } else { Metric::Error(costs.as_ref()) }
}

pub fn unknown(name: &str) -> PyErr {
    PyValueError::new_err(format!("The core has no setting {name:?}."))
}

impl Settings<'_> {
    pub fn params(&self) -> PyResult<(Impurity, Params)> {
        let (impurity, selection) = match self.criterion.as_str() {
            "gini" => (Impurity::Gini, Selection::Gain),
            "entropy" => (Impurity::Entropy, Selection::Gain),
            "gain_ratio" => (Impurity::Entropy, Selection::GainRatio),
            "c45" => (Impurity::Entropy, Selection::C45),
            "squared_error" => (Impurity::SquaredError, Selection::Gain),
            "absolute_error" => (Impurity::AbsoluteError, Selection::Gain),
            "poisson" => (Impurity::Poisson, Selection::Gain),
            other => return Err(unknown(other)),
        };
        let missing = match self.missing.as_str() {
            "separate" | "error" => MissingPolicy::Separate,
            "surrogate" => MissingPolicy::Surrogate(self.max_surrogates),
            "fractional" => MissingPolicy::Fractional,
            other => return Err(unknown(other)),
        };
        let limit =
            |(amount, is_share)| if is_share { RowLimit::Share(amount) } else { RowLimit::Count(amount) };
        let params = Params {
            selection,
            missing,
            is_multiway: self.is_multiway,
            random_splitter: self.random_splitter,
            monotonic: self.monotonic.clone(),
            interactions: match &self.interactions {
                None => Interactions::Any,
                Some(InteractionSetting::AtMost(count)) => Interactions::AtMost(*count),
                Some(InteractionSetting::Within(groups)) => Interactions::Within(groups.clone()),
            },
            forced: self.forced.iter().map(ForcedSetting::split).collect(),
            max_depth: self.max_depth.unwrap_or(usize::MAX),
            min_samples_split: limit(self.min_samples_split),
            min_samples_leaf: limit(self.min_samples_leaf),
            min_weight_fraction_leaf: self.min_weight_fraction_leaf,
            max_features: self.max_features.unwrap_or(usize::MAX),
            max_leaf_nodes: self.max_leaf_nodes.unwrap_or(usize::MAX),
            min_impurity_decrease: self.min_impurity_decrease,
            min_gain: self.min_gain,
            seed: self.seed,
            // `Booster::new` sets these.
            min_weight_leaf: 0.0,
            requires_gain: false,
            regularizes_levels: false,
        };
        Ok((impurity, params))
    }
}
