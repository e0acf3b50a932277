//! Skimming must find the cut that trying each one does, with any vectors.

use std::marker::PhantomData;

use super::*;
use crate::impurity::{Drawn, Plain, Sample, Weighted};
use crate::util::numeric::Random;

/// Rows in order, some of them with the rank of the one before.
fn entries(n_rows: usize, random: &mut Random) -> Vec<Entry> {
    let mut key = 0;
    Vec::from_iter((0..n_rows as u32).map(|row| {
        key += u32::from(random.below(4) > 0);
        Entry::new(key, row)
    }))
}

/// The step before the best cut, and its fall.
fn try_each(skim: Skim, fall_after: impl Fn(usize) -> f64) -> Option<(usize, f64)> {
    let cuts = (0..skim.n_steps).filter(|&step| skim.entries[step].key() != skim.entries[step + 1].key());
    cuts.map(|step| (step, fall_after(step))).fold(None, |best, cut| {
        if cut.1 > best.map_or(skim.bar, |best| best.1 + skim.noise) { Some(cut) } else { best }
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
        let gaps = Gaps { total: sum(&rows), per_fall: sum(&rows)[1] as f64 };
        let (bar, noise) = ([-1.0, 0.0, 1.0][random.below(3)], [0.0, 1e-9, 0.1][random.below(3)]);
        let skim = Skim { n_steps: n_rows - 1, entries: &entries(n_rows, &mut random), bar, noise };

        let gap = |step: usize| gaps.gap(sum(&rows[..=step]));
        let best = try_each(skim, |step| gap(step).fall(gaps.per_fall));
        let best = best.map(|(step, fall)| Skimmed { step, fall, weights: gap(step).weights });
        let (first, items) = ([0; 2], rows.as_slice());
        let wide = || Sums { gaps, first, items, read: |row: &[i64; 2]| *row, of: PhantomData::<Weighted> };
        let read = |row: &[i64; 2]| row.map(|cell| cell as i32);
        let narrow = || Sums { gaps, first, items, read, of: PhantomData::<Drawn> };
        assert_eq!(wide().best(skim), best);
        assert_eq!(narrow().best(skim), best);
        assert_eq!(Pass::<_, 2>(skim, wide()).run(), best);
        assert_eq!(Pass::<_, 1>(skim, narrow()).run(), best);
    }
}

#[test]
fn counts_give_the_largest_fall_in_gini_impurity_by_rows_and_by_bins() {
    const N_CLASSES: usize = 5;
    let mut random = Random(4);
    for _ in 0..200 {
        let (n_rows, n_present) = (2 + random.below(300), 1 + random.below(N_CLASSES));
        let rows =
            Vec::from_iter((0..n_rows).map(|_| Plain::<u32>::new(random.below(n_present) as i64, 1, 1.0)));
        let count = |rows: &[Plain<u32>]| -> [_; N_CLASSES] {
            std::array::from_fn(|class| rows.iter().filter(|row| row.label() == class as i64).count() as _)
        };
        let cost = |rows: &[Plain<u32>]| {
            let shares = count(rows).map(|count| f64::from(count) / rows.len() as f64);
            shares.iter().map(|share| share * (1.0 - share)).sum::<f64>() * rows.len() as f64
        };
        let (entries, total, bar) =
            (&entries(n_rows, &mut random), &count(&rows), [-1.0, 0.91][random.below(2)]);
        let skim = Skim { n_steps: n_rows - 1, entries, bar, noise: 1e-9 };

        let found = skim.over(Counts::new(&mut [0; N_CLASSES], total, Rows(entries, &rows)));
        let best = try_each(skim, |step| cost(&rows) - cost(&rows[..=step]) - cost(&rows[step + 1..]));
        assert_eq!(found.as_ref().map(|it| it.step), best.map(|it| it.0));
        assert!(found.iter().zip(best).all(|(found, best)| (found.fall - best.1).abs() < 1e-10));
        assert_eq!(Pass(skim, Counts::new(&mut [0; N_CLASSES], total, Rows(entries, &rows))).run(), found);
        let few = || FewRows::new(Rows(entries, &rows), total);
        assert_eq!(skim.over(Counts::new(&mut [0; N_CLASSES], total, few())), found);
        assert_eq!(Pass(skim, Counts::new(&mut [0; N_CLASSES], total, few())).run(), found);

        let bins = entries.chunk_by(|a, b| a.key() == b.key());
        let bins = Vec::from_iter(bins.map(|bin| count(&rows[bin[0].row()..][..bin.len()])));
        let (skim, bins) = (Skim { n_steps: bins.len(), entries: &[], ..skim }, bins.as_flattened());
        let found =
            found.map(|it| Skimmed { step: (entries[it.step].key() - entries[0].key()) as usize, ..it });
        assert_eq!(skim.over(Counts::new(&mut [0; N_CLASSES], total, Bins(bins, N_CLASSES))), found);
        assert_eq!(Pass(skim, Counts::new(&mut [0; N_CLASSES], total, Bins(bins, N_CLASSES))).run(), found);
    }
}

#[test]
fn packed_sums_hold_the_heaviest_node_that_may_use_them() {
    let rows = [(0, 1), (1, FEW - 4), (1, 1), (2, 1)].map(|(class, weight)| Drawn::new(class, weight, 1.0));
    let total = &[1, FEW as i32 - 3, 1];
    for n_steps in 1..rows.len() {
        // Only the last step is a cut.
        let entries = &[0, 1, 2, 3].map(|row| Entry::new(u32::from(row as usize >= n_steps), row));
        let (skim, rows) = (Skim { n_steps, entries, bar: -1.0, noise: 0.0 }, Rows(entries, &rows));
        let expected = skim.over(Counts::new(&mut [0; 3], total, rows)).unwrap();
        assert_eq!(skim.over(Counts::new(&mut [0; 3], total, FewRows::new(rows, total))), Some(expected));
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
