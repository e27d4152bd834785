//! Each folder of `src` uses only those below it in the architecture page, and the core has no cycles among its files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The folders, from the top.
fn layers() -> Vec<String> {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Folder")).take_while(|line| line.starts_with('|'));
    table.filter_map(|line| Some(line.split('`').nth(1)?.to_owned())).collect()
}

/// A folder's files, without those of tests.
fn files_of(folder: &str) -> Vec<PathBuf> {
    let patterns = [format!("src/{folder}/**/*.rs"), format!("src/{folder}.rs")];
    let files = patterns.iter().flat_map(|pattern| glob::glob(root().join(pattern).to_str().unwrap()).unwrap());
    let is_test =
        |path: &PathBuf| path.strip_prefix(root()).unwrap().iter().any(|part| part == "tests" || part == "tests.rs");
    files.map(Result::unwrap).filter(|path| !is_test(path)).collect()
}

/// A file's code, without comments and unit tests.
fn code_in(file: &Path) -> String {
    let text = std::fs::read_to_string(file).unwrap();
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    lines.filter(|line| !line.trim_start().starts_with("//")).map(|line| format!("{line}\n")).collect()
}

fn code_of(folder: &str) -> String {
    files_of(folder).iter().map(|file| code_in(file)).collect()
}

#[test]
fn the_page_lists_every_folder() {
    let entries = std::fs::read_dir(root().join("src")).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<_> = entries.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    let mut listed = [layers(), ["lib", "seeds"].map(String::from).into()].concat();
    folders.sort();
    listed.sort();
    assert_eq!(listed, folders);
}

#[test]
fn no_folder_uses_one_above_it() {
    let layers = layers();
    let code: Vec<_> = layers.iter().map(|folder| code_of(folder)).collect();
    let public_type = Regex::new(r"(?m)^pub (?:struct|enum|trait|type) (\w+)").unwrap();
    // The names at the crate's root: the folders, and the public types that they define.
    let mut homes: BTreeMap<&str, usize> = layers.iter().map(String::as_str).zip(0..).collect();
    for (layer, code) in
        code.iter().enumerate().filter(|(layer, _)| !["bin", "cli", "server", "typed"].contains(&&*layers[*layer]))
    {
        homes.extend(public_type.captures_iter(code).map(|found| (found.get(1).unwrap().as_str(), layer)));
    }
    let path = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let mut uses = 0;
    for (layer, code) in code.iter().enumerate().filter(|(layer, _)| layers[*layer] != "bin") {
        let paths = path.captures_iter(code).map(|found| found.get(1).unwrap().as_str());
        for name in paths.flat_map(|names| names.split(|c: char| !c.is_alphanumeric() && c != '_')) {
            let Some(&home) = homes.get(name) else { continue };
            assert!(home >= layer, "{} uses {name}, which is in {}", layers[layer], layers[home]);
            uses += 1;
        }
    }
    assert!(uses > layers.len(), "the search finds no uses");
}

/// The module path of a file under `src`, such as `replay::output::file`.
fn module_of(file: &Path) -> Vec<String> {
    let relative = file.strip_prefix(root().join("src")).unwrap().with_extension("");
    relative.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect()
}

/// Every path in a file that starts from `crate`, `self` or `super`, as seen from the crate's root.
fn paths_in(module: &[String], code: &str) -> Vec<Vec<String>> {
    let path = Regex::new(r"\b((?:crate|self|super)(?:::\w+)*)(?:::\{([^}]*)\})?").unwrap();
    // A visibility imports nothing.
    let code = code.replace("pub(super)", "pub");
    let mut paths = Vec::new();
    for found in path.captures_iter(&code) {
        let names = found.get(2).map_or("", |names| names.as_str());
        for name in names.split(',').map(str::trim) {
            let mut path = module.to_vec();
            for part in found[1].split("::").chain(name.split("::")) {
                match part {
                    "crate" => path.clear(),
                    "super" => _ = path.pop(),
                    "self" | "" => {}
                    _ => path.push(part.to_owned()),
                }
            }
            paths.push(path);
        }
    }
    paths
}

/// For each file of a folder, the other files of it that define something which it names.
fn imports_within(folder: &str) -> BTreeMap<Vec<String>, BTreeSet<Vec<String>>> {
    let modules: BTreeMap<_, _> = files_of(folder).iter().map(|file| (module_of(file), code_in(file))).collect();
    let reexport = Regex::new(r"(?m)^pub(?:\([^)]*\))? use (\w+)::([^;]*);").unwrap();
    let home = |path: Vec<String>| {
        // The crate's root has the folder's public names too.
        let path = if path.len() == 1 { vec![folder.to_owned(), path[0].clone()] } else { path };
        let length = (1..=path.len()).rev().find(|&length| modules.contains_key(&path[..length]))?;
        let (module, name) = (&path[..length], path.get(length));
        let has_name = |names: &str| {
            names.split(|c: char| !c.is_alphanumeric() && c != '_').any(|own| Some(own) == name.map(String::as_str))
        };
        match reexport.captures_iter(&modules[module]).find(|found| has_name(&found[2])) {
            Some(found) => Some([module, &[found[1].to_owned()]].concat()),
            None if length == 1 => None,
            None => Some(module.to_vec()),
        }
    };
    let imports = |(module, code): (&Vec<String>, &String)| {
        let homes = paths_in(module, code).into_iter().filter_map(home);
        (module.clone(), homes.filter(|home| home != module).collect())
    };
    modules.iter().map(imports).collect()
}

#[test]
fn the_files_of_the_core_import_each_other_in_no_cycle() {
    for folder in ["durable", "engine", "render", "replay"] {
        let mut imports = imports_within(folder);
        assert!(imports.values().map(BTreeSet::len).sum::<usize>() > imports.len(), "the search finds no imports");
        // Only a cycle keeps its files from being peeled off from the bottom.
        while let Some(lowest) = imports.iter().find(|(_, used)| used.iter().all(|used| !imports.contains_key(used))) {
            imports.remove(&lowest.0.clone());
        }
        assert!(imports.is_empty(), "some of these import each other: {:?}", imports.keys());
    }
}
