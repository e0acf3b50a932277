//! Boosting on one shard: its scores, their gradients, and the histograms of those.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::node_ranges::NodeRanges;
use super::samples::Samples;
use super::{Progress, Shard};
use crate::data::targets::Labels;
use crate::ensemble::boost::gradients::{FixedPoint, RoundGradients, probed_rows};
use crate::ensemble::boost::{Loss, Outcomes, subsample};
use crate::error::Result;
use crate::grow::{Routing, TreeRequest, Wanted};
use crate::util::exact_sum::ExactSum;
use crate::util::numeric::Random;
use crate::util::parallel::INLINE;
use crate::util::totals::Totals;

/// Gradients are computed for this many rows at a time, which stay in the cache until they are encoded.
const BLOCK_ROWS: usize = 1 << 11;

/// What is the same in every request of a fit.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    pub loss: Loss,
    pub baseline: Vec<f64>,
    /// Over all shards.
    pub n_trained: usize,
    pub subsample: f64,
    pub seed: u64,
}

/// A tree in terms of ranks, with what each node adds to the score of a row that ends there.
#[derive(Clone, Serialize, Deserialize)]
pub struct RankTree {
    pub routings: Vec<Routing>,
    pub values: Vec<f64>,
}

/// A question about the scores after `n_rounds`.
#[derive(Serialize, Deserialize)]
pub struct Request<'a> {
    pub setting: Cow<'a, Setting>,
    pub n_rounds: usize,
    /// The trees of the latest rounds, or of all.
    pub rounds: Cow<'a, [Vec<RankTree>]>,
    pub question: Question,
}

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// The weight of each class, or else the weight and the weighted sum of the labels. Weights are first
    /// multiplied by this.
    Baseline(f64),
    /// `soundness`, the largest gradient and hessian, the `probed_rows` of each, and any `losses`. Given a
    /// guess at the fixed point, it adds the roots' histograms, which saves a round trip if the guess holds.
    Survey { wants_losses: bool, guess: Option<FixedPoint> },
    /// For each score, the sums of the magnitudes of its gradients and of its hessians.
    Magnitudes,
    /// For each score, the nodes of its tree.
    Histograms(Vec<FixedPoint>, Vec<TreeRequest>),
    /// The `soundness` and the `losses` that these trees would give.
    Trial(Vec<RankTree>),
}

/// What a shard keeps between the requests of one round.
#[derive(Default)]
pub struct Round {
    samples: Samples,
    /// The rows that take no part.
    left_out: Vec<u32>,
}

impl Request<'_> {
    pub(super) fn answer(
        self,
        shard: &Shard,
        n_before: usize,
        progress: &mut Progress,
    ) -> Result<Option<Vec<u8>>> {
        let Labels::Numbers(labels) = &shard.labels else { unreachable!("boosting's labels are floats") };
        let outcomes = Outcomes { labels, weights: shard.weights.as_deref() };
        let mut work =
            Work { shard, outcomes, n_before, setting: &self.setting, progress, reply: Vec::new() };
        if let Question::Baseline(scale) = self.question {
            work.weigh_labels(scale);
            return Ok(Some(work.reply));
        }
        if !work.catch_up(self.n_rounds, &self.rounds) {
            return Ok(None);
        }
        match self.question {
            Question::Baseline(_) => unreachable!(),
            Question::Survey { wants_losses, guess } => work.survey(wants_losses, guess)?,
            Question::Magnitudes => work.magnitudes()?,
            Question::Histograms(scales, trees) => work.histograms(&scales, trees)?,
            Question::Trial(trees) => {
                let mut scores = work.progress.scores.clone();
                work.add(&trees, &mut scores);
                work.soundness(&scores).pack(&mut work.reply);
                work.losses(&scores).pack(&mut work.reply);
            }
        }
        Ok(Some(work.reply))
    }
}

struct Work<'a> {
    shard: &'a Shard,
    outcomes: Outcomes<'a>,
    n_before: usize,
    setting: &'a Setting,
    progress: &'a mut Progress,
    reply: Vec<u8>,
}

