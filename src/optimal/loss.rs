//! The loss of a leaf: a sum over its rows, their base, less a score of their statistic.

use super::Goal;
use crate::data::targets::Targets;
use crate::model::tree::Tree;
use crate::util::numeric::{Sum, TIE_TOLERANCE, exponent, scale_by};

/// Costs keep their own unit up to this, so that whole ones stay whole.
const MAX_PLAIN_COST: f64 = 1e9;

pub enum Kind {
    /// The cells are class weights. `savings` has, for each true class, how much less than its dearest label each
    /// label costs. Without it the right label saves 1.
    Error { savings: Option<Vec<f64>> },
    /// The cells are the weights of more than two classes.
    Gini,
    /// The cells are the weight, and the weighted sum of `Loss::numbers`. It also serves as Gini for two classes.
    SquaredError,
}

/// The lists have an entry for every row of the table.
pub struct Loss {
    pub kind: Kind,
    pub n_cells: usize,
    pub weights: Vec<f64>,
    pub classes: Vec<u32>,
    /// Centred, and scaled to about 1.
    pub numbers: Vec<f64>,
    /// The most that the row can add to any tree's loss.
    pub greatest: Vec<f64>,
    pub per_leaf: f64,
    pub tolerance: f64,
    /// A lighter branch may be only rounding, so scores divide by at least this.
    pub least_weight: f64,
    /// The user's objective is `(ours + offset) × scale × 2^unit`.
    offset: f64,
    scale: f64,
    unit: i32,
}

impl Loss {
    pub fn new(targets: &Targets, rows: &[u32], goal: &Goal) -> Self {
        let (all, n_classes) = (0..targets.n_rows() as u32, targets.task.n_classes);
        let weight = Sum::of(rows.iter().map(|&row| targets.weight(row)));
        let mut loss = Self {
            kind: Kind::Gini,
            n_cells: n_classes,
            weights: all.clone().map(|row| targets.weight(row)).collect(),
            classes: all.filter(|_| n_classes > 0).map(|row| targets.label(row, 0) as u32).collect(),
            numbers: Vec::new(),
            greatest: Vec::new(),
            per_leaf: 0.0,
            tolerance: 0.0,
            least_weight: 1e-14 * weight,
            offset: 0.0,
            scale: 1.0 / weight,
            unit: 0,
        };
        match n_classes {
            _ if goal.counts_errors => loss.count_errors(goal),
            0..=2 => loss.square_errors(targets, rows),
            _ => loss.greatest = loss.weights.iter().map(|weight| 2.0 * weight).collect(),
        }
        let base = Sum::of(rows.iter().map(|&row| loss.base(row as usize)));
        loss.tolerance = TIE_TOLERANCE * base;
        // Any higher price also leaves one leaf.
        loss.per_leaf = (scale_by(goal.alpha, -loss.unit) / loss.scale).min(2.0 * base);
        loss
    }

    fn count_errors(&mut self, goal: &Goal) {
        let Some(costs) = goal.costs else {
            (self.kind, self.greatest) = (Kind::Error { savings: None }, self.weights.clone());
            return;
        };
        let (n_classes, factor) = (self.n_cells, if costs.unit <= MAX_PLAIN_COST { costs.unit } else { 1.0 });
        let row_of = |actual: usize| (0..n_classes).map(move |label| costs.of(actual, label) * factor);
        let ends =
            |actual| (row_of(actual).fold(f64::INFINITY, f64::min), row_of(actual).fold(0.0, f64::max));
        let ranges = Vec::from_iter((0..n_classes).map(ends));
        let weighed =
            self.weights.iter().zip(&self.classes).map(|(weight, &class)| (weight, ranges[class as usize]));
        // What even the best label costs is the same in every tree.
        self.offset = Sum::of(weighed.clone().map(|(weight, (least, _))| weight * least));
        self.greatest = weighed.map(|(weight, (least, most))| weight * (most - least)).collect();
        let savings =
            ranges.iter().enumerate().flat_map(|(actual, range)| row_of(actual).map(|cost| range.1 - cost));
        (self.kind, self.unit) =
            (Kind::Error { savings: Some(savings.collect()) }, exponent(costs.unit / factor));
    }

