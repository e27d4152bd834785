#!/usr/bin/env bash
# Builds the Python wheel without optimisation, installs it in a fresh environment outside the checkout, and checks it
# there. The arguments go to pytest.
set -euo pipefail
package=$(cd "$(dirname "$0")/../python" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
python3 -m venv venv
PATH=$scratch/venv/bin:$PATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1

pip wheel "$package" --config-settings build-args=--profile=dev
# With no index, a dependency would fail this.
pip install --no-index millpond-*-abi3-*.whl
millpond demo >/dev/null

pip install --requirement "$package/tests/requirements.txt"
pytest --quiet -p no:cacheprovider "$package/tests" "$@"
python -m mypy.stubtest --mypy-config-file "$package/pyproject.toml" millpond._native
cd "$package"
mypy --strict --cache-dir "$scratch/mypy" millpond benches
