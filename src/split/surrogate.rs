//! Surrogates: rules on other features that best imitate a split, for rows where its feature is missing.

use super::{NodeSearch, threshold_between};
use crate::data::{Feature, with_ranks};
use crate::error::Result;
use crate::impurity::{Criterion, Sample};
use crate::model::rule::{Rule, Surrogate};
use crate::node_index::{Column, NodeIndex, sorted};
use crate::util::numeric::TIE_TOLERANCE;
use crate::util::parallel::Workers;
use crate::util::sort::Entry;

/// The rows of one rank that took one branch of the primary split. Rows whose primary feature is missing have
/// no vote, but their values still mark where cuts lie.
#[derive(Clone, Copy, Default)]
struct Votes {
    rank: u32,
    branch: u32,
    voters: u32,
    weight: i64,
}

/// A rule, the primary branch that each of its branches maps to, and the weight on which the two agree.
type ScoredRule = (Rule, Vec<u32>, i64);

/// The votes on one feature, in the order of its known values.
struct FeatureVotes<'a> {
    feature: &'a Feature,
    votes: Vec<Votes>,
    /// The voters' weight in each branch.
    totals: Vec<i64>,
    tolerance: i64,
}

impl<C: Criterion> NodeSearch<'_, C> {
    /// The surrogates that beat always taking the heaviest branch, best first. `branches` holds each row's
    /// branch, or a larger number if its primary feature is missing. `weights` is the weight in each branch.
    pub fn surrogates(
        &self,
        columns: &[&Column<C>],
        branches: &[u32],
        weights: &[f64],
        workers: &Workers,
    ) -> Result<Vec<Surrogate>> {
        let known: f64 = weights.iter().sum();
        let tolerance = (TIE_TOLERANCE * known) as i64;
        let heaviest = weights.iter().copied().fold(0.0, f64::max) as i64;
        let mut all_votes =
            Vec::from_iter((0..weights.len() as u32).map(|branch| Votes { branch, ..Votes::default() }));
        for (&branch, sample) in branches.iter().zip(&self.node.samples) {
            if let Some(votes) = all_votes.get_mut(branch as usize) {
                (votes.voters, votes.weight) = (votes.voters + 1, votes.weight + sample.weight());
            }
        }
        let rules = workers.map(columns, |column| {
            let feature = &self.splitter.data.features[column.feature];
            let votes = self.votes(column, branches, &all_votes);
            let mut totals = vec![0; weights.len()];
            votes.iter().for_each(|votes| totals[votes.branch as usize] += votes.weight);
            let votes = FeatureVotes { feature, votes, totals, tolerance };
            let scored = if feature.is_categorical { Some(votes.by_levels()) } else { votes.by_threshold() };
            Ok(scored.filter(|it| it.2 > heaviest + tolerance).map(|it| (column.feature as u32, it)))
        })?;
        let mut kept = Vec::from_iter(rules.into_iter().flatten());
        kept.sort_by_key(|(_, scored)| -scored.2);
        for tied in kept.chunk_by_mut(|a, b| a.1.2 - b.1.2 <= tolerance) {
            tied.sort_by_key(|&(feature, _)| feature);
        }
        let surrogate = |(feature, (rule, branches, weight)): (u32, ScoredRule)| Surrogate {
            feature,
            rule,
            branches,
            agreement: (weight as f64 / known).min(1.0),
        };
        Ok(kept.into_iter().map(surrogate).collect())
    }

    /// The votes by rank of the column's feature. `all_votes` holds the node's totals for each branch.
    fn votes(&self, column: &Column<C>, branches: &[u32], all_votes: &[Votes]) -> Vec<Votes> {
        let n_branches = all_votes.len();
        let (feature, node) = (&self.splitter.data.features[column.feature], self.node);
        let vote = |rank: u32, at: usize| match branches[at] {
            branch if (branch as usize) < n_branches => {
                Votes { rank, branch, voters: 1, weight: node.samples[at].weight() }
            }
            _ => Votes { rank, ..Votes::default() },
        };
        let in_order = |entries: &[Entry]| {
            let mut votes = Vec::from_iter(entries.iter().map(|entry| vote(entry.key(), entry.row())));
            if let Some(rank) = feature.zero_rank().filter(|_| entries.len() < branches.len()) {
                let mut zeros = Vec::from_iter(all_votes.iter().map(|&votes| Votes { rank, ..votes }));
                for vote in &votes {
                    zeros[vote.branch as usize].voters -= vote.voters;
                    zeros[vote.branch as usize].weight -= vote.weight;
                }
                let at = votes.partition_point(|vote| vote.rank < rank);
                votes.splice(at..at, zeros);
            }
            votes.truncate(votes.partition_point(|vote| vote.rank < feature.missing_rank));
            votes
        };
        if let NodeIndex::Sorted(entries) = &column.index {
            return in_order(entries);
        }
        if feature.zero_rank().is_some() || feature.n_ranks() * n_branches > 2 * node.rows.len() {
            return in_order(&sorted(feature, &node.rows));
        }
        let mut tally = vec![Votes { rank: u32::MAX, ..Votes::default() }; feature.n_ranks() * n_branches];
        with_ranks!(&feature.ranks, rank_of => {
            for (at, &id) in node.rows.ids.iter().enumerate() {
                let vote = vote(rank_of(id), at);
                let sum = &mut tally[vote.rank as usize * n_branches + vote.branch as usize];
                *sum = Votes { voters: sum.voters + vote.voters, weight: sum.weight + vote.weight, ..vote };
            }
        });
        tally.retain(|votes| votes.rank < feature.missing_rank);
        tally
    }
}

