//! A tree's serialized form, and its validation on reading.
//!
//! Nodes are in preorder and carry no child ids, so no file can describe a cycle or a dangling child.

use serde::{Deserialize, Serialize, Serializer};

use crate::model::rule::{Missing, Rule, Split, Surrogate, Surrogates};
use crate::model::tree::{Builder, Header, Stats, Task, Tree, Units};

/// The error says why the record is invalid.
type Checked<T> = Result<T, &'static str>;

/// Bounds far above any statistic that a fit stores, and low enough that sums stay finite.
const MAX_WEIGHT: f64 = 1e30;
const MAX_IMPURITY: f64 = 1e250;
const MAX_UNIT: u32 = 2200;

/// A float, written in the shortest form that reads back exactly.
#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
struct Number(f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_exact = |shorter: f64| shorter.to_bits() == self.0.to_bits();
        match (self.0 as i32, self.0 as f32) {
            (whole, _) if is_exact(whole.into()) => serializer.serialize_i32(whole),
            (_, single) if is_exact(single.into()) => serializer.serialize_f32(single),
            _ => serializer.serialize_f64(self.0),
        }
    }
}

/// Floats held as the file holds them, where a small whole one takes a byte.
pub struct PackedNumbers(Box<[u8]>);

impl PackedNumbers {
    pub fn new(numbers: impl Iterator<Item = f64>) -> Self {
        Self(rmp_serde::to_vec(&Vec::from_iter(numbers.map(Number))).expect("numbers always encode").into())
    }

