//! Shards in one process must give the trees of a fit on all the rows, whatever they forget between requests.

use ndarray::s;

use super::*;
use crate::data::edges::{binned, quantile_edges};
use crate::data::table::Floats;
use crate::data::targets::{Labels, Targets};
use crate::data::{Dataset, Feature};
use crate::ensemble::boost::{Booster, Loss, Outcomes, Rates};
use crate::model::tree::Tree;
use crate::params::{Impurity, MissingPolicy, Params, RowLimit};
use crate::testing::{Example, mixed_cases};
use crate::util::numeric::Random;
use crate::util::parallel::INLINE;

struct Cluster {
    /// Each with the number of rows before it.
    shards: Vec<(Shard, usize, Progress)>,
    random: Random,
    /// Before each request, a shard loses its progress with one chance in this many.
    odds_of_loss: usize,
}

impl Cluster {
    /// With the bins. Each shard ends at one of `ends`.
    fn new(example: &Example, targets: &Targets, ends: &[usize], max_bins: usize) -> (Self, Dataset) {
        let columns = Vec::from_iter(example.matrix.columns().into_iter().enumerate().map(|(at, column)| {
            let edges = quantile_edges(&column.to_vec(), targets.weights.as_deref(), max_bins);
            (column, edges, column.iter().any(|value| value.is_nan()), example.categorical.contains(&at))
        }));
        let dataset = |rows: Option<[usize; 2]>| {
            let features = columns.iter().map(|(column, edges, has_missing, is_categorical)| {
                let [start, end] = rows.unwrap_or([0, column.len()]);
                let (ranks, extents) =
                    binned(Floats::F64(column.slice(s![start..end])), edges, *has_missing).unwrap();
                let mut feature = match rows {
                    Some(_) => Feature::of_ranks(ranks, extents.len(), *has_missing),
                    None => Feature::of_bins(edges, &extents, *has_missing),
                };
                feature.is_categorical = *is_categorical;
                feature
            });
            Dataset { n_rows: rows.map_or(0, |[start, end]| end - start), features: features.collect() }
        };
        let shards = [0].iter().chain(ends).zip(ends).map(|(&start, &end)| {
            let own = targets.of_rows(&Vec::from_iter(start as u32..end as u32));
            let (mut data, weights) = (dataset(Some([start, end])), own.weights.map(Vec::from));
            data.join();
            (Shard { data, labels: own.labels, weights, n_trained: end - start }, start, Progress::default())
        });
        (Self { shards: shards.collect(), random: Random(0), odds_of_loss: 7 }, dataset(None))
    }

    fn exchange(&mut self, request: Vec<u8>) -> Result<Option<Vec<Vec<u8>>>> {
        let replies = self.shards.iter_mut().map(|(shard, n_before, progress)| {
            if self.random.below(self.odds_of_loss) == 0 {
                *progress = Progress::default();
            }
            shard.answer(&request, *n_before, progress)
        });
        Ok(replies.collect::<Result<Vec<_>>>()?.into_iter().collect())
    }
}

fn assert_close(found: &Tree, expected: &Tree) {
    assert_eq!(found.nodes().len(), expected.nodes().len());
    for (id, (own, other)) in found.nodes().iter().zip(expected.nodes()).enumerate() {
        assert_eq!((found.split(id), own.stats.rows), (expected.split(id), other.stats.rows), "node {id}");
        let stats = [(own.stats.weight, other.stats.weight), (own.stats.impurity, other.stats.impurity)];
        for (own, other) in
            found.values(id).iter().copied().zip(expected.values(id).iter().copied()).chain(stats)
        {
            assert!((own - other).abs() <= 1e-6 * other.abs() + 1e-9, "node {id}: {own} {other}");
        }
    }
}