impl FeatureVotes<'_> {
    /// Each side of a cut follows its own majority, which covers both directions of a binary primary.
    fn by_threshold(&self) -> Option<ScoredRule> {
        let votes = &self.votes;
        let mut weights = vec![0; self.totals.len()];
        // The largest weight of one branch among the votes from each position on.
        let mut majority_above = vec![0; votes.len() + 1];
        for (at, vote) in votes.iter().enumerate().rev() {
            weights[vote.branch as usize] += vote.weight;
            majority_above[at] = majority_above[at + 1].max(weights[vote.branch as usize]);
        }
        weights.fill(0);
        let n_voters: u32 = votes.iter().map(|votes| votes.voters).sum();
        let (mut voters_below, mut majority_below) = (0, 0);
        let (mut best, mut best_so_far) = (None, -1);
        for (pair, cut) in votes.windows(2).zip(1..) {
            weights[pair[0].branch as usize] += pair[0].weight;
            majority_below = majority_below.max(weights[pair[0].branch as usize]);
            voters_below += pair[0].voters;
            let agreeing = majority_below + majority_above[cut];
            if (agreeing > best_so_far) & (pair[0].rank != pair[1].rank)
                && voters_below.min(n_voters - voters_below) >= 2
            {
                (best, best_so_far) = (Some((cut, agreeing)), agreeing + self.tolerance);
            }
        }
        let (cut, agreeing) = best?;
        weights.fill(0);
        let branches = [&votes[..cut], &votes[cut..]].map(|side| self.majority(side, &mut weights).0);
        Some((
            threshold_between(self.feature, [votes[cut - 1].rank, votes[cut].rank], None),
            branches.into(),
            agreeing,
        ))
    }

    fn by_levels(&self) -> ScoredRule {
        let (mut levels, mut branches, mut agreeing) = (Vec::new(), Vec::new(), 0);
        let mut weights = vec![0; self.totals.len()];
        for votes in self.votes.chunk_by(|a, b| a.rank == b.rank) {
            let (branch, weight) = self.majority(votes, &mut weights);
            if weight > 0 {
                levels.push(self.feature.value_of_rank(votes[0].rank) as u32);
                branches.push(branch);
                agreeing += weight;
            }
        }
        (Rule::Multiway(levels.into()), branches, agreeing)
    }

    /// The branch with the most weight in `votes`, and that weight. Ties go to the branch that is heavier
    /// overall, then to the first. `weights` is scratch space, all zeros before and after.
    fn majority(&self, votes: &[Votes], weights: &mut [i64]) -> (u32, i64) {
        votes.iter().for_each(|votes| weights[votes.branch as usize] += votes.weight);
        let branches = votes.iter().map(|votes| votes.branch as usize);
        let most = branches.clone().map(|branch| weights[branch]).max().unwrap_or(0);
        let enough = (most - (TIE_TOLERANCE * most as f64) as i64).max(1);
        let tied = branches.clone().filter(|&branch| weights[branch] >= enough);
        let most_overall = tied.clone().map(|branch| self.totals[branch]).max().unwrap_or(0);
        let winner = tied.filter(|&branch| self.totals[branch] >= most_overall - self.tolerance).min();
        branches.for_each(|branch| weights[branch] = 0);
        (winner.unwrap_or(0) as u32, most)
    }
}
