//! An output never overwrites an input, another output, or the state.

use std::fs;
use std::path::{Path, PathBuf};

use super::options::Options;
use super::output::{Target, is_file};
use crate::connect::file::is_read_in_folder;
use crate::connect::sqlite_path;
use crate::{Error, ErrorKind, Result};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// `others` are files that the caller will write.
pub(super) fn check_paths(options: &Options, others: &[PathBuf]) -> Result<()> {
    let inputs = options.supplies.files();
    let mut read: Vec<PathBuf> = options.origin.iter().cloned().collect();
    for input in inputs.values() {
        read.extend(input.paths()?);
    }

    if let Some(state) = &options.engine.state
        && let Some(folder) = inputs.keys().find(|input| is_read_with(input, state))
    {
        let message = format!("the state directory is in {}, and would be read as input", folder.display());
        return Err(Error::new(ErrorKind::Invalid, message).with_hint("choose another path"));
    }

    let mut files = Vec::new();
    let mut databases = Vec::new();
    for (_, target) in &options.targets {
        match target {
            Target::File(_, path) => files.push(path.as_path()),
            Target::Database(url) => databases.extend(sqlite_path(url)),
            Target::Sink(_) | Target::Digest(_) => {}
        }
    }
    files.extend([&options.dump_out, &options.rejects, &options.stats].into_iter().flatten().map(PathBuf::as_path));
    files.extend(others.iter().map(PathBuf::as_path));
    files.retain(|path| is_file(path));

    // Several views may go to one database, so each is compared only with the files.
    for (index, output) in files.iter().chain(&databases).enumerate() {
        let why = if read.iter().any(|input| is_same(input, output)) {
            "is an input, and would be overwritten"
        } else if inputs.keys().any(|input| would_match(input, output) || is_read_with(input, output)) {
            "would be read back, because an input's pattern matches it"
        } else if options.engine.state.as_ref().is_some_and(|state| resolved(output).starts_with(resolved(state))) {
            "is in the state directory"
        } else if files.iter().take(index).any(|other| is_same(other, output)) {
            "is given for two outputs"
        } else {
            continue;
        };
        return Err(
            Error::new(ErrorKind::Invalid, format!("{} {why}", output.display())).with_hint("choose another path")
        );
    }
    Ok(())
}

fn would_match(input: &Path, output: &Path) -> bool {
    let pattern = resolved(input).to_str().and_then(|pattern| glob::Pattern::new(pattern).ok());
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    pattern.is_some_and(|pattern| pattern.matches_path_with(&resolved(output), options))
}

/// Whether `input` is a folder, and `path` is in it under a name that is not passed over.
fn is_read_with(input: &Path, path: &Path) -> bool {
    let path = resolved(path);
    input.is_dir() && path.strip_prefix(resolved(input)).is_ok_and(is_read_in_folder)
}

fn is_same(a: &Path, b: &Path) -> bool {
    #[cfg(unix)]
    if let (Ok(a), Ok(b)) = (fs::metadata(a), fs::metadata(b)) {
        use std::os::unix::fs::MetadataExt;
        return (a.dev(), a.ino()) == (b.dev(), b.ino());
    }
    resolved(a) == resolved(b)
}

/// An absolute path with no links, for a file that may not exist yet.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let mut absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    // Writing to a link makes its target.
    for _ in 0..MAX_LINKS {
        let (Ok(target), Some(folder)) = (absolute.read_link(), absolute.parent()) else { break };
        absolute = folder.join(target);
    }
    let within = |folder: &Path| Some(folder.canonicalize().ok()?.join(absolute.strip_prefix(folder).ok()?));
    absolute.ancestors().find_map(within).map_or(absolute.clone(), |found| found.components().collect())
}
