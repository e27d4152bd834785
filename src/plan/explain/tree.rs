//! A plan as a tree of text.

use super::outline::outline;
use super::title::{heading, printable};
use crate::Result;
use crate::plan::{PhysicalPlan, Relation, Relations};

/// A relation's kind and key, and then its operators, each above its inputs and with what it keeps.
pub(crate) fn explain(relation: &Relation, plan: &PhysicalPlan, relations: &dyn Relations) -> Result<String> {
    let mut text = heading(relation) + "\n";
    let mut margins: Vec<&str> = Vec::new();
    for item in outline(plan, relations)? {
        margins.truncate(item.depth);
        let (branch, margin) = if item.is_last { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        text += &format!("{}{branch}{}\n", margins.concat(), printable(&item.title));
        margins.push(margin);

        let stem = if item.has_inputs { "│ " } else { "  " };
        for note in &item.notes {
            text += &format!("{}{stem}  {}\n", margins.concat(), printable(note));
        }
    }
    Ok(text)
}