    fn square_errors(&mut self, targets: &Targets, rows: &[u32]) {
        let labels = || rows.iter().map(|&row| targets.label(row, 0));
        let (least, most) =
            (labels().fold(f64::INFINITY, f64::min), labels().fold(f64::NEG_INFINITY, f64::max));
        let above =
            rows.iter().map(|&row| targets.weight(row) * self.scale * (targets.label(row, 0) - least));
        let (mean, shift) = (least + Sum::of(above), if most > least { exponent(most - least) } else { 0 });
        let [low, high] = [least, most].map(|label| scale_by(label - mean, -shift));
        (self.numbers, self.greatest) = (vec![0.0; self.weights.len()], vec![0.0; self.weights.len()]);
        for (&row, label) in rows.iter().zip(labels()) {
            let number = scale_by(label - mean, -shift);
            self.numbers[row as usize] = number;
            self.greatest[row as usize] = targets.weight(row) * (number - low).max(high - number).powi(2);
        }
        // The Gini impurity of two classes is twice the variance of their codes.
        self.unit = 2 * shift + targets.units.impurity + i32::from(targets.task.has_classes());
        (self.kind, self.n_cells) = (Kind::SquaredError, 2);
    }

    pub fn real(&self, objective: f64) -> f64 {
        scale_by((objective + self.offset) * self.scale, self.unit)
    }

    pub fn base(&self, row: usize) -> f64 {
        match self.kind {
            Kind::Error { .. } => self.greatest[row],
            Kind::Gini => self.weights[row],
            Kind::SquaredError => self.weights[row] * self.numbers[row].powi(2),
        }
    }

    #[inline]
    pub fn add_row(&self, cells: &mut [f64], row: usize) {
        if let Kind::SquaredError = self.kind {
            cells[0] += self.weights[row];
            cells[1] += self.weights[row] * self.numbers[row];
        } else {
            cells[self.classes[row] as usize] += self.weights[row];
        }
    }

    /// What a label saves on rows with these class weights.
    #[inline]
    pub fn saving(&self, cells: &[f64], label: usize) -> f64 {
        match &self.kind {
            Kind::Error { savings: Some(savings) } => cells
                .iter()
                .zip(savings[label..].iter().step_by(self.n_cells))
                .map(|(weight, it)| weight * it)
                .sum(),
            _ => cells[label],
        }
    }

    #[inline]
    pub fn weight(&self, cells: &[f64]) -> f64 {
        let weight = if let Kind::SquaredError = self.kind { cells[0] } else { cells.iter().sum() };
        weight.max(self.least_weight)
    }

    #[inline]
    pub fn score(&self, cells: &[f64]) -> f64 {
        match self.kind {
            Kind::Error { .. } => {
                (0..self.n_cells).map(|label| self.saving(cells, label)).fold(0.0, f64::max)
            }
            Kind::Gini => cells.iter().map(|weight| weight * weight).sum::<f64>() / self.weight(cells),
            Kind::SquaredError => cells[1] * cells[1] / self.weight(cells),
        }
    }

    /// The base and the statistic.
    pub fn totals(&self, rows: &[u32]) -> (f64, Vec<f64>) {
        let (mut base, mut cells) = (0.0, vec![0.0; self.n_cells]);
        for &row in rows {
            base += self.base(row as usize);
            self.add_row(&mut cells, row as usize);
        }
        (base, cells)
    }

    /// The objective of one leaf.
    pub fn as_leaf(&self, rows: &[u32]) -> f64 {
        let (base, cells) = self.totals(rows);
        (base - self.score(&cells)).max(0.0) + self.per_leaf
    }
}

/// From the tree's own statistics, which keep more digits than the search.
pub fn objective_of(tree: &Tree, goal: &Goal) -> f64 {
    let (nodes, header) = (tree.nodes(), tree.header());
    let loss_of = |id: usize| {
        let share = |weight: f64| weight / nodes[0].stats.weight;
        if !goal.counts_errors {
            return header.units.real_impurity(share(nodes[id].stats.weight) * nodes[id].stats.impurity);
        }
        let label = tree.labels(id, goal.costs).next().expect("there is a target");
        let cost =
            |actual| goal.costs.map_or(f64::from(actual != label), |it| it.of(actual, label) * it.unit);
        Sum::of((0..header.task.n_classes).map(|actual| share(tree.values(id)[actual]) * cost(actual)))
    };
    (0..nodes.len()).filter(|&id| nodes[id].is_leaf()).map(loss_of).sum::<f64>()
        + goal.alpha * tree.n_leaves() as f64
}
