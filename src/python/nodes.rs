//! A split as plain Python values. The Python package adds the feature and level names.

use pyo3::prelude::*;

use crate::model::rule::{Missing, Rule, Split};

/// The feature, the kind, the threshold with its margin, and the level codes of each branch.
#[derive(IntoPyObject)]
pub struct RuleFacts(u32, &'static str, Option<(f64, f32)>, Vec<Vec<u32>>);

/// The rule, the kind of missing route, its branch or fallback, each surrogate's rule, branches and
/// agreement, and the fallback's agreement.
#[derive(IntoPyObject)]
pub struct SplitFacts(RuleFacts, &'static str, Option<u32>, Vec<(RuleFacts, Vec<u32>, f64)>, Option<f64>);

impl RuleFacts {
    fn new(feature: u32, rule: &Rule) -> Self {
        match rule {
            Rule::Threshold { at, margin } => Self(feature, "threshold", Some((*at, *margin)), Vec::new()),
            Rule::Subset(levels) => {
                let side =
                    |side| levels.iter().filter(|level| level.1 == side).map(|level| level.0).collect();
                Self(feature, "subset", None, vec![side(false), side(true)])
            }
            Rule::Multiway(levels) => {
                Self(feature, "multiway", None, levels.iter().map(|&level| vec![level]).collect())
            }
        }
    }
}

impl SplitFacts {
    pub fn new(split: &Split) -> Self {
        let rule = RuleFacts::new(split.feature, &split.rule);
        match &split.missing {
            Missing::Branch(branch) => Self(rule, "branch", Some(*branch), Vec::new(), None),
            Missing::Stop => Self(rule, "stop", None, Vec::new(), None),
            Missing::Spread => Self(rule, "spread", None, Vec::new(), None),
            Missing::Surrogates(surrogates) => {
                let ranked = surrogates.ranked.iter();
                let facts = ranked
                    .map(|it| (RuleFacts::new(it.feature, &it.rule), it.branches.clone(), it.agreement));
                Self(rule, "surrogates", Some(surrogates.fallback), facts.collect(), surrogates.majority)
            }
        }
    }
}
