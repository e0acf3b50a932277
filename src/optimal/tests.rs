use super::sorted::Cut;
use super::*;
use crate::params::Impurity;
use crate::params::Params;
use crate::testing::{Example, with_each_instruction_set};
use crate::util::parallel::INLINE;

/// The Python tests compare whole searches with brute force.
#[test]
fn every_kernel_finds_the_stumps_of_the_plain_search() {
    let criteria = [(Impurity::Gini, 2), (Impurity::Gini, 4), (Impurity::SquaredError, 0)];
    let weighers: [fn(f64, bool) -> f64; 3] = [|_, _| 1.0, |_, _| 3000.0, |share, _| 0.1 + share];
    for ((impurity, n_classes), weigh) in
        criteria.into_iter().flat_map(|it| weighers.map(|weigh| (it, weigh)))
    {
        let cost =
            |actual: usize| (0..n_classes).map(|label| ((3 * actual + 5 * label) % 7) as f64).collect();
        let costs = Costs::new(&Vec::from_iter((0..n_classes).map(cost))).ok();
        for (counts_errors, costs) in [(false, None), (n_classes > 0, None), (n_classes > 0, costs.as_ref())]
        {
            let goal = Goal { counts_errors, costs, alpha: 0.001, deadline: None };
            let example = Example::new(90, (impurity, n_classes), false, 0).weighed(weigh);
            example.train(&Params::default(), |training| compare_kernel(&training, &goal));
        }
    }
}

fn compare_kernel(training: &Training, goal: &Goal) {
    let ids = training.all_rows().ids;
    let loss = Loss::new(training.targets, &ids, goal);
    let rows = Subproblem::new(training.data, &ids, &loss, &INLINE).unwrap();
    let mut cuts = vec![Cut::EMPTY];
    for column in 0..rows.n_columns() as u32 {
        rows.column(column as usize).visit_chains(|family, numbers| {
            cuts.extend(numbers.step_by(17).map(|number| Cut { column, family, number }))
        });
    }
    let (mut branches, mut part) = (vec![0; ids.len()], Subproblem::default());
    let mut plain = |cut: &Cut, branch: u8| {
        rows.route(cut, &mut branches);
        part.take_branch(&rows, &branches, branch, &loss);
        stump::best(&part, &loss, 1).map_or(loss.as_leaf(&part.rows), |stump| stump.objective)
    };
    let expected = Vec::from_iter(cuts.iter().flat_map(|cut| [plain(cut, 0), plain(cut, 1)]));
    with_each_instruction_set(|_| {
        let (mut kernel, timer) =
            (lane_losses::kernel_for(&loss), Timer { deadline: None, workers: &INLINE });
        let found = cuts.chunks(kernel.n_cuts()).flat_map(|cuts| kernel.pass(&rows, cuts, &timer).unwrap());
        let found = Vec::from_iter(found.flatten());
        assert_eq!(found.len(), expected.len());
        for (at, (one, other)) in found.iter().zip(&expected).enumerate() {
            assert!((one - other).abs() <= 4.0 * loss.tolerance, "{one} is not {other}, at branch {at}");
        }
    });
}
