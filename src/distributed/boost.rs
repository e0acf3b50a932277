//! Boosting on the client: the rounds of a `Booster`, with its passes over the rows left to the shards.

use std::borrow::Cow;

use super::Exchange;
use super::boost_shard::{Question, RankTree, Request, Setting};
use crate::ensemble::boost::gradients::{FixedPoint, check_largest, have_outliers};
use crate::ensemble::boost::{Booster, DIVERGED, Steps};
use crate::error::{Result, require};
use crate::grow::{Grown, TreeSettings, grow_from_histograms};
use crate::impurity::Gradient;
use crate::model::tree::Tree;
use crate::util::numeric::{exponent, power_of_two, scale_by};
use crate::util::totals::{Replies, Totals};

pub struct DistributedBooster {
    booster: Booster,
    setting: Setting,
    rounds: Vec<Vec<RankTree>>,
    /// The largest gradient and hessian under the current scores, and then those of some probed rows.
    sizes: Vec<[f64; 2]>,
    /// The mean loss of the training rows and of those held out, if they are watched.
    losses: Option<[f64; 2]>,
    /// The fixed point that the last survey guessed, and the roots' histograms in it.
    roots: Option<(FixedPoint, Replies<Vec<u8>>)>,
    /// For each score, the `Grown::least_decrease` of its last tree, and the unit of its gradients there.
    least_decreases: Vec<(f64, i32)>,
}

impl DistributedBooster {
    /// `booster` has the bins, and no rows.
    pub fn new(
        booster: Booster,
        (n_trained, largest_weight): (usize, f64),
        watches_losses: bool,
        exchange: &mut Exchange,
    ) -> Result<Self> {
        let (loss, subsample, seed) = (booster.loss, booster.rates.subsample, booster.params.seed);
        require(
            loss.leaf_quantile().is_none(),
            "A quantile needs the rows themselves, and not their histograms.",
        )?;
        let setting = Setting { loss, baseline: Vec::new(), n_trained, subsample, seed };
        let losses = watches_losses.then_some([f64::NAN; 2]);
        let mut this = Self {
            booster,
            setting,
            rounds: Vec::new(),
            sizes: Vec::new(),
            losses,
            roots: None,
            least_decreases: vec![(0.0, 0); loss.n_scores()],
        };
        // With weights of at most 1, no weighted label overflows.
        let scale = power_of_two(-exponent(largest_weight) - 1);
        let sums = Vec::from_iter(this.ask(Question::Baseline(scale), exchange)?.read().exact());
        this.setting.baseline = match loss.has_classes() {
            true => loss.baseline(
                (0..).zip(&sums).map(|(class, sum)| (f64::from(class), sum.total())).filter(|it| it.1 > 0.0),
            ),
            false => {
                let unit = -exponent(sums[0].total()) - 1;
                loss.baseline([(sums[1].scaled(unit) / sums[0].scaled(unit), 1.0)].into_iter())
            }
        };
        this.survey(None, exchange)?;
        Ok(this)
    }

    pub fn baseline(&self) -> &[f64] {
        &self.setting.baseline
    }

    pub fn losses(&self) -> Option<[f64; 2]> {
        self.losses
    }

