//! The select list, and the names of its columns.

use std::collections::{HashMap, HashSet};

use super::postgres_names::name_of;
use super::scope::NamedColumn;
use super::{Binder, Purpose};
use crate::error::{ErrorKind, Result};
use crate::expr::Expr;
use crate::sql::syntax::Span;
use crate::sql::syntax::ast::{self, ExprKind as Tree, Name, SelectItem};
use crate::value::Dialect;
use crate::value::{DataType, same_name};
use crate::wording::count;

/// ksqlDB's name for a column that has none.
const GENERATED: &str = "KSQL_COL_";

/// One column of a query's result.
pub(super) struct Item {
    pub(super) expr: Expr,
    pub(super) span: Span,
    pub(super) label: Label,
}

pub(super) enum Label {
    Alias(String),
    /// A column or a field, which keeps its name unless that clashes.
    Own {
        qualifier: Option<String>,
        name: String,
    },
    None,
}

/// A further name, and the item that it stands for.
type Synonym = (String, usize);

impl Item {
    pub(super) fn of(column: &NamedColumn, span: Span) -> Self {
        let label = Label::Own { qualifier: column.qualifier.clone(), name: column.name.clone() };
        Self { expr: column.expr.clone(), span, label }
    }

    pub(super) fn name(&self) -> Option<&str> {
        match &self.label {
            Label::Alias(name) | Label::Own { name, .. } => Some(name),
            Label::None => None,
        }
    }

    pub(super) fn is_called(&self, name: &Name) -> bool {
        self.name().is_some_and(|own| name.is(own))
    }

    /// The name that tells a column from another relation's.
    fn qualified_name(&self) -> Option<String> {
        let Label::Own { qualifier: Some(qualifier), name } = &self.label else { return None };
        Some(format!("{qualifier}_{name}"))
    }
}

