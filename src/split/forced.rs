//! A split that the user has chosen. Only its missing route, or its cut if none is given, is searched for.

use super::{Candidate, CutAt, Division, FeatureSearch, NodeSearch, admitted};
use crate::data::Feature;
use crate::impurity::{Criterion, Size, add};
use crate::model::rule::{Route, Rule};
use crate::node_index::Column;

/// The error completes "... cannot be made, since".
type Made<T> = Result<T, String>;

const NO_ROWS: &str = "it leaves a branch without rows";

impl<C: Criterion> NodeSearch<'_, C> {
    /// The candidate for `Params::forced[number]`.
    #[cold]
    pub fn forced(mut self, number: usize) -> Made<Candidate> {
        let forced = &self.splitter.params.forced[number];
        let (mut column, feature) =
            (Column::new(forced.feature), &self.splitter.data.features[forced.feature]);
        let candidate = match &forced.rule {
            Some(rule) => {
                self.least = Size { rows: 1, weight: 1 };
                let made =
                    self.with_feature_search(&mut column, |it| Some(it.by_rule(feature, rule, number)));
                let (decrease, division) = made.ok_or(NO_ROWS)??;
                Candidate { feature: forced.feature, decrease, division }
            }
            None => {
                self.draws_cuts = false;
                let best = self.best_of(&mut column, f64::NEG_INFINITY);
                let best =
                    best.ok_or("the column has no split of those rows within the estimator's limits")?;
                self.evened(best, &mut [column])
            }
        };
        match (forced.children.len(), candidate.weights().len()) {
            (n_listed, n_branches) if n_listed > 0 && n_listed != n_branches => {
                Err(format!("it lists {n_listed} children and has {n_branches} branches"))
            }
            _ => Ok(candidate),
        }
    }
}

impl<C: Criterion> FeatureSearch<'_, C> {
    /// Missing values go to the better branch, and in a tie to the second.
    fn by_rule(&self, feature: &Feature, rule: &Rule, number: usize) -> Made<(f64, Division)> {
        let mut first = self.criterion.zero();
        self.values.for_each_level(|rank, level| {
            if rule.route(feature.value_of_rank(rank)) == Some(Route::Branch(0)) {
                level.add_to(&mut first);
            }
        });
        let mut routes = vec![(first.clone(), self.values.missing.as_ref().map(|_| 1))];
        if let Some(missing) = &self.values.missing {
            add(&mut first, missing);
            routes.push((first, Some(0)));
        }
        let (total, least) = (self.criterion.size(self.scored), self.node_search.least);
        routes.retain(|(first, _)| admitted(self.criterion.size(first), total, least).is_some());
        routes.first().ok_or(NO_ROWS)?;
        let cuts = routes
            .into_iter()
            .filter_map(|(first, branch)| self.single_cut(first, CutAt::Forced(number), branch));
        match cuts.reduce(|best, next| if next.0 > best.0 + self.node_search.tolerance { next } else { best })
        {
            None => {
                Err("its branches would break monotonic_cst, which for classes is on the second one's share"
                    .into())
            }
            Some((f64::NEG_INFINITY, _)) => {
                Err("a branch would have only zeros, which Poisson does not allow".into())
            }
            Some(best) => Ok(best),
        }
    }
}
