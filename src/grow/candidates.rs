//! Every feature's best split at one node, for reports rather than for growth.

use super::branch_rows::divide_rows;
use super::{Grower, PendingNode, SearchState, Start};
use crate::error::Result;
use crate::impurity::{Criterion, Response};
use crate::model::rule::Split;
use crate::node_index::{Column, NodeRows};
use crate::params::{MissingPolicy, Selection};
use crate::split::{Candidate, Splitter};
use crate::util::parallel::INLINE;

impl<C: Criterion> Grower<'_, C> {
    /// Each feature's best gain, or gain ratio if that is how features are selected.
    pub(super) fn gains(&self, root: PendingNode<C>) -> Result<Vec<f64>> {
        let Splitter { data, units, params, .. } = self.splitter;
        let Some(SearchState { node, mut columns }) = root.state.map(|state| *state) else {
            return Ok(vec![0.0; data.features.len()]);
        };
        let search = self.splitter.search(&node, &root.summary, &root.context);
        let gain = |candidate: Candidate| match params.selection {
            Selection::Gain => units.real_impurity(search.gain(&candidate)),
            _ => search.gain_ratio(&candidate),
        };
        let candidates = search.each_best(&mut columns, self.splitter.workers)?;
        Ok(candidates.into_iter().map(|it| it.map_or(0.0, gain)).collect())
    }

    /// The best split of each feature that has one, whatever the stopping rules, and the impurity decrease
    /// from the node to its children.
    pub(super) fn candidates(&self, Start { rows, context }: Start) -> Result<Vec<(Split, f64)>> {
        let Splitter { data, units, params, task, workers, .. } = self.splitter;
        let pending = PendingNode { summary: self.response.summarize(&rows), context, state: None };
        let node = NodeRows::new(self.criterion.clone(), self.response, rows, &pending.summary);
        let mut state = SearchState { node, columns: (0..data.features.len()).map(Column::new).collect() };
        let search = self.splitter.search(&state.node, &pending.summary, &pending.context);
        let candidates = search.each_best(&mut state.columns, workers)?;
        workers.map(candidates.into_iter().flatten(), |candidate| {
            let scores_all =
                params.missing == MissingPolicy::Separate || !data.features[candidate.feature].has_missing;
            if scores_all && params.selection != Selection::C45 {
                return Ok((candidate.split(&self.splitter), units.real_impurity(search.gain(&candidate))));
            }
            // The search's own figure leaves out rows with a missing value, or has C4.5's correction.
            let (split, branches) = self.route(&pending, &state, &candidate, &INLINE)?;
            let children = divide_rows(state.node.rows.clone(), &branches, split.n_branches(), self.response);
            let stats = &pending.summary.stats;
            let decrease = stats.cost()
                - children.iter().map(|it| self.response.summarize(it).stats.cost()).sum::<f64>();
            let gain = if decrease > stats.tie_tolerance(task) { decrease / stats.weight } else { 0.0 };
            Ok((split, units.real_impurity(gain)))
        })
    }
}
