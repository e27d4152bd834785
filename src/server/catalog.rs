//! Answers to the questions that psql's `\d` commands ask of `pg_catalog`.
//!
//! There are no such tables here. A query is known by how it starts, and each item of its select list by the
//! attribute that it mentions, which carries over the differences between versions of psql.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use regex::{Regex, RegexBuilder};

use super::cursor::Cursor;
use super::settings::Settings;
use crate::{DataType, Field, RelationInfo, Value};

#[derive(Clone, Copy)]
enum Subject {
    Relations,
    Columns,
    Key,
    Schemas,
    Databases,
    /// Policies, rules, inheritance and the like, of which there are none.
    Nothing,
}

/// How a query starts, a table that it reads, and what it is about.
const QUESTIONS: [(&str, &str, Subject); 13] = [
    ("SELECT n.nspname as \"", "\nFROM pg_catalog.pg_class c\n", Subject::Relations),
    ("SELECT c.oid,\n  n.nspname,\n", "\nFROM pg_catalog.pg_class c\n", Subject::Relations),
    ("SELECT c.relchecks, ", "\nFROM pg_catalog.pg_class c\n", Subject::Relations),
    ("SELECT a.attname,\n", "\nFROM pg_catalog.pg_attribute a\n", Subject::Columns),
    ("SELECT c2.relname, i.indisprimary, ", " pg_catalog.pg_index i\n", Subject::Key),
    ("SELECT n.nspname AS \"", "\nFROM pg_catalog.pg_namespace n\n", Subject::Schemas),
    ("SELECT d.datname as \"", "\nFROM pg_catalog.pg_database d\n", Subject::Databases),
    ("SELECT\n  d.datname as \"", "\nFROM pg_catalog.pg_database d\n", Subject::Databases),
    ("SELECT pol.polname, ", "\nFROM pg_catalog.pg_policy pol\n", Subject::Nothing),
    ("SELECT oid, stxrelid::", "\nFROM pg_catalog.pg_statistic_ext\n", Subject::Nothing),
    ("SELECT pubname", "\nFROM pg_catalog.pg_publication p\n", Subject::Nothing),
    ("SELECT c.oid::pg_catalog.regclass", " pg_catalog.pg_inherits i\n", Subject::Nothing),
    ("SELECT r.rulename, ", "\nFROM pg_catalog.pg_rewrite r\n", Subject::Nothing),
];

/// Some attributes of one object: the text that asks for each, and its value. The first that an item mentions wins.
type Attributes = Vec<(&'static str, String)>;

pub(super) struct CatalogQuery {
    subject: Subject,
    text: String,
}

impl CatalogQuery {
    pub(super) fn recognise(text: &str) -> Option<Self> {
        // Newer versions start with a comment that says what the query is for.
        let text = match text.split_once("*/") {
            Some((_, rest)) if text.starts_with("/*") => rest.trim(),
            _ => text,
        };
        let &(_, _, subject) =
            QUESTIONS.iter().find(|(start, table, _)| text.starts_with(start) && text.contains(table))?;
        Some(Self { subject, text: text.to_owned() })
    }

    pub(super) fn columns(&self) -> Vec<Field> {
        let column = |item: &str| {
            let quoted_alias = item.rsplit('"').nth(1);
            Field::new(quoted_alias.unwrap_or("?column?"), DataType::Varchar)
        };
        self.items().into_iter().map(column).collect()
    }

    pub(super) fn answer(&self, mut relations: Vec<RelationInfo>, settings: &Settings) -> Cursor {
        let filter = RelationFilter::of(&self.text);
        relations.retain(|relation| filter.accepts(relation));
        relations.sort_by(|a, b| a.name.cmp(&b.name));
        let owner = || ("pg_get_userbyid", settings.user.clone());
        let objects: Vec<Attributes> = match self.subject {
            Subject::Relations => {
                relations.iter().map(|relation| [vec![owner()], describe(relation)].concat()).collect()
            }
            Subject::Columns => relations.iter().flat_map(|relation| &relation.columns).map(describe_column).collect(),
            Subject::Key => relations.iter().filter(|relation| has_key(relation)).map(describe_key).collect(),
            Subject::Schemas => vec![vec![owner(), ("n.nspname", "public".to_owned())]],
            Subject::Databases => {
                vec![vec![owner(), ("d.datname", settings.database.clone()), ("d.encoding", "UTF8".to_owned())]]
            }
            Subject::Nothing => Vec::new(),
        };
        let items = self.items();
        let rows = objects.iter().map(|object| items.iter().map(|item| attribute(object, item)).collect());
        Cursor::listed(self.columns(), rows.collect())
    }

    /// The select list, split at the commas that are outside parentheses and quotes.
    fn items(&self) -> Vec<&str> {
        let list = self.text.split("\nFROM ").next().unwrap_or_default();
        let mut items = Vec::new();
        let mut start = 0;
        let mut depth = 0;
        let mut is_quoted = false;
        for (at, character) in list.char_indices() {
            match character {
                '\'' => is_quoted = !is_quoted,
                _ if is_quoted => {}
                '(' => depth += 1,
                ')' => depth -= 1,
                ',' if depth == 0 => {
                    items.push(&list[start..at]);
                    start = at + 1;
                }
                _ => {}
            }
        }
        items.push(&list[start..]);
        items
    }
}

/// The value that an item of the select list asks for, or NULL.
fn attribute(object: &Attributes, item: &str) -> Value {
    match object.iter().find(|(mention, _)| item.contains(mention)) {
        Some((_, value)) => value.as_str().into(),
        None => Value::Null,
    }
}

/// What a `WHERE` clause asks of a relation.
struct RelationFilter<'a> {
    name: Pattern,
    schema: Pattern,
    oid: Option<&'a str>,
    /// PostgreSQL's letters for kinds of relation.
    kinds: Option<&'a str>,
}