    /// Grows the trees of the next round.
    pub fn round(&mut self, exchange: &mut Exchange) -> Result<Vec<Tree>> {
        let (roots, booster, number) = (self.roots.take(), &self.booster, self.rounds.len() as u64);
        let scales = self.fixed_points(exchange)?;
        let params = Vec::from_iter((0..scales.len()).map(|score| booster.params_of(number, score)));
        let gradients =
            Vec::from_iter(scales.iter().map(|&scale| booster.gradients::<Gradient<i64>>(&[], scale)));
        let trees = (0..scales.len()).map(|score| {
            let ((least, unit), response) = (self.least_decreases[score], &gradients[score]);
            let least_decrease = scale_by(least, 2 * (unit - scales[score].units[0]));
            TreeSettings { params: &params[score], response, criterion: response.clone(), least_decrease }
        });
        let mut roots = roots.filter(|(guess, _)| *guess == scales[0]).map(|(_, replies)| replies);
        let mut ask = |trees| {
            roots.take().map_or_else(|| self.ask(Question::Histograms(scales.clone(), trees), exchange), Ok)
        };
        let grown = grow_from_histograms(&booster.data, trees.collect(), &mut ask)?;
        let (mut steps, mut splits) = (Vec::new(), Vec::new());
        for (score, Grown { tree, routings, ids, least_decrease }) in grown.into_iter().enumerate() {
            steps.push(Steps::new(tree, scales[score]));
            splits.push((routings, ids));
            self.least_decreases[score] = (least_decrease, scales[score].units[0]);
        }
        steps.iter_mut().for_each(|steps| booster.limit(steps));
        let at_rate = |rate: f64| {
            Vec::from_iter(splits.iter().zip(&steps).map(|((routings, ids), steps)| RankTree {
                routings: routings.clone(),
                values: ids.iter().map(|&id| steps.values[id] * rate).collect(),
            }))
        };
        let rate = booster.rate(&steps, |rate| {
            let mut replies = self.ask(Question::Trial(at_rate(rate)), exchange)?;
            Ok((replies.read().sums[0] == 0).then(|| mean_losses(&replies.read())[0]))
        })?;
        self.rounds.push(at_rate(rate));
        // Wide samples could overflow under a wrong guess.
        self.survey(Some(scales[0]).filter(|scale| !scale.is_wide), exchange)?;
        Ok(steps.iter().map(|steps| steps.finished(rate)).collect())
    }

    fn fixed_points(&self, exchange: &mut Exchange) -> Result<Vec<FixedPoint>> {
        let (largest, n_scores) = (self.sizes[0], self.setting.loss.n_scores());
        check_largest(largest)?;
        if !self.booster.needs_wide_samples(|| have_outliers(largest, self.sizes[1..].iter().copied())) {
            return Ok(vec![FixedPoint::narrow(largest); n_scores]);
        }
        let wide = |totals: Totals| {
            let sums = Vec::from_iter(totals.exact());
            FixedPoint::wide(largest, |part, unit| sums[part].scaled(-unit))
        };
        Ok(self.ask(Question::Magnitudes, exchange)?.map(wide).collect())
    }

    /// Has the shards add the latest round to their scores, and describe the gradients there.
    fn survey(&mut self, guess: Option<FixedPoint>, exchange: &mut Exchange) -> Result<()> {
        let mut replies =
            self.ask(Question::Survey { wants_losses: self.losses.is_some(), guess }, exchange)?;
        let Totals { sums, maxima } = replies.read();
        require(self.rounds.is_empty() || sums[0] == 0, DIVERGED)?;
        self.sizes = maxima.as_chunks().0.to_vec();
        self.losses = self.losses.map(|_| mean_losses(&replies.read()));
        self.roots = guess.map(|guess| (guess, replies));
        Ok(())
    }

    /// Only a survey carries a round, unless some shard has lost its scores. It then gets them all.
    fn ask(&self, question: Question, exchange: &mut Exchange) -> Result<Replies<Vec<u8>>> {
        let n_rounds = self.rounds.len();
        let first = n_rounds.saturating_sub(usize::from(matches!(question, Question::Survey { .. })));
        let (setting, rounds) = (Cow::Borrowed(&self.setting), Cow::Borrowed(&self.rounds[first..]));
        let mut request = super::Request::Boost(Request { setting, n_rounds, rounds, question });
        if let Some(replies) = request.send(exchange)? {
            return Ok(replies);
        }
        if let super::Request::Boost(request) = &mut request {
            request.rounds = Cow::Borrowed(&self.rounds);
        }
        Ok(request.send(exchange)?.expect("nothing was left out"))
    }
}

fn mean_losses(totals: &Totals) -> [f64; 2] {
    let sums = Vec::from_iter(totals.exact().map(|sum| sum.total()));
    [sums[0] / sums[1], sums[2] / sums[3]]
}