    pub fn unpack(&self) -> Vec<f64> {
        rmp_serde::from_slice(&self.0).expect("`new` wrote them")
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct TreeRecord {
    n_features: u32,
    /// For each target, `Task::n_classes`, which is 0 for regression.
    targets: Vec<u32>,
    has_class_rows: bool,
    #[serde(default)]
    has_shares: bool,
    weight_unit: i32,
    impurity_unit: i32,
    // For each node:
    is_split: Vec<bool>,
    rows: Vec<Number>,
    weights: Vec<Number>,
    impurities: Vec<Number>,
    values: Vec<Number>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unconstrained: Vec<Number>,
    // For each split:
    missing: Vec<MissingRecord>,
    /// Empty if it is not known.
    #[serde(default)]
    had_missing: Vec<bool>,
    /// Each split's rule, followed by those of its surrogates.
    rules: RuleRecords,
    /// `Surrogates::majority` of each split that has surrogates, or empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    majorities: Vec<Number>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum MissingRecord {
    /// A branch, or `STOP` or `SPREAD`.
    Route(i64),
    /// The fallback, and each surrogate's branches and agreement.
    Surrogates(u32, Vec<(Vec<u32>, Number)>),
}

const STOP: i64 = -1;
const SPREAD: i64 = -2;

#[derive(Default, Serialize, Deserialize)]
struct RuleRecords {
    features: Vec<u32>,
    kinds: Vec<u8>,
    /// For each rule of its kind, in order.
    thresholds: Vec<(Number, Number)>,
    subsets: Vec<Vec<(u32, bool)>>,
    multiways: Vec<Vec<u32>>,
}

const THRESHOLD: u8 = 0;
const SUBSET: u8 = 1;
const MULTIWAY: u8 = 2;

fn ensure(condition: bool, reason: &'static str) -> Checked<()> {
    if condition { Ok(()) } else { Err(reason) }
}

impl RuleRecords {
    fn push(&mut self, feature: u32, rule: &Rule) {
        self.features.push(feature);
        self.kinds.push(match rule {
            Rule::Threshold { at, margin } => {
                self.thresholds.push((Number(*at), Number((*margin).into())));
                THRESHOLD
            }
            Rule::Subset(levels) => {
                self.subsets.push(levels.to_vec());
                SUBSET
            }
            Rule::Multiway(levels) => {
                self.multiways.push(levels.to_vec());
                MULTIWAY
            }
        });
    }

    fn into_rules(self, n_features: u32) -> Checked<Vec<(u32, Rule)>> {
        ensure(self.features.len() == self.kinds.len(), "rules and features differ in number")?;
        ensure(
            self.features.iter().all(|&feature| feature < n_features),
            "a rule's feature is out of range",
        )?;
        let mut thresholds = self.thresholds.into_iter();
        let (mut subsets, mut multiways) = (self.subsets.into_iter(), self.multiways.into_iter());
        let rule = |kind| match kind {
            THRESHOLD => {
                let (at, margin) =
                    thresholds.next().filter(|(at, margin)| !at.0.is_nan() && margin.0 >= 0.0)?;
                Some(Rule::Threshold { at: at.0, margin: margin.0 as f32 })
            }
            SUBSET => subsets
                .next()
                .filter(|it| it.is_sorted_by(|a, b| a.0 < b.0))
                .map(|it| Rule::Subset(it.into())),
            MULTIWAY => multiways
                .next()
                .filter(|it| it.is_sorted_by(|a, b| a < b))
                .map(|it| Rule::Multiway(it.into())),
            _ => None,
        };
        let rules =
            self.kinds.into_iter().map(rule).zip(self.features).map(|(rule, feature)| Some((feature, rule?)));
        let rules = rules.collect::<Option<_>>().ok_or("a rule is absent or invalid")?;
        ensure(thresholds.len() + subsets.len() + multiways.len() == 0, "a rule is left over")?;
        Ok(rules)
    }
}

impl TreeRecord {
    pub fn new(tree: &Tree) -> Self {
        let header = tree.header();
        let mut record = Self {
            n_features: header.n_features as u32,
            targets: vec![header.task.n_classes as u32; header.task.n_targets],
            has_class_rows: header.has_class_rows,
            has_shares: header.has_shares,
            weight_unit: header.units.weight,
            impurity_unit: header.units.impurity,
            ..Self::default()
        };
        for (id, node) in tree.nodes().iter().enumerate() {
            record.is_split.push(!node.is_leaf());
            record.rows.push(Number(node.stats.rows));
            record.weights.push(Number(node.stats.weight));
            record.impurities.push(Number(node.stats.impurity));
            let (values, unconstrained) = tree.values(id).split_at(values_width(header));
            record.values.extend(values.iter().copied().map(Number));
            record.unconstrained.extend(unconstrained.iter().copied().map(Number));
        }
        tree.splits().for_each(|split| record.push_split(split));
        record
    }

    fn push_split(&mut self, split: &Split) {
        split.rules().for_each(|(feature, rule)| self.rules.push(feature, rule));
        self.had_missing.push(split.had_missing);
        self.missing.push(match &split.missing {
            Missing::Branch(branch) => MissingRecord::Route((*branch).into()),
            Missing::Stop => MissingRecord::Route(STOP),
            Missing::Spread => MissingRecord::Route(SPREAD),
            Missing::Surrogates(surrogates) => {
                self.majorities.extend(surrogates.majority.map(Number));
                let ranked = surrogates.ranked.iter().map(|it| (it.branches.clone(), Number(it.agreement)));
                MissingRecord::Surrogates(surrogates.fallback, ranked.collect())
            }
        });
    }

    fn header(&self) -> Checked<Header> {
        let n_classes = self.targets.first().copied().ok_or("a tree has no target")?;
        ensure(self.targets.iter().all(|&other| other == n_classes), "the targets differ in width")?;
        ensure(n_classes > 0 || !self.has_class_rows, "a number has no classes to count")?;
        let task = Task { n_targets: self.targets.len(), n_classes: n_classes as usize };
        let units = Units { weight: self.weight_unit, impurity: self.impurity_unit };
        ensure(
            units.weight.unsigned_abs().max(units.impurity.unsigned_abs()) <= MAX_UNIT,
            "a unit is out of range",
        )?;
        ensure(self.n_features > 0, "a tree has no features")?;
        Ok(Header {
            task,
            n_features: self.n_features as usize,
            has_class_rows: self.has_class_rows,
            has_shares: self.has_shares,
            has_unconstrained: !self.unconstrained.is_empty(),
            units,
        })
    }

    pub fn into_tree(self) -> Checked<Tree> {
        let header = self.header()?;
        let (n_nodes, width) = (self.is_split.len(), values_width(&header));
        let own_width = header.values_per_node() - width;
        let lengths = [self.rows.len(), self.weights.len(), self.impurities.len()];
        let is_even = lengths == [n_nodes; 3]
            && Some(self.values.len()) == n_nodes.checked_mul(width)
            && self.unconstrained.len() == n_nodes * own_width;
        ensure(is_even && n_nodes <= i32::MAX as usize, "the nodes' statistics differ in number")?;
        let n_with_surrogates =
            self.missing.iter().filter(|it| matches!(it, MissingRecord::Surrogates(..))).count();
        let are_shares = self.majorities.iter().all(|share| (0.0..=1.0).contains(&share.0));
        let are_all_or_none = [0, n_with_surrogates].contains(&self.majorities.len());
        ensure(are_shares && are_all_or_none, "the majorities of the surrogates are impossible")?;
        ensure(
            [0, self.missing.len()].contains(&self.had_missing.len()),
            "the splits' facts differ in number",
        )?;
        let mut had_missing = self.had_missing.into_iter();
        let mut majorities = self.majorities.iter().map(|share| share.0);
        let (mut rules, mut missing) =
            (self.rules.into_rules(self.n_features)?.into_iter(), self.missing.into_iter());

        let (mut builder, mut values) = (Builder::new(header, n_nodes), Vec::new());
        for (id, predicted) in self.values.chunks(width).enumerate() {
            values.clear();
            let unconstrained = &self.unconstrained[id * own_width..][..own_width];
            values.extend(predicted.iter().chain(unconstrained).map(|value| value.0));
            ensure(!builder.is_complete(), "a node has no parent")?;
            let stats =
                Stats { rows: self.rows[id].0, weight: self.weights[id].0, impurity: self.impurities[id].0 };
            ensure(is_sound(&stats, &values, &header), "a node's statistics are impossible")?;
            ensure(id > 0 || !stats.is_empty(), "the root has no rows")?;
            let split = self.is_split[id]
                .then(|| read_split(&mut rules, missing.next(), had_missing.next(), &mut majorities))
                .transpose()?;
            builder.push(stats, &values, split);
        }
        ensure(builder.is_complete(), "a split lacks a child")?;
        ensure(rules.len() + missing.len() == 0, "a split is left over")?;
        Ok(builder.finish())
    }
}

/// How many numbers a node has in a record's `values`. Unconstrained values have their own field, so that a
/// reader that does not know them can skip them.
fn values_width(header: &Header) -> usize {
    Header { has_unconstrained: false, ..*header }.values_per_node()
}

fn is_sound(stats: &Stats, values: &[f64], header: &Header) -> bool {
    let task = header.task;
    let is_amount = |amount: &f64| (0.0..=MAX_WEIGHT).contains(amount);
    let adds_up = |weights: &[f64]| (weights.iter().sum::<f64>() / header.total_of(stats) - 1.0).abs() < 1e-9;
    let are_values_sound = match task.has_classes() {
        true => values.iter().all(is_amount) && values[..task.width()].chunks(task.n_classes).all(adds_up),
        false => values.iter().all(|value| value.is_finite()),
    };
    are_values_sound
        && is_amount(&stats.rows)
        && is_amount(&stats.weight)
        && (stats.weight > 0.0 || *stats == Stats::default())
        && (0.0..=MAX_IMPURITY).contains(&stats.impurity)
}

fn read_split(
    rules: &mut impl Iterator<Item = (u32, Rule)>,
    missing: Option<MissingRecord>,
    had_missing: Option<bool>,
    majorities: &mut impl Iterator<Item = f64>,
) -> Checked<Split> {
    const NO_RULE: &str = "a split lacks its rule";
    const NO_BRANCH: &str = "a missing value's branch does not exist";
    let (feature, rule) = rules.next().ok_or(NO_RULE)?;
    let n_branches = rule.n_branches() as i64;
    let missing = match missing.ok_or(NO_RULE)? {
        MissingRecord::Route(STOP) => Missing::Stop,
        MissingRecord::Route(SPREAD) => Missing::Spread,
        MissingRecord::Route(branch) => {
            let n_routes = n_branches + i64::from(matches!(rule, Rule::Multiway(_)));
            ensure((0..n_routes).contains(&branch), NO_BRANCH)?;
            Missing::Branch(branch as u32)
        }
        MissingRecord::Surrogates(fallback, records) => {
            let exists = |&branch: &u32| i64::from(branch) < n_branches;
            let surrogate = |(branches, agreement): (Vec<u32>, Number)| {
                let (feature, rule) = rules.next().ok_or(NO_RULE)?;
                ensure(branches.len() == rule.n_branches() && branches.iter().all(exists), NO_BRANCH)?;
                ensure((0.0..=1.0).contains(&agreement.0), "a surrogate's agreement is impossible")?;
                Ok(Surrogate { feature, rule, branches, agreement: agreement.0 })
            };
            let ranked = records.into_iter().map(surrogate).collect::<Checked<_>>()?;
            ensure(exists(&fallback), NO_BRANCH)?;
            Missing::Surrogates(Box::new(Surrogates { ranked, fallback, majority: majorities.next() }))
        }
    };
    let split = Split { feature, rule, missing, had_missing: had_missing.unwrap_or(true) };
    ensure(split.n_branches() >= 2, "a split has fewer than two branches")?;
    Ok(split)
}