#[test]
fn a_tree_is_the_local_one() {
    let cases = mixed_cases().filter(|(_, params)| params.missing == MissingPolicy::Separate);
    for (at, (example, params)) in cases.enumerate() {
        let example = if at % 5 == 0 { example.with_two_targets() } else { example };
        let params = match at % 3 {
            0 => Params { max_depth: 6, is_multiway: at % 4 == 0, ..params },
            1 => Params { max_leaf_nodes: 40, min_samples_leaf: RowLimit::Count(3.0), ..params },
            _ => Params { max_depth: 6, max_features: 3, random_splitter: at % 4 == 0, ..params },
        };
        let found = example.train(&params, |training| {
            let targets = training.targets;
            let (mut cluster, data) = Cluster::new(&example, targets, &[1, 1, 640, 1500], usize::MAX);
            let (task, largest) =
                ((targets.task, targets.impurity), (9.0, targets.weights.as_ref().map(|_| 3.0)));
            fit_tree(&data, task, largest, (&params, 0.0), &mut |request| cluster.exchange(request)).unwrap()
        });
        assert_close(&found, &example.tree(&params));
    }
}

#[test]
fn boosting_is_the_local_one() {
    let losses = [(Loss::Squared, 0), (Loss::Poisson, 0), (Loss::Binomial, 2), (Loss::Multinomial(3), 3)];
    for (at, (loss, n_classes)) in losses.into_iter().enumerate() {
        let impurity = if n_classes > 0 { Impurity::Gini } else { Impurity::SquaredError };
        let mut example = Example::new(1500, (impurity, n_classes), at % 2 == 1, at as u64);
        // Exact bins: of a byte, and in the second column wider.
        example.matrix.column_mut(0).mapv_inplace(|value| value % 200.0);
        let example =
            if at == 0 { example.weighed(|share, _| if share < 0.001 { 1e6 } else { 1.0 }) } else { example };
        let params =
            Params { max_leaf_nodes: 12, min_samples_leaf: RowLimit::Count(5.0), ..Params::default() };
        let subsample = if at < 2 { 1.0 } else { 0.7 };
        let rates = || Rates {
            learning_rate: 0.7,
            l2_penalty: 0.1,
            subsample,
            max_delta_step: None,
            min_child_weight: None,
        };
        example.train(&params, |training| {
            let labels = Vec::from_iter((0..1500).map(|id| training.targets.label(id, 0)));
            let outcomes = Outcomes { labels: &labels, weights: training.targets.weights.as_deref() };
            let (mut cluster, bins) = Cluster::new(&example, training.targets, &[700, 701, 1500], usize::MAX);
            cluster.odds_of_loss = 25;
            for (shard, first, _) in &mut cluster.shards {
                shard.labels = Labels::Numbers(labels[*first..][..shard.n_trained].to_vec().into());
            }
            let exchange: &mut Exchange = &mut |request| cluster.exchange(request);
            let booster = Booster::new(bins, outcomes, params.clone(), loss, rates());
            let mut distributed = DistributedBooster::new(booster, (1500, 1e6), true, exchange).unwrap();

            let data = Dataset::new(&example.table(), &example.categorical, &INLINE).unwrap();
            let local = Booster::new(data, outcomes, params.clone(), loss, rates());
            let mut scores = outcomes.baseline(loss).unwrap().repeat(1500);
            for number in 0..6 {
                let expected = local.round(number, &example.table(), outcomes, &mut scores, &INLINE).unwrap();
                let found = distributed.round(exchange).unwrap();
                assert_eq!(found.len(), expected.len());
                found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
                let mean_loss = outcomes.mean_loss(loss, &scores, &INLINE).unwrap();
                assert!((distributed.losses().unwrap()[0] - mean_loss).abs() < 1e-9, "{loss:?}");
            }
        });
    }
}

#[test]
fn each_stratum_gives_its_quota_however_the_rows_are_divided() {
    let mut random = Random(0);
    let rows = Vec::from_iter((0..500).map(|_| (random.below(20) / 9) as u32));
    let count = |rows: &[u32], stratum: u32| rows.iter().filter(|&&own| own == stratum).count() as u64;
    let quotas = [0, 31, count(&rows, 2) - 1];
    let held = |start: usize, end: usize| {
        let stratum = |at: u32| Stratum {
            n_rows: count(&rows, at),
            n_held: quotas[at as usize],
            n_before: count(&rows[..start], at),
        };
        held_out(&rows[start..end], (0..3).map(stratum).collect(), 5)
    };
    let whole = held(0, 500);
    assert_eq!([held(0, 1), held(1, 123), held(123, 500)].concat(), whole);
    let chosen = Vec::from_iter(rows.iter().zip(whole).filter(|it| it.1).map(|it| *it.0));
    assert_eq!([0, 1, 2].map(|stratum| count(&chosen, stratum)), quotas);
}
