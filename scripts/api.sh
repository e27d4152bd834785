#!/usr/bin/env bash
# Compares the library's public items and trait impls with tests/api.txt. With UPDATE_DOCS=1, it writes that file anew.
set -euo pipefail
cd "$(dirname "$0")/.."

# The tool reads one version of rustdoc's JSON, so the two versions change together.
rust=1.95.0
if [[ $(rustc --version) != "rustc $rust "* ]]; then
    rustup toolchain install --profile minimal "$rust"
    export RUSTUP_TOOLCHAIN=$rust
fi
cargo install --quiet --locked --debug --root target/tools cargo-public-api --version 0.52.0

# The JSON is unstable. Only rustdoc gets the variable that allows it, since cargo would build the dependencies again.
printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n' >target/tools/bin/rustdoc
chmod +x target/tools/bin/rustdoc
RUSTDOC=$PWD/target/tools/bin/rustdoc cargo rustdoc --quiet --locked --lib --all-features -- \
    -D warnings -Z unstable-options --output-format json
target/tools/bin/cargo-public-api --rustdoc-json target/doc/millpond.json --omit blanket-impls >target/api.txt

if [[ ${UPDATE_DOCS:-} ]]; then
    cp target/api.txt tests/api.txt
elif ! diff -u tests/api.txt target/api.txt; then
    echo "The public API has changed. If that is meant, run UPDATE_DOCS=1 $0," >&2
    echo "and for what the manual showed, give the upgrade step in CHANGELOG.md." >&2
    exit 1
fi
