//! What is known so far of a node whose rows are elsewhere.

use std::ops::Range;

use super::query::{Encoding, Routing, Wanted};
use crate::data::rows::Rows;
use crate::data::targets::Summary;
use crate::grow::best_first::Planned;
use crate::impurity::{Criterion, Response};
use crate::model::rule::Split;
use crate::node_index::Counted;
use crate::split::NodeContext;
use crate::util::totals::Totals;

/// The second tally is about a value within the labels' range, and the third about their mean.
const MAX_TALLIES: u8 = 3;

pub struct Node<C: Criterion> {
    pub context: NodeContext,
    /// Whether `max_leaf_nodes` may let it split.
    pub has_room: bool,
    pub summary: Option<Summary>,
    origins: Vec<f64>,
    n_tallies: u8,
    pub criterion: C,
    /// `None` until the root's summary is known.
    pub encoding: Option<Encoding>,
    has_own_encoding: bool,
    /// Held until the node has been searched, and then perhaps for subtracting a child's.
    pub counted: Option<Counted>,
    /// How many replies it is waiting for.
    pub n_awaited: u8,
    /// Set once it has been searched, and taken when its parent's split is.
    pub planned: Option<Planned<C>>,
    pub best: Option<BestSplit<C>>,
    pub children: Range<usize>,
}

pub struct BestSplit<C: Criterion> {
    pub split: Split,
    pub routing: Routing,
    pub decrease: f64,
    pub n_rows: f64,
    /// Taken when the split is carried out.
    pub children: Vec<Node<C>>,
    /// The branch with the most rows.
    pub largest: usize,
}

impl<C: Criterion> Node<C> {
    pub fn root(criterion: C, response: &C::Response, seed: u64, is_forced: bool) -> Self {
        let context = NodeContext { forced: is_forced.then_some(0), ..NodeContext::root(seed) };
        // Any origin will do for a first tally, but Poisson's must be positive.
        let origins = vec![1.0; response.task().n_targets];
        // Gradients are encoded before the tree is grown.
        Self::new(context, criterion, response.targets().is_none().then(Encoding::default), origins)
    }

    /// A child, which tries its parent's fixed point first. `parent` is this node's summary.
    pub fn child(&self, context: NodeContext, parent: &Summary) -> Self {
        Self::new(context, self.criterion.clone(), self.encoding.clone(), centres(parent))
    }

    fn new(context: NodeContext, criterion: C, encoding: Option<Encoding>, origins: Vec<f64>) -> Self {
        Self {
            context,
            has_room: true,
            summary: None,
            origins,
            n_tallies: 0,
            criterion,
            encoding,
            has_own_encoding: false,
            counted: None,
            n_awaited: 0,
            planned: None,
            best: None,
            children: 0..0,
        }
    }

    pub fn tally(&self) -> Wanted {
        Wanted::Tally(self.origins.clone())
    }

    pub fn histograms(&self) -> Wanted {
        Wanted::Histograms(self.encoding.clone().expect("it has been chosen"))
    }

    /// It leaves the summary unknown if the rows must be tallied again, about better origins.
    pub fn take_tally(&mut self, response: &C::Response, tally: &Totals) {
        let targets = response.targets().expect("gradients need no tally");
        let (summary, is_precise) = targets.summary_of(tally, &self.origins);
        (self.origins, self.n_tallies) = (centres(&summary), self.n_tallies + 1);
        self.summary = (is_precise || self.n_tallies == MAX_TALLIES).then_some(summary);
    }

    /// Encodes the node afresh if its parent's fixed point would keep too few bits. It must then be recounted.
    pub fn check_encoding(&mut self, response: &C::Response) {
        let summary = self.summary.as_ref().expect("it has been tallied");
        let can_keep = || self.criterion.can_keep_encoding(summary, summary.stats.rows as usize);
        if !(self.has_own_encoding || self.encoding.is_some() && can_keep()) {
            self.criterion.encode(response, &Rows::default(), summary);
            (self.encoding, self.has_own_encoding, self.counted) = (Some(Encoding::of(summary)), true, None);
        }
    }
}

fn centres(summary: &Summary) -> Vec<f64> {
    summary.locations.iter().map(|location| location.centre).collect()
}
