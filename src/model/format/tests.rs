use super::*;
use crate::params::{Impurity, MissingPolicy, Params};
use crate::testing::Example;
use crate::util::numeric::Random;

fn trees() -> Vec<Tree> {
    let kinds = [
        (Impurity::Gini, 3, MissingPolicy::Separate, true),
        (Impurity::Entropy, 2, MissingPolicy::Surrogate(3), false),
        (Impurity::SquaredError, 0, MissingPolicy::Fractional, false),
    ];
    Vec::from_iter(kinds.map(|(impurity, n_classes, missing, is_multiway)| {
        let params = Params { missing, is_multiway, max_depth: 3, ..Params::default() };
        Example::new(60, (impurity, n_classes), n_classes != 2, 0).tree(&params)
    }))
}

fn refusal(file: &[u8]) -> String {
    read(file).expect_err("a bad file").to_string()
}

#[test]
fn a_file_reads_back_whole() {
    assert_eq!(read(&write("año", false, &trees()).unwrap()).unwrap(), ("año".to_owned(), trees()));
}

#[test]
fn every_cut_and_every_flipped_bit_is_named() {
    let file = write("", false, &trees()[..1]).unwrap();
    assert!(refusal(&[]).contains("empty"));
    assert!((1..file.len()).all(|len| refusal(&file[..len]).contains("truncated")));
    for bit in 0..8 * file.len() {
        let mut flipped = file.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(refusal(&flipped).contains(if bit < 64 { "not an rtree" } else { "corrupt" }), "bit {bit}");
    }
}

#[test]
fn unknown_fields_are_skipped() {
    #[derive(Serialize)]
    struct Later {
        novelty: Vec<(String, f64)>,
        description: String,
        trees: Vec<TreeRecord>,
    }
    let records = trees().iter().map(TreeRecord::new).collect();
    let later = Later { novelty: vec![("a".into(), 1.5)], description: String::new(), trees: records };
    assert_eq!(read(&seal(&rmp_serde::to_vec_named(&later).unwrap())).unwrap().1, trees());
}

#[test]
fn a_damaged_body_under_a_right_checksum_is_refused_or_usable() {
    let body = write("", false, &trees()).unwrap().split_off(HEADER_LEN);
    let mut random = Random(0);
    let mut n_accepted = 0;
    for _ in 0..20_000 {
        let mut damaged = body.clone();
        for _ in 0..=random.below(3) {
            let limit = [4, 256][random.below(2)];
            damaged[random.below(body.len())] = random.below(limit) as u8;
        }
        let Ok((_, trees)) = read(&seal(&damaged)) else { continue };
        n_accepted += 1;
        for tree in trees {
            let mut total = 0.0;
            let value_of = |feature| [f64::NAN, 1.0, 3.0][(feature + n_accepted) % 3];
            tree.walk(0, value_of, |(_, share), ends| total += if ends { share } else { 0.0 });
            assert!((total - 1.0).abs() < 1e-9);
        }
    }
    assert!((1000..19_000).contains(&n_accepted), "{n_accepted}");
}
