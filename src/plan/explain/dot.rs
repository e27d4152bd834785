//! The dataflow in Graphviz's DOT language.

use std::collections::BTreeSet;

use super::outline::{Item, outline};
use super::title::{heading, printable};
use crate::Result;
use crate::plan::{PhysicalPlan, Relation, RelationId, Relations};

/// One graph of these relations: a box of operators for each that has a plan, joined at the relations that they read.
pub(crate) fn explain_dot(shown: &[(&Relation, Option<&PhysicalPlan>)], relations: &dyn Relations) -> Result<String> {
    let mut graph = Graph::default();
    for (relation, plan) in shown {
        if let Some(plan) = plan {
            graph.add_view(relation.id, &outline(plan, relations)?);
        }
    }

    let shown_ids: BTreeSet<RelationId> = shown.iter().map(|(relation, _)| relation.id).collect();
    let only_read: Vec<&Relation> = graph.read.difference(&shown_ids).map(|&id| relations.relation(id)).collect();
    for relation in shown.iter().map(|(relation, _)| *relation).chain(only_read) {
        let id = relation.id;
        graph.nodes.push(format!("  relation_{id} [shape=ellipse, label=\"{}\"];", quoted(&heading(relation))));
        for feeder in relations.feeders(id).into_iter().filter(|feeder| shown_ids.contains(feeder)) {
            graph.edges.push(format!("  relation_{feeder} -> relation_{id};"));
        }
    }

    let body: String = graph.nodes.iter().chain(&graph.edges).map(|line| format!("{line}\n")).collect();
    Ok(format!("digraph dataflow {{\n  node [shape=box, fontname=\"Helvetica\"];\n{body}}}\n"))
}

#[derive(Default)]
struct Graph {
    nodes: Vec<String>,
    edges: Vec<String>,
    /// The relations that some view reads.
    read: BTreeSet<RelationId>,
}

impl Graph {
    fn add_view(&mut self, view: RelationId, items: &[Item]) {
        self.nodes.push(format!("  subgraph cluster_{view} {{"));
        // The node that reads an item of each depth.
        let mut consumers = vec![format!("relation_{view}")];
        for (position, item) in items.iter().enumerate() {
            let node = format!("operator_{view}_{}", item.repeats.unwrap_or(position));
            if item.repeats.is_none() {
                let lines = std::iter::once(&item.title).chain(&item.notes);
                let label: String = lines.map(|line| quoted(&printable(line)) + "\\l").collect();
                self.nodes.push(format!("    {node} [label=\"{label}\"];"));
            }

            consumers.truncate(item.depth + 1);
            self.edges.push(format!("  {node} -> {};", consumers[item.depth]));
            if let Some(relation) = item.reads {
                self.edges.push(format!("  relation_{relation} -> {node};"));
                self.read.insert(relation);
            }
            consumers.push(node);
        }
        self.nodes.push("  }".to_owned());
    }
}

/// Text for the inside of a quoted label, where Graphviz would read both escapes and entities.
fn quoted(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