impl<'a> RelationFilter<'a> {
    fn of(query: &'a str) -> Self {
        Self {
            name: Pattern::on("c.relname", query),
            schema: Pattern::on("n.nspname", query),
            oid: between(query, "c.oid = '", '\'').or(between(query, "a.attrelid = '", '\'')),
            kinds: between(query, "c.relkind IN (", ')'),
        }
    }

    fn accepts(&self, relation: &RelationInfo) -> bool {
        // Views are tables too, and `\dt` is where people look for everything.
        let has_kind = |kinds: &str| kinds.contains("'r'") || (relation.is_view && kinds.contains(['v', 'm']));
        self.name.matches(&relation.name)
            && self.schema.matches("public")
            && self.oid.is_none_or(|wanted| wanted == oid(relation))
            && self.kinds.is_none_or(has_kind)
    }
}

/// What a query asks of a name.
enum Pattern {
    Anything,
    Regex(Regex),
    Malformed,
}

impl Pattern {
    fn on(column: &str, query: &str) -> Self {
        let line = between(query, &format!("{column} OPERATOR(pg_catalog.~) "), '\n');
        let Some(quoted) = line.and_then(|line| line.split('\'').nth(1)) else { return Self::Anything };
        match RegexBuilder::new(&quoted.replace(r"\\", r"\")).case_insensitive(true).build() {
            Ok(regex) => Self::Regex(regex),
            Err(_) => Self::Malformed,
        }
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Anything => true,
            Self::Regex(regex) => regex.is_match(name),
            Self::Malformed => false,
        }
    }
}

fn between<'a>(text: &'a str, start: &str, end: char) -> Option<&'a str> {
    let (_, rest) = text.split_once(start)?;
    rest.split(end).next()
}

/// psql only hands it back, so it may be wider than a real one and need no registry.
fn oid(relation: &RelationInfo) -> String {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(&relation.name).to_string()
}

fn has_key(relation: &RelationInfo) -> bool {
    !relation.is_stream && !relation.key.is_empty()
}

fn describe(relation: &RelationInfo) -> Attributes {
    let kind = if relation.is_stream { "stream" } else { "table" };
    vec![
        ("CASE c.relkind", if relation.is_view { format!("{kind} (view)") } else { kind.to_owned() }),
        ("c.relkind", "r".to_owned()),
        ("c.relhasindex", if has_key(relation) { "t" } else { "f" }.to_owned()),
        ("c.relreplident", "d".to_owned()),
        ("c.relname", relation.name.clone()),
        ("n.nspname", "public".to_owned()),
        ("SELECT c.oid", oid(relation)),
    ]
}

fn describe_column(column: &Field) -> Attributes {
    vec![("a.attname", column.name.clone()), ("format_type", column.data_type.to_string())]
}

fn describe_key(relation: &RelationInfo) -> Attributes {
    vec![
        ("c2.relname", format!("{}_key", relation.name)),
        ("i.indisprimary", "t".to_owned()),
        ("i.indisvalid", "t".to_owned()),
        ("pg_get_indexdef", format!("INDEX USING btree ({})", relation.key.join(", "))),
    ]
}
