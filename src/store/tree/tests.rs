use std::collections::BTreeMap;

use super::*;

type Model = BTreeMap<Vec<u8>, Diff>;

/// Mostly short, with many shared prefixes, and now and then larger than a leaf.
fn random_bytes(random: &mut fastrand::Rng) -> Vec<u8> {
    let len = if random.u8(..50) == 0 { random.usize(..3 * MAX_LEAF_BYTES) } else { random.usize(..12) };
    std::iter::repeat_with(|| random.u8(..4)).take(len).collect()
}

fn apply(tree: &mut Tree, model: &mut Model, mut changes: Vec<(Vec<u8>, Diff)>) {
    changes.sort();
    tree.apply(&changes.iter().map(|(bytes, diff)| (bytes.as_slice(), *diff)).collect::<Vec<_>>());
    for (bytes, diff) in changes {
        *model.entry(bytes).or_default() += diff;
    }
    model.retain(|_, copies| *copies != 0);
}

fn assert_alike(tree: &Tree, model: &Model, prefix: &[u8], seed: u64) {
    let expected = model.iter().filter(|(bytes, _)| bytes.starts_with(prefix));
    let expected = expected.map(|(bytes, copies)| (bytes.as_slice(), *copies));
    assert!(tree.with_prefix(Row::from_bytes(prefix)).eq(expected), "seed {seed}, prefix {prefix:?}");
}

fn nodes(node: &Node) -> usize {
    if let Node::Branch(children) = node {
        1 + children.iter().map(|child| nodes(&child.node)).sum::<usize>()
    } else {
        1
    }
}

#[test]
fn every_version_keeps_its_own_entries() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut tree = Tree::default();
        let mut model = Model::new();
        let mut versions = Vec::new();
        for commit in 0..60 {
            let (added, removed_in_100) = if commit % 30 < 20 { (1 << random.u8(..13), 3) } else { (3, 50) };
            let gone = model.iter().filter(|_| random.u8(..100) < removed_in_100);
            let mut changes: Vec<_> = gone.map(|(bytes, copies)| (bytes.clone(), -copies)).collect();
            changes.extend((0..added).map(|_| (random_bytes(&mut random), random.i64(1..3))));
            apply(&mut tree, &mut model, changes);
            assert_alike(&tree, &model, &random_bytes(&mut random), seed);
            if commit % 7 == 0 {
                versions.push((tree.clone(), model.clone()));
            }
        }
        for (tree, model) in versions {
            assert_alike(&tree, &model, &[], seed);
            let rows = tree.into_entries(|(bytes, copies)| (Row::from_bytes(bytes), copies));
            assert!(rows.map(|(row, copies)| (row.bytes().to_vec(), copies)).eq(model), "seed {seed}");
        }
    }
}

#[test]
fn a_tree_shrinks_with_its_entries() {
    let mut tree = Tree::default();
    let mut model = Model::new();
    let numbers = |diff| (0..50_000_u32).map(move |n| (n.to_be_bytes().to_vec(), diff));
    apply(&mut tree, &mut model, numbers(1).collect());
    let before = nodes(&tree.root);
    apply(&mut tree, &mut model, numbers(-1).filter(|(bytes, _)| bytes[3] % 64 != 0).collect());
    assert_alike(&tree, &model, &[], 0);
    assert!(nodes(&tree.root) * 10 < before, "{} of {before} nodes are left", nodes(&tree.root));
}
