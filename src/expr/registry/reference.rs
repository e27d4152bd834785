//! Writes the tables of docs/functions.md from the registry, and checks that they are current.

use super::differences::{DIFFERENCES, Difference, VARIANT_PREFIX};
use super::{BUILT_IN, Definition, Method, is_callable, library};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
const MARKER: &str = "<!-- Generated from here on: UPDATE_DOCS=1 cargo test --lib reference -->\n";

fn table_row(definition: &Definition) -> String {
    let name = &definition.names[0];
    let signatures: Vec<_> = definition.describe(name).signatures.iter().map(|text| format!("`{text}`")).collect();
    let mut meaning = definition.description.clone();
    if let Method::Aggregate(recipe) = &definition.overloads[0].body.method {
        meaning += &format!(" Strategy: {}.", recipe.strategies());
    }
    let aliases: Vec<&str> =
        definition.names[1..].iter().map(String::as_str).filter(|alias| is_callable(alias)).collect();
    if !aliases.is_empty() {
        meaning += &format!(" Also called `{}`.", aliases.join("`, `"));
    }
    format!("| {} | {meaning} |\n", signatures.join("<br>"))
}

fn tables() -> String {
    let section = |(heading, definitions): &(&str, fn() -> Vec<Definition>)| {
        let named = definitions().into_iter().filter(|definition| is_callable(&definition.names[0]));
        let rows: String = named.map(|definition| table_row(&definition)).collect();
        format!("\n## {heading}\n\n| Function | Meaning |\n|---|---|\n{rows}")
    };
    let differences: String = DIFFERENCES.iter().map(difference_row).collect();
    let families: String = library::FAMILIES.iter().map(section).collect();
    format!("\n| Example | Standard | ksqlDB | Functions |\n|---|---|---|---|\n{differences}{families}")
}

fn difference_row(Difference { functions, example, standard, ksqldb, .. }: &Difference) -> String {
    let shown = |value: &str| match value {
        "" => "empty text".to_owned(),
        "a failure" => value.to_owned(),
        _ => format!("`{value}`"),
    };
    let names: Vec<String> =
        functions.iter().filter(|name| is_callable(name)).map(|name| format!("`{name}`")).collect();
    format!("| `{example}` | {} | {} | {} |\n", shown(standard), shown(ksqldb), names.join(", "))
}

#[test]
fn the_differences_list_exactly_the_variants() {
    let mut listed: Vec<&str> = DIFFERENCES.iter().flat_map(|difference| difference.functions).copied().collect();
    listed.sort_unstable();
    let variants: Vec<&str> = BUILT_IN.keys().filter_map(|name| name.strip_prefix(VARIANT_PREFIX)).collect();
    assert_eq!(listed, variants);
}

#[test]
fn the_reference_is_current() {
    let written = std::fs::read_to_string(PATH).unwrap().replace("\r\n", "\n");
    let current = format!("{}{MARKER}{}", written.split_once(MARKER).unwrap().0, tables());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PATH, current).unwrap();
    } else {
        assert!(written == current, "docs/functions.md is stale; run UPDATE_DOCS=1 cargo test --lib reference");
    }
}

#[test]
fn no_two_functions_share_a_name() {
    let definitions =
        library::FAMILIES.iter().flat_map(|(_, definitions)| definitions()).chain(library::ksqldb_variants());
    assert_eq!(definitions.map(|definition| definition.names.len()).sum::<usize>(), BUILT_IN.len());
}