impl<'a> Binder<'a> {
    pub(super) fn items(&mut self, trees: &'a [SelectItem], made_key: Option<&NamedColumn>) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for tree in trees {
            match tree {
                SelectItem::Expr { expr, alias } => items.push(self.select_item(expr, alias.as_ref())?),
                SelectItem::Fields(owner) => items.extend(self.fields(owner)?),
                SelectItem::Star { qualifier, except, span } => {
                    if let Some(key) = made_key
                        && qualifier.is_none()
                        && self.is_topic_view()
                    {
                        items.push(Item::of(key, *span));
                    }
                    items.extend(self.star(qualifier.as_ref(), except, *span)?);
                }
            }
        }
        Ok(items)
    }

    fn select_item(&mut self, tree: &'a ast::Expr, alias: Option<&'a Name>) -> Result<Item> {
        let (expr, own) = self.named_expr(tree)?;
        let expr = self.as_shown(tree, expr)?;
        if let Some(alias) = alias {
            self.frame_mut().aliases.push((alias, expr.clone()));
        }
        let label = match (alias, own) {
            (Some(alias), _) => Label::Alias(alias.text.clone()),
            (None, Some((qualifier, name))) => Label::Own { qualifier, name },
            (None, None) if self.names_like_postgres() => {
                Label::Own { qualifier: None, name: name_of(tree, &expr.data_type, self.source) }
            }
            (None, None) => Label::None,
        };
        Ok(Item { expr, span: tree.span, label })
    }

    pub(super) fn names_like_postgres(&self) -> bool {
        self.options.client.is_some() && self.purpose == Purpose::Pull && self.functions.dialect() == Dialect::Standard
    }

    /// In ksqlDB `*` includes the key that a join made up. That suits only views whose records go to a topic.
    fn is_topic_view(&self) -> bool {
        self.is_view() && self.first_read.is_some_and(|entry| entry.properties.text("VALUE_FORMAT").is_some())
    }

    pub(super) fn star(&mut self, qualifier: Option<&Name>, except: &[Name], span: Span) -> Result<Vec<Item>> {
        let scope = &self.frame().scope;
        if let Some(qualifier) = qualifier
            && !scope.has_qualifier(qualifier)
        {
            return Err(self.unknown_qualifier(qualifier));
        }
        let columns = scope.columns.iter().filter(|column| !column.hidden && column.is_under(qualifier));
        let mut items: Vec<Item> = columns.map(|column| Item::of(column, span)).collect();
        if let Some(unknown) = except.iter().find(|name| !items.iter().any(|item| item.is_called(name))) {
            let error =
                self.error(ErrorKind::UnknownColumn, unknown.span, format!("there is no column called {unknown}"));
            return Err(error.suggest(&unknown.text, items.iter().filter_map(Item::name)));
        }
        items.retain(|item| !except.iter().any(|name| item.is_called(name)));
        if items.is_empty() {
            return Err(self.invalid(span, "* stands for no column here"));
        }
        self.spend(items.len(), span)?;
        Ok(items)
    }

    /// `struct->*`.
    fn fields(&mut self, tree: &'a ast::Expr) -> Result<Vec<Item>> {
        let owner = self.expr(tree)?;
        let fields = match &owner.data_type {
            DataType::Struct(fields) if !fields.is_empty() => fields,
            other => return Err(self.error(ErrorKind::Type, tree.span, format!("{other} has no fields"))),
        };
        let mut items = Vec::new();
        for field in fields.iter() {
            let expr = self.copy(&owner, tree.span)?.field(&field.name)?;
            let label = Label::Own { qualifier: None, name: field.name.clone() };
            items.push(Item { expr, span: tree.span, label });
        }
        Ok(items)
    }

    /// The item that a whole number points at, as in `ORDER BY 2`.
    pub(super) fn item_at<'i>(&self, tree: &ast::Expr, items: &'i [Item]) -> Result<Option<&'i Item>> {
        let Tree::Number(digits) = &*tree.kind else { return Ok(None) };
        let Ok(position) = digits.parse::<usize>() else { return Ok(None) };
        if position == 0 || position > items.len() {
            return Err(self.invalid(tree.span, format!("the select list has {}", count(items.len() as u64, "column"))));
        }
        Ok(Some(&items[position - 1]))
    }

    /// The key of `PARTITION BY`. A `*` selects it too.
    pub(super) fn partition_by(&mut self, select: &'a ast::Select, items: &mut Vec<Item>) -> Result<Vec<Expr>> {
        let has_star = select.items.iter().any(|item| matches!(item, SelectItem::Star { .. }));
        let mut key = Vec::new();
        for tree in select.partition.iter().filter(|tree| !matches!(*tree.kind, Tree::Null)) {
            let mut part = self.select_item(tree, None)?;
            if key.contains(&part.expr) {
                return Err(self.invalid(tree.span, "this is in PARTITION BY twice"));
            }
            key.push(part.expr.clone());
            if items.iter().any(|item| item.expr == part.expr) {
                continue;
            }
            if !has_star {
                return Err(self.invalid(tree.span, "the key of PARTITION BY must be selected too"));
            }
            if part.expr.as_column().is_some() {
                part.label = Label::None;
            }
            items.push(part);
        }
        Ok(key)
    }

    /// A different name for each item, and the further names that ksqlDB would have given to the columns of a join.
    pub(super) fn name_items(&self, items: &[Item]) -> Result<(Vec<String>, Vec<Synonym>)> {
        // Only a result that nothing else reads can have a name twice.
        if self.names_like_postgres() && self.query_depth <= 1 {
            return Ok((items.iter().map(|item| item.name().unwrap_or("?column?").to_owned()).collect(), Vec::new()));
        }
        let contested = contested_names(items);
        let is_join = self.frame().scope.qualifiers.len() > 1;
        let mut taken = self.aliases_of(items)?;
        let mut next_generated = self.first_generated_number();
        let mut names: Vec<String> = Vec::new();
        let mut synonyms = Vec::new();
        for (at, item) in items.iter().enumerate() {
            let wanted = match &item.label {
                // The first item with an alias has it already.
                Label::Alias(name) if !names.iter().any(|earlier| same_name(earlier, name)) => {
                    names.push(name.clone());
                    continue;
                }
                Label::Alias(name) => name.clone(),
                Label::Own { name, .. } => match item.qualified_name() {
                    Some(qualified) if contested.contains(&name.to_lowercase()) => qualified,
                    Some(qualified) if is_join => {
                        synonyms.push((qualified, at));
                        name.clone()
                    }
                    _ => name.clone(),
                },
                Label::None if self.is_view() => {
                    let name = format!("{GENERATED}{next_generated}");
                    next_generated += 1;
                    name
                }
                Label::None => self.source.slice(item.span).split_whitespace().collect::<Vec<_>>().join(" "),
            };
            names.push(claim(&mut taken, wanted));
        }
        Ok((names, synonyms))
    }

    /// The aliases in lower case. They are settled first, so that other names make way for them.
    fn aliases_of(&self, items: &[Item]) -> Result<HashMap<String, usize>> {
        let mut aliases = HashMap::new();
        for item in items {
            if let Label::Alias(name) = &item.label
                && aliases.insert(name.to_lowercase(), 0).is_some()
                && self.is_view()
            {
                return Err(self.error(ErrorKind::AlreadyExists, item.span, format!("two columns are called {name}")));
            }
        }
        Ok(aliases)
    }

    /// Generated names go on from those that the input has already.
    fn first_generated_number(&self) -> u64 {
        let number = |name: &str| name.to_uppercase().strip_prefix(GENERATED)?.parse::<u32>().ok();
        let highest = self.frame().scope.columns.iter().filter_map(|column| number(&column.name)).max();
        highest.map_or(0, |highest| u64::from(highest) + 1)
    }
}

/// The names, in lower case, that items of different origins would both have.
fn contested_names(items: &[Item]) -> HashSet<String> {
    let mut origins: HashMap<String, HashSet<Option<String>>> = HashMap::new();
    for item in items {
        if let Some(name) = item.name() {
            origins.entry(name.to_lowercase()).or_default().insert(item.qualified_name());
        }
    }
    origins.into_iter().filter(|(_, origins)| origins.len() > 1).map(|(name, _)| name).collect()
}

/// Takes a name, with a number after it if it is taken. `taken` holds the last number given after each name.
fn claim(taken: &mut HashMap<String, usize>, wanted: String) -> String {
    let mut name = wanted.clone();
    while taken.contains_key(&name.to_lowercase()) {
        let number = taken.entry(wanted.to_lowercase()).or_default();
        *number += 1;
        name = format!("{wanted}_{number}");
    }
    taken.insert(name.to_lowercase(), 0);
    name
}
