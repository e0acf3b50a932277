//! Where a split sends a row: the one routing rule for training, pruning and prediction.

use std::collections::BTreeMap;

/// A test of one feature's value. Levels are codes, in ascending order.
#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// `value <= at` takes the first branch. Any threshold within `margin` of `at` splits the training rows
    /// in the same way, which lets displays round it.
    Threshold { at: f64, margin: f32 },
    /// The levels that the node saw, each with whether it takes the second branch.
    Subset(Box<[(u32, bool)]>),
    /// The level of each branch. An extra last branch for missing values has no entry.
    Multiway(Box<[u32]>),
}

/// Where a row goes when the rule cannot place it.
#[derive(Clone, Debug, PartialEq)]
pub enum Missing {
    Branch(u32),
    /// The row stops here, and gets this node's prediction.
    Stop,
    /// Into every branch, in proportion to the branch's training weight, as in C4.5.
    Spread,
    Surrogates(Box<Surrogates>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Surrogates {
    /// Best first.
    pub ranked: Vec<Surrogate>,
    /// The branch for a row that none of them can place.
    pub fallback: u32,
    /// The agreement of always taking `fallback`. A model file may lack it.
    pub majority: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Surrogate {
    pub feature: u32,
    pub rule: Rule,
    /// The primary split's branch for each branch of `rule`.
    pub branches: Vec<u32>,
    /// The share of the weight that it routes as the primary split does, among rows whose primary is known.
    pub agreement: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub feature: u32,
    pub rule: Rule,
    pub missing: Missing,
    /// False if it is known that no training row took the route for missing values.
    pub had_missing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Branch(u32),
    Stop,
    Spread,
}

impl Rule {
    /// `None` for a value that counts as missing here.
    #[inline]
    pub fn route(&self, value: f64) -> Option<Route> {
        if value.is_nan() {
            return None;
        }
        match self {
            Self::Threshold { at, .. } => Some(Route::Branch(u32::from(value > *at))),
            Self::Subset(levels) => {
                let found = levels.binary_search_by_key(&level_code(value), |&(level, _)| level.into());
                found.ok().map(|index| Route::Branch(levels[index].1.into()))
            }
            Self::Multiway(levels) => {
                let found = levels.binary_search_by_key(&level_code(value), |&level| level.into());
                Some(found.map_or(Route::Stop, |index| Route::Branch(index as u32)))
            }
        }
    }

    /// Whether the rule is valid for a column of `n_levels` levels, or for a numeric one if that is `None`.
    pub fn suits(&self, n_levels: Option<u32>) -> bool {
        match (self, n_levels) {
            (Self::Threshold { .. }, None) => true,
            (Self::Subset(levels), Some(n_levels)) => levels.iter().all(|&(level, _)| level < n_levels),
            (Self::Multiway(levels), Some(n_levels)) => levels.iter().all(|&level| level < n_levels),
            _ => false,
        }
    }

    /// Replaces each level by `codes[level]`. `codes` must ascend.
    fn recode(&mut self, codes: &[u32]) -> Option<()> {
        let recode = |level: &mut u32| codes.get(*level as usize).map(|&code| *level = code);
        match self {
            Self::Threshold { .. } => None,
            Self::Subset(levels) => levels.iter_mut().try_for_each(|(level, _)| recode(level)),
            Self::Multiway(levels) => levels.iter_mut().try_for_each(recode),
        }
    }

    /// Whether every known value takes the first branch, so that only missing ones take the second.
    pub fn parts_only_missing(&self) -> bool {
        match self {
            Self::Threshold { at, .. } => *at == f64::INFINITY,
            Self::Subset(levels) => levels.iter().all(|level| !level.1),
            Self::Multiway(_) => false,
        }
    }

    /// The number of branches that known values can take.
    pub fn n_branches(&self) -> usize {
        match self {
            Self::Multiway(levels) => levels.len(),
            _ => 2,
        }
    }
}

/// The margin of a threshold between two values. A NaN stands for no value on that side.
#[inline]
pub fn margin_of(at: f64, low: f64, high: f64) -> f32 {
    if at.is_finite() { ((at - low).min(high - at) as f32).next_down().max(0.0) } else { 0.0 }
}

/// Signed, because a level never seen in training arrives as -1.
fn level_code(value: f64) -> i64 {
    value as i64
}

impl Missing {
    #[inline]
    pub fn route(&self, value_of: impl Fn(usize) -> f64) -> Route {
        match self {
            Self::Branch(branch) => Route::Branch(*branch),
            Self::Stop => Route::Stop,
            Self::Spread => Route::Spread,
            Self::Surrogates(surrogates) => {
                let direction = surrogates.ranked.iter().find_map(|surrogate| surrogate.direction(&value_of));
                Route::Branch(direction.unwrap_or(surrogates.fallback))
            }
        }
    }
}

impl Surrogate {
    pub fn direction(&self, value_of: impl Fn(usize) -> f64) -> Option<u32> {
        match self.rule.route(value_of(self.feature as usize))? {
            Route::Branch(branch) => Some(self.branches[branch as usize]),
            _ => None,
        }
    }
}

impl Split {
    /// The route of the row whose feature values `value_of` gives.
    #[inline]
    pub fn route(&self, value_of: impl Fn(usize) -> f64) -> Route {
        self.rule.route(value_of(self.feature as usize)).unwrap_or_else(|| self.missing.route(value_of))
    }

    pub fn n_branches(&self) -> usize {
        match self.missing {
            Missing::Branch(branch) => self.rule.n_branches().max(branch as usize + 1),
            _ => self.rule.n_branches(),
        }
    }

    /// Whether some row can end here.
    pub fn may_stop(&self) -> bool {
        matches!(self.rule, Rule::Multiway(_)) || self.missing == Missing::Stop
    }

    /// A copy with its own feature and those of its surrogates renumbered.
    pub fn on_features(&self, renumbered: impl Fn(u32) -> u32) -> Self {
        let mut split = Self { feature: renumbered(self.feature), ..self.clone() };
        if let Missing::Surrogates(surrogates) = &mut split.missing {
            surrogates.ranked.iter_mut().for_each(|it| it.feature = renumbered(it.feature));
        }
        split
    }

    /// Its approximate size in memory.
    pub fn n_bytes(&self) -> usize {
        let n_levels = |rule: &Rule| match rule {
            Rule::Threshold { .. } => 0,
            Rule::Subset(levels) => levels.len(),
            Rule::Multiway(levels) => levels.len(),
        };
        self.rules().map(|(_, rule)| size_of::<Surrogate>() + n_levels(rule) * size_of::<(u32, bool)>()).sum()
    }

    /// Renumbers the levels of `features`, as `Rule::recode`. `None` if some level has no new code.
    pub(crate) fn recode(&mut self, features: &BTreeMap<u32, Vec<u32>>) -> Option<()> {
        self.rules_mut().try_for_each(|(feature, rule)| {
            features.get(&feature).map_or(Some(()), |codes| rule.recode(codes))
        })
    }

    /// As `rules`.
    pub(crate) fn rules_mut(&mut self) -> impl Iterator<Item = (u32, &mut Rule)> {
        let surrogates = match &mut self.missing {
            Missing::Surrogates(surrogates) => surrogates.ranked.as_mut_slice(),
            _ => &mut [],
        };
        [(self.feature, &mut self.rule)]
            .into_iter()
            .chain(surrogates.iter_mut().map(|it| (it.feature, &mut it.rule)))
    }

    /// Its own feature and rule, then those of its surrogates.
    pub fn rules(&self) -> impl Iterator<Item = (u32, &Rule)> {
        let surrogates = match &self.missing {
            Missing::Surrogates(surrogates) => surrogates.ranked.as_slice(),
            _ => &[],
        };
        [(self.feature, &self.rule)].into_iter().chain(surrogates.iter().map(|it| (it.feature, &it.rule)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unseen_level_is_missing_to_a_subset_and_stops_at_a_multiway_split() {
        let split = |rule| Split { feature: 0, rule, missing: Missing::Spread, had_missing: true };
        let subset = split(Rule::Subset([(0, false), (2, true)].into()));
        let multiway = split(Rule::Multiway([0, 2].into()));
        for unseen in [-1.0, 1.0, 3.0] {
            assert_eq!(subset.route(|_| unseen), Route::Spread);
            assert_eq!(multiway.route(|_| unseen), Route::Stop);
        }
        for split in [subset, multiway] {
            assert_eq!(split.route(|_| 2.0), Route::Branch(1));
            assert_eq!(split.route(|_| f64::NAN), Route::Spread);
        }
    }
}
