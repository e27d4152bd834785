//! The files that a path stands for: one file, those that match a glob, or all in a folder.

use std::io;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::{Error, ErrorKind, Result};

const WILDCARDS: [char; 3] = ['*', '?', '['];

const MATCHING: glob::MatchOptions =
    glob::MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// What Hive and Spark call the folder of the rows whose value is NULL.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// A folder's name and its value, unless that is NULL.
pub(super) type Partition = (String, Option<String>);

#[derive(Clone)]
pub(super) struct Pattern {
    /// The folder that all the files are below. They are known by their names from there on.
    pub(super) root: PathBuf,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    File(PathBuf),
    Glob(glob::Pattern),
    Folder,
}

impl Pattern {
    pub(super) fn of(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self { root: path.to_owned(), kind: Kind::Folder });
        }
        // The folder that a script lies in may have brackets in its name.
        let is_literal = |path: &Path| path.exists() || !path.to_str().is_some_and(|path| path.contains(WILDCARDS));
        let mut root = PathBuf::new();
        let mut components = path.components();
        while let Some(next) = components.clone().next()
            && (is_literal(next.as_ref()) || root.join(next).exists())
        {
            root.push(next);
            components.next();
        }
        let Some(glob) = components.as_path().to_str().filter(|glob| !glob.is_empty()) else {
            root.pop();
            return Ok(Self { root, kind: Kind::File(path.to_owned()) });
        };
        let glob = glob::Pattern::new(glob).map_err(|cause| {
            Error::new(ErrorKind::Usage, format!("{} is not a valid glob: {}", path.display(), cause.msg))
        })?;
        Ok(Self { root, kind: Kind::Glob(glob) })
    }

    /// The path, if it stands for one file.
    pub(super) fn single_file(&self) -> Option<&Path> {
        if let Kind::File(path) = &self.kind { Some(path) } else { None }
    }

    /// The files, in name order. A single one need not exist.
    pub(super) fn files(&self) -> Result<Vec<PathBuf>> {
        let glob = match &self.kind {
            Kind::File(path) => return Ok(vec![path.clone()]),
            Kind::Glob(glob) => glob.as_str(),
            Kind::Folder => {
                self.refuse_table_formats()?;
                "**/*"
            }
        };
        let whole = Path::new(&glob::Pattern::escape(&self.root.to_string_lossy())).join(glob);
        let matches = glob::glob_with(&whole.to_string_lossy(), MATCHING)
            .map_err(|cause| Error::new(ErrorKind::Usage, format!("{glob} is not a valid glob: {}", cause.msg)))?;

        let mut paths = Vec::new();
        for found in matches {
            match found {
                Ok(path) if self.matches(&self.name_of(&path)) && path.is_file() => paths.push(path),
                Err(cause) if cause.error().kind() != io::ErrorKind::NotFound => {
                    return Err(Error::io(format!("read {}", cause.path().display()), cause.into()));
                }
                _ => {}
            }
        }
        paths.sort();
        Ok(paths)
    }

    pub(super) fn name_of(&self, path: &Path) -> String {
        let parts = |path| Path::components(path).filter(|part| *part != Component::CurDir);
        let name: PathBuf = parts(path).skip(parts(&self.root).count()).collect();
        name.to_string_lossy().into_owned()
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        match &self.kind {
            Kind::File(path) => self.name_of(path) == name,
            Kind::Glob(glob) => glob.matches_with(name, MATCHING),
            Kind::Folder => is_read_in_folder(Path::new(name)),
        }
    }

    /// The `name=value` folders that a file is in: those below the root, and those that the root ends with.
    pub(super) fn partitions(&self, path: &Path) -> Vec<Partition> {
        let partition_of = |folder: &std::ffi::OsStr| partition(folder.to_str()?);
        let mut partitions: Vec<Partition> = self.root.iter().rev().map_while(partition_of).collect();
        partitions.reverse();
        let name = self.name_of(path);
        partitions.extend(Path::new(&name).parent().into_iter().flatten().filter_map(partition_of));
        partitions
    }

    /// Such a table's folder still has the files of its deleted rows.
    fn refuse_table_formats(&self) -> Result<()> {
        let kinds = [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];
        let Some((_, kind)) = kinds.iter().find(|(log, _)| self.root.join(log).is_dir()) else { return Ok(()) };
        let message = format!("{} is a {kind} table, whose log millpond does not read", self.root.display());
        Err(Error::new(ErrorKind::Unsupported, message).with_hint("export its rows as Parquet"))
    }
}

/// Whether a file of this name below a folder is data. Spark and Hive keep their own, such as `_SUCCESS`, among it.
pub(crate) fn is_read_in_folder(name: &Path) -> bool {
    let is_hidden = |part: &str| part.starts_with('.') || (part.starts_with('_') && !part.contains('='));
    !name.iter().any(|part| is_hidden(&part.to_string_lossy()))
}

fn partition(folder: &str) -> Option<Partition> {
    let (name, value) = folder.split_once('=')?;
    let decode = |text| percent_decode_str(text).decode_utf8().ok().map(String::from);
    let name = decode(name).filter(|name| name.starts_with(|first: char| first.is_alphabetic() || first == '_'))?;
    Some((name, if value == NULL_PARTITION { None } else { Some(decode(value)?) }))
}