impl Work<'_> {
    fn weigh_labels(&mut self, scale: f64) {
        let (loss, labels) = (self.setting.loss, self.outcomes.labels);
        let mut sums = vec![ExactSum::default(); loss.n_scores().max(2)];
        for (row, &label) in labels[..self.shard.n_trained].iter().enumerate() {
            let weight = self.outcomes.weight(row) * scale;
            if loss.has_classes() {
                sums[label as usize].add(weight);
            } else {
                sums[0].add(weight);
                sums[1].add(weight * label);
            }
        }
        Totals::of_exact(&sums).pack(&mut self.reply);
    }

    /// Brings the scores to `n_rounds`, unless that takes more than these last `rounds`.
    fn catch_up(&mut self, n_rounds: usize, rounds: &[Vec<RankTree>]) -> bool {
        if self.progress.scores.is_empty() || self.progress.n_rounds > n_rounds {
            *self.progress = Progress::new(self.setting.baseline.repeat(self.shard.data.n_rows), 0);
        }
        let Some(n_known) = rounds.len().checked_sub(n_rounds - self.progress.n_rounds) else { return false };
        let mut scores = std::mem::take(&mut self.progress.scores);
        for trees in &rounds[n_known..] {
            self.add(trees, &mut scores);
            self.progress.round.samples.end_round(&self.shard.data);
        }
        (self.progress.scores, self.progress.n_rounds) = (scores, n_rounds);
        true
    }

    /// Adds the trees of the current round to `scores`.
    fn add(&mut self, trees: &[RankTree], scores: &mut [f64]) {
        let (data, Progress { round, nodes, .. }) = (&self.shard.data, &mut *self.progress);
        let mut others = NodeRanges::default();
        for (score, RankTree { routings, values }) in trees.iter().enumerate() {
            let grown = nodes
                .get_mut(score)
                .filter(|it| !round.samples.scales().is_empty() && it.can_follow(routings));
            match grown {
                Some(_) => others.reset(round.left_out.iter().copied()),
                None => others.reset(0..data.n_rows as u32),
            }
            for nodes in grown.into_iter().chain([&mut others]) {
                nodes.follow(routings, data);
                for (node, value) in values.iter().enumerate() {
                    nodes.of(node).iter().for_each(|&id| scores[id as usize * trees.len() + score] += value);
                }
            }
        }
    }

    /// Its one sum is above 0 if some training row's prediction is not finite.
    fn soundness(&self, scores: &[f64]) -> Totals {
        let loss = self.setting.loss;
        let are_sound = loss.are_sound(&scores[..self.shard.n_trained * loss.n_scores()]);
        Totals { sums: vec![i64::from(!are_sound)], maxima: Vec::new() }
    }

    /// The weighted loss and the weight of the training rows, and then of those held out.
    fn losses(&self, scores: &[f64]) -> Totals {
        let (loss, outcomes) = (self.setting.loss, self.outcomes);
        let sums = |rows: Range<usize>| {
            let of_row = |row: usize| {
                loss.of(outcomes.labels[row], &scores[row * loss.n_scores()..][..loss.n_scores()])
            };
            let losses = rows.clone().map(|row| outcomes.weight(row) * of_row(row));
            [ExactSum::of(losses), ExactSum::of(rows.map(|row| outcomes.weight(row)))]
        };
        let parts = [0..self.shard.n_trained, self.shard.n_trained..self.shard.data.n_rows];
        Totals::of_exact(parts.map(sums).as_flattened())
    }

    /// Calls `visit` with each block's first row and gradients, and then begins the round if given `scales`.
    fn scan(&mut self, scales: &[FixedPoint], mut visit: impl FnMut(usize, &RoundGradients)) -> Result<()> {
        let (loss, Progress { scores, round, .. }) = (self.setting.loss, &mut *self.progress);
        round.samples.begin_round(scales);
        let blocks = scores[..self.shard.n_trained * loss.n_scores()].chunks(BLOCK_ROWS * loss.n_scores());
        for (scores, first) in blocks.zip((0..).step_by(BLOCK_ROWS)) {
            let Outcomes { labels, weights } = self.outcomes;
            let outcomes = Outcomes { labels: &labels[first..], weights: weights.map(|it| &it[first..]) };
            let gradients = RoundGradients::new(loss, outcomes, scores, &INLINE)?;
            visit(first, &gradients);
            round.samples.extend(&gradients)?;
        }
        self.draw_rows(scales.len());
        Ok(())
    }

    fn survey(&mut self, wants_losses: bool, guess: Option<FixedPoint>) -> Result<()> {
        let (n_before, n_trained) = (self.n_before, self.shard.n_trained);
        let (probed, mut largest) = (Vec::from_iter(probed_rows(self.setting.n_trained)), [0.0f64; 2]);
        let mut probes = vec![[0.0; 2]; probed.len()];
        let scales = guess.map_or(Vec::new(), |guess| vec![guess; self.setting.loss.n_scores()]);
        self.scan(&scales, |first, gradients| {
            largest = [0, 1].map(|part| largest[part].max(gradients.largest[part]));
            let rows = n_before + first..n_before + n_trained.min(first + BLOCK_ROWS);
            for (probe, row) in probes.iter_mut().zip(&probed).filter(|(_, row)| rows.contains(row)) {
                *probe = gradients.sizes(row - rows.start);
            }
        })?;
        let maxima = [&largest, probes.as_flattened()].concat();
        Totals { maxima, ..self.soundness(&self.progress.scores) }.pack(&mut self.reply);
        if wants_losses {
            self.losses(&self.progress.scores).pack(&mut self.reply);
        }
        self.histograms(
            &scales,
            scales.iter().map(|_| TreeRequest::of_root(Wanted::Histograms(Default::default()))).collect(),
        )
    }

    fn magnitudes(&mut self) -> Result<()> {
        let mut sums = vec![[ExactSum::default(); 2]; self.setting.loss.n_scores()];
        self.scan(&[], |_, gradients| {
            for (score, sums) in sums.iter_mut().enumerate() {
                (0..2)
                    .for_each(|part| gradients.magnitudes(score, part).for_each(|size| sums[part].add(size)));
            }
        })?;
        sums.iter().for_each(|sums| Totals::of_exact(sums).pack(&mut self.reply));
        Ok(())
    }

    fn histograms(&mut self, scales: &[FixedPoint], trees: Vec<TreeRequest>) -> Result<()> {
        // A finished tree has no queries, and no routings either.
        let can_follow = |(nodes, tree): (&NodeRanges, &TreeRequest)| {
            tree.queries.is_empty() || nodes.can_follow(&tree.routings)
        };
        if !(self.progress.round.samples.scales() == scales
            && self.progress.nodes.iter().zip(&trees).all(can_follow))
        {
            self.scan(scales, |_, _| {})?;
        }
        let Progress { round, nodes, .. } = &mut *self.progress;
        for (score, (nodes, tree)) in
            nodes.iter_mut().zip(trees).enumerate().filter(|(_, (_, it))| !it.queries.is_empty())
        {
            nodes.follow(&tree.routings, &self.shard.data);
            for query in &tree.queries {
                round.samples.count(&self.shard.data, score, nodes.of(query.node)).pack(&mut self.reply);
            }
        }
        Ok(())
    }

    /// Starts the trees on the rows that a fit on one machine would draw.
    fn draw_rows(&mut self, n_trees: usize) {
        let Setting { subsample: share, n_trained, seed, .. } = *self.setting;
        let (random, own) =
            (Random(seed).fork(self.progress.n_rounds as u64), 0..self.shard.n_trained as u32);
        let Progress { nodes, round: Round { left_out, .. }, .. } = &mut *self.progress;
        nodes.resize_with(n_trees, NodeRanges::default);
        let Some((first, others)) = nodes.split_first_mut() else { return };
        left_out.clear();
        if share < 1.0 {
            let draws = own.clone().zip(subsample(share, n_trained, random, self.n_before));
            first.reset(draws.filter_map(|(id, is_drawn)| {
                left_out.extend((!is_drawn).then_some(id));
                is_drawn.then_some(id)
            }));
        } else {
            first.reset(own.clone());
        }
        others.iter_mut().for_each(|nodes| nodes.reset(first.of(0).iter().copied()));
        left_out.extend(own.end..self.shard.data.n_rows as u32);
    }
}
