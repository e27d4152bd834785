"""Time state that is larger than memory against the same build with no limit, and check that both write the same bytes.

It needs Linux, and: pip install duckdb tpchgen-cli 'psycopg[binary]'
"""

import argparse
from pathlib import Path

from jobs import operators, tpch, yardstick
from runs import Bench
from serving import serving

PARTS = {part.__name__: part for part in (yardstick, tpch, operators, serving)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("millpond", type=Path, help="a release build")
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("names", nargs="*", help="only the jobs that have one of these in their names")
    parser.add_argument("--data", type=Path, required=True, help="where input is made, and kept for the next time")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--cgroup", type=Path, help="an empty one, to cap limited runs at 1.25 times their limit")
    args = parser.parse_args()
    args.data.mkdir(parents=True, exist_ok=True)
    PARTS[args.part](Bench(args.millpond.resolve(), args.data.resolve(), args.turns, args.cgroup, args.names))


if __name__ == "__main__":
    main()
