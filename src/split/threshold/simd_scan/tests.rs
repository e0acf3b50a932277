//! Skimming must find the cut that trying each one does, with any vectors.

use std::marker::PhantomData;

use super::*;
use crate::impurity::{Bootstrap, FractionalRow, Sample, UnitRow};
use crate::util::numeric::Random;

/// Rows in order, some of them with the rank of the one before.
fn entries(n_rows: usize, random: &mut Random) -> Vec<Entry> {
    let mut key = 0;
    Vec::from_iter((0..n_rows as u32).map(|row| {
        key += u32::from(random.below(4) > 0);
        Entry::new(key, row)
    }))
}

/// The step before the best cut, and its decrease.
fn try_each(simd_scan: SimdScan, decrease_after: impl Fn(usize) -> f64) -> Option<(usize, f64)> {
    let cuts = (0..simd_scan.n_steps)
        .filter(|&step| simd_scan.entries[step].key() != simd_scan.entries[step + 1].key());
    cuts.map(|step| (step, decrease_after(step))).fold(None, |best, cut| {
        if cut.1 > best.map_or(simd_scan.best_so_far, |best| best.1 + simd_scan.tolerance) {
            Some(cut)
        } else {
            best
        }
    })
}

#[test]
fn sums_give_the_best_cut() {
    let mut random = Random(3);
    for _ in 0..2000 {
        let (n_rows, n_labels) = (2 + random.below(300), 1 + random.below(4));
        let rows = Vec::from_iter((0..n_rows).map(|_| {
            let weight = 1 + random.below(3) as i64;
            [weight * random.below(n_labels) as i64, weight]
        }));
        let sum = |rows: &[[i64; 2]]| [0, 1].map(|cell| rows.iter().map(|row| row[cell]).sum::<i64>());
        let differences = MeanDifferences { total: sum(&rows), per_decrease: sum(&rows)[1] as f64 };
        let (best_so_far, tolerance) = ([-1.0, 0.0, 1.0][random.below(3)], [0.0, 1e-9, 0.1][random.below(3)]);
        let simd_scan =
            SimdScan { n_steps: n_rows - 1, entries: &entries(n_rows, &mut random), best_so_far, tolerance };

        let difference = |step: usize| differences.at(sum(&rows[..=step]));
        let best = try_each(simd_scan, |step| difference(step).decrease(differences.per_decrease));
        let best = best.map(|(step, decrease)| BestCut { step, decrease, weights: difference(step).weights });
        let (first, items) = ([0; 2], rows.as_slice());
        let wide = || Sums {
            differences,
            first,
            items,
            read: |row: &[i64; 2]| *row,
            of: PhantomData::<FractionalRow>,
        };
        let read = |row: &[i64; 2]| row.map(|cell| cell as i32);
        let narrow = || Sums { differences, first, items, read, of: PhantomData::<Bootstrap> };
        assert_eq!(wide().best(simd_scan), best);
        assert_eq!(narrow().best(simd_scan), best);
        assert_eq!(Pass::<_, 2>(simd_scan, wide()).run(), best);
        assert_eq!(Pass::<_, 1>(simd_scan, narrow()).run(), best);
    }
}

#[test]
fn counts_give_the_largest_decrease_in_gini_impurity_by_rows_and_by_bins() {
    const N_CLASSES: usize = 5;
    let mut random = Random(4);
    for _ in 0..200 {
        let (n_rows, n_present) = (2 + random.below(300), 1 + random.below(N_CLASSES));
        let rows =
            Vec::from_iter((0..n_rows).map(|_| UnitRow::<u32>::new(random.below(n_present) as i64, 1, 1.0)));
        let count = |rows: &[UnitRow<u32>]| -> [_; N_CLASSES] {
            std::array::from_fn(|class| rows.iter().filter(|row| row.label() == class as i64).count() as _)
        };
        let cost = |rows: &[UnitRow<u32>]| {
            let shares = count(rows).map(|count| f64::from(count) / rows.len() as f64);
            shares.iter().map(|share| share * (1.0 - share)).sum::<f64>() * rows.len() as f64
        };
        let (entries, total, best_so_far) =
            (&entries(n_rows, &mut random), &count(&rows), [-1.0, 0.91][random.below(2)]);
        let simd_scan = SimdScan { n_steps: n_rows - 1, entries, best_so_far, tolerance: 1e-9 };

        let found = simd_scan.over(Counts::new(&mut [0; N_CLASSES], total, Rows(entries, &rows)));
        let best = try_each(simd_scan, |step| cost(&rows) - cost(&rows[..=step]) - cost(&rows[step + 1..]));
        assert_eq!(found.as_ref().map(|it| it.step), best.map(|it| it.0));
        assert!(found.iter().zip(best).all(|(found, best)| (found.decrease - best.1).abs() < 1e-10));
        assert_eq!(
            Pass(simd_scan, Counts::new(&mut [0; N_CLASSES], total, Rows(entries, &rows))).run(),
            found
        );
        let few = || FewRows::new(Rows(entries, &rows), total);
        assert_eq!(simd_scan.over(Counts::new(&mut [0; N_CLASSES], total, few())), found);
        assert_eq!(Pass(simd_scan, Counts::new(&mut [0; N_CLASSES], total, few())).run(), found);

        let bins = entries.chunk_by(|a, b| a.key() == b.key());
        let bins = Vec::from_iter(bins.map(|bin| count(&rows[bin[0].row()..][..bin.len()])));
        let (simd_scan, bins) =
            (SimdScan { n_steps: bins.len(), entries: &[], ..simd_scan }, bins.as_flattened());
        let found =
            found.map(|it| BestCut { step: (entries[it.step].key() - entries[0].key()) as usize, ..it });
        assert_eq!(simd_scan.over(Counts::new(&mut [0; N_CLASSES], total, Bins(bins, N_CLASSES))), found);
        assert_eq!(
            Pass(simd_scan, Counts::new(&mut [0; N_CLASSES], total, Bins(bins, N_CLASSES))).run(),
            found
        );
    }
}

#[test]
fn packed_sums_hold_the_heaviest_node_that_may_use_them() {
    let rows =
        [(0, 1), (1, FEW - 4), (1, 1), (2, 1)].map(|(class, weight)| Bootstrap::new(class, weight, 1.0));
    let total = &[1, FEW as i32 - 3, 1];
    for n_steps in 1..rows.len() {
        // Only the last step is a cut.
        let entries = &[0, 1, 2, 3].map(|row| Entry::new(u32::from(row as usize >= n_steps), row));
        let (simd_scan, rows) =
            (SimdScan { n_steps, entries, best_so_far: -1.0, tolerance: 0.0 }, Rows(entries, &rows));
        let expected = simd_scan.over(Counts::new(&mut [0; 3], total, rows)).unwrap();
        assert_eq!(
            simd_scan.over(Counts::new(&mut [0; 3], total, FewRows::new(rows, total))),
            Some(expected)
        );
    }
}

#[test]
fn integers_become_the_floats_that_a_cast_gives() {
    let mut random = Random(5);
    let drawn = (0..100_000).map(|_| random.draw() as i64 >> random.below(64));
    for integer in drawn.chain([0, i64::MIN, i64::MAX, (1 << 53) + 1, (1 << 51) - 1, 1 - (1 << 51)]) {
        assert_eq!(to_float(integer), integer as f64);
        assert!(integer.unsigned_abs() >= 1 << 51 || small_to_float(integer) == integer as f64);
    }
}
