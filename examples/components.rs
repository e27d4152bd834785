//! Connected components, by differential dataflow's own `iterate`, `join` and `reduce`, between two of millpond's
//! operators.
#![allow(clippy::print_stdout)]

use millpond::differential_dataflow::operators::Iterate;
use millpond::typed::{Collection, Dataflow};

type Node = u32;

/// Each node, with the least node that it is connected to.
pub(crate) fn components(links: Collection<'_, (Node, Node)>) -> Collection<'_, (Node, Node)> {
    let edges = links.flat_map(|(a, b)| [(a, b), (b, a)]);
    let nodes = edges.clone().map(|(node, _)| (node, node));
    nodes.clone().iterate(|scope, labels| {
        let offered = labels.join(edges.enter(scope)).map(|(_, (label, neighbour))| (neighbour, label));
        offered.concat(nodes.enter(scope)).reduce(|_, labels, least| least.push((*labels[0].0, 1)))
    })
}

pub(crate) fn main() -> millpond::Result<()> {
    let (mut flow, (cables, sizes)) = Dataflow::build(2, |graph| {
        // A keyed table, which turns an upsert into a retraction and an insertion.
        let (input, cables) = graph.table::<char, (Node, Node)>();
        let labels = cables.map(|_, ends| ends).differential(components);
        (input, labels.group_by(|_, label| *label).count().view())
    })?;

    for (cable, ends) in [('a', (1, 2)), ('b', (2, 3)), ('c', (3, 4)), ('d', (8, 9))] {
        cables.upsert(cable, ends);
    }
    flow.commit()?;
    println!("each component's least node and size: {:?}", sizes.rows());
    assert_eq!(sizes.rows(), [(1, 4), (8, 2)]);

    cables.delete('b');
    flow.commit()?;
    println!("with one cable cut: {:?}", sizes.rows());
    assert_eq!(sizes.rows(), [(1, 2), (3, 2), (8, 2)]);

    cables.upsert('d', (2, 4));
    flow.commit()?;
    println!("with another moved: {:?}", sizes.rows());
    assert_eq!(sizes.rows(), [(1, 4)]);
    Ok(())
}
