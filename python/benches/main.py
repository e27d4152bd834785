"""Measure the Python package, which must be installed from a release build.

DIR is from benches/yardstick/generate.py. Needs: pip install duckdb pandas polars pyarrow.
Pathway 0.33 needs its opentelemetry packages at 1.37.0, so give it an environment of its own.
"""

import argparse
from pathlib import Path

import changes
import loading
import yardstick

PARTS = ["load", "latency", "crossover", "pathway"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--rust", help="for load: what `cargo build --release -p millpond-python --example load` gives")
    parser.add_argument("--pathway", help="for pathway: a Python that has it")
    args = parser.parse_args()

    match args.part:
        case "load" if args.rust:
            loading.compare(args.data, args.rust, args.turns)
        case "latency":
            changes.latency(args.data)
        case "crossover":
            changes.crossover(args.data, args.turns)
        case "pathway" if args.pathway:
            yardstick.compare(args.data, args.pathway, args.turns)
        case _:
            parser.error("load needs --rust, and pathway needs --pathway")


if __name__ == "__main__":
    main()
