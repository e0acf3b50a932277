//! A split as the search finds it, in ranks, and its translation into values for the tree.

use smallvec::SmallVec;

use super::Splitter;
use crate::data::{Dataset, Feature};
use crate::model::rule::{Missing, Rule, Split, margin_of};
use crate::params::{MissingPolicy, Params, Selection};
use crate::util::numeric::{first_largest, midpoint};

/// The best split of one feature.
pub struct Candidate {
    pub feature: usize,
    /// The decrease in weight × impurity, in the node's encoding.
    pub decrease: f64,
    pub(super) division: Division,
}

/// How a candidate divides the ranks, and the weight of the scored rows in each branch.
pub enum Division {
    /// `missing_branch` is `None` if no row with a missing value was scored.
    Cut {
        at: CutAt,
        missing_branch: Option<u32>,
        sides: Sides,
    },
    /// Each rank with whether it takes the second branch.
    Subset {
        sides: SmallVec<[(u32, bool); 8]>,
        weights: [f64; 2],
    },
    Multiway {
        ranks: Vec<u32>,
        weights: Vec<f64>,
    },
}

pub enum ByRank<'a> {
    /// The ranks below this take the first branch.
    Below(u32),
    /// As in `Division::Subset`.
    Sides(&'a [(u32, bool)]),
}

#[derive(Clone, Copy)]
pub enum CutAt {
    /// The ranks on either side, and the threshold if it was drawn at random.
    Between([u32; 2], Option<f64>),
    /// Known values against missing ones.
    End,
    /// By the rule of this one of `Params::forced`.
    Forced(usize),
}

/// The two branches of an admissible cut.
#[derive(Clone, Copy)]
pub struct Sides {
    pub weights: [f64; 2],
    /// Under a monotonic constraint, the midpoint of the two predictions, which bounds both subtrees.
    pub middle: Option<f64>,
}

impl Candidate {
    /// The weight of the scored rows in each branch, encoded.
    pub fn weights(&self) -> &[f64] {
        self.division.weights()
    }

    /// How the ranks of the node's known values divide, if that is in two.
    pub fn by_rank(&self) -> Option<ByRank<'_>> {
        match &self.division {
            Division::Cut { at: CutAt::Between([low, _], _), .. } => Some(ByRank::Below(low + 1)),
            Division::Subset { sides, .. } => Some(ByRank::Sides(sides)),
            _ => None,
        }
    }

    pub fn split(&self, splitter: &Splitter) -> Split {
        self.division.split(splitter.data, self.feature, splitter.params)
    }
}

impl Division {
    /// From each rank in order, with whether it is in a subset, and the weights inside and outside that.
    /// The first branch is the side that holds the first rank.
    #[inline]
    pub fn subset(members: impl Iterator<Item = (u32, bool)>, [inside, outside]: [f64; 2]) -> Self {
        let mut sides = SmallVec::<[(u32, bool); 8]>::from_iter(members);
        let is_first_inside = sides[0].1;
        sides.iter_mut().for_each(|side| side.1 ^= is_first_inside);
        Self::Subset { sides, weights: if is_first_inside { [inside, outside] } else { [outside, inside] } }
    }

    /// A cut `between` two ranks, or else between known and missing values.
    pub fn cut(between: Option<[u32; 2]>, missing_branch: Option<u32>, weights: [f64; 2]) -> Self {
        let at = between.map_or(CutAt::End, |ranks| CutAt::Between(ranks, None));
        Self::Cut { at, missing_branch, sides: Sides { weights, middle: None } }
    }

    fn weights(&self) -> &[f64] {
        match self {
            Self::Cut { sides, .. } => &sides.weights,
            Self::Subset { weights, .. } => weights,
            Self::Multiway { weights, .. } => weights,
        }
    }

    /// Converts a division of a feature's ranks to a split on its values, without surrogates.
    ///
    /// This is where training decides the route of missing values.
    #[inline]
    pub fn split(&self, data: &Dataset, number: usize, params: &Params) -> Split {
        let feature = &data.features[number];
        let level = |rank: u32| (rank != feature.missing_rank).then(|| feature.value_of_rank(rank) as u32);
        let (rule, scored_branch) = match self {
            Division::Cut { at, missing_branch, .. } => {
                let rule = match *at {
                    CutAt::End => feature
                        .ordinal_cut(u32::MAX)
                        .unwrap_or(Rule::Threshold { at: f64::INFINITY, margin: 0.0 }),
                    CutAt::Forced(number) => params.forced[number].rule.clone().expect("it has a rule"),
                    CutAt::Between(ranks, _) if params.selection == Selection::C45 => {
                        threshold_at_value(feature, ranks)
                    }
                    CutAt::Between(ranks, drawn) => threshold_between(feature, ranks, drawn),
                };
                (rule, *missing_branch)
            }
            Division::Subset { sides, .. } => {
                let missing = sides.last().filter(|last| last.0 == feature.missing_rank);
                let known = sides[..sides.len() - usize::from(missing.is_some())].iter();
                let levels = known.map(|&(rank, side)| (feature.value_of_rank(rank) as u32, side));
                (Rule::Subset(levels.collect()), missing.map(|missing| missing.1.into()))
            }
            Division::Multiway { ranks, .. } => (
                Rule::Multiway(ranks.iter().filter_map(|&rank| level(rank)).collect()),
                ranks.ends_with(&[feature.missing_rank]).then_some(ranks.len() as u32 - 1),
            ),
        };
        let missing = match (params.missing, scored_branch) {
            (_, Some(branch)) => Missing::Branch(branch),
            (MissingPolicy::Fractional, _) => Missing::Spread,
            (MissingPolicy::Separate, _) if matches!(rule, Rule::Multiway(_)) => Missing::Stop,
            _ => Missing::Branch(first_largest(self.weights()) as u32),
        };
        Split { feature: number as u32, rule, missing, had_missing: scored_branch.is_some() }
    }
}

pub(super) fn threshold_between(feature: &Feature, ranks: [u32; 2], drawn: Option<f64>) -> Rule {
    if let Some(rule) = feature.ordinal_cut(ranks[0]) {
        return rule;
    }
    let [low, high] = feature.neighbours(ranks);
    let at = drawn.unwrap_or_else(|| midpoint(low, high));
    Rule::Threshold { at, margin: margin_of(at, low, high) }
}

/// C4.5's threshold is the largest training value that does not exceed the midpoint.
fn threshold_at_value(feature: &Feature, ranks: [u32; 2]) -> Rule {
    let [low, high] = feature.neighbours(ranks);
    Rule::Threshold { at: feature.value_of_rank(feature.n_ranks_up_to(midpoint(low, high)) - 1), margin: 0.0 }
}
