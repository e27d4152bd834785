"""Whole scripts over files and frames, as the command runs them."""

import base64
import dataclasses
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from millpond import _display, _native
from millpond._data import Data, OnError, Path, optional_path, skips
from millpond._errors import warn
from millpond._job import Job, Settings, pairs, to_inputs, to_outputs, to_script, to_settings
from millpond._results import Result


@dataclasses.dataclass(frozen=True)
class Report:
    """`results` has what the command would print, by view. A `SELECT` is `query_1`, `query_2` and so on."""

    results: dict[str, Result]
    stats: dict[str, Any] = dataclasses.field(repr=False)


def run(
    script: Path,
    inputs: Mapping[str, Data] | None = None,
    *,
    outputs: Mapping[str, Path] | None = None,
    changes: Mapping[str, Path] | None = None,
    sinks: Mapping[str, str] | None = None,
    state: Path | None = None,
    postgres: str | None = None,
    commit_every: int | None = None,
    close: bool = False,
    on_error: OnError = "stop",
    rejects: Path | None = None,
    **settings: Unpack[Settings],
) -> Report:
    """Replays paths or frames through a script to their end, as `millpond run` does with the flags of these names.

    `script` is SQL, or the `pathlib.Path` of some. No table is kept for readers, so it is quicker than a `Database`.
    """
    job = Job(
        script=to_script(script),
        settings=to_settings(settings),
        inputs=to_inputs(inputs),
        outputs=to_outputs(outputs),
        changes=to_outputs(changes),
        sinks=pairs(sinks),
        state=optional_path(state),
        postgres=postgres,
        commit_every=commit_every,
        close=close,
        skip_errors=skips(on_error),
        rejects=optional_path(rejects),
    )
    results, stats, warnings = _native.run(job)
    warn(warnings)
    taken = {name for name, _ in results}
    free_names = (name for number in itertools.count(1) if (name := f"query_{number}") not in taken)
    return Report({name or next(free_names): Result(rows) for name, rows in results}, json.loads(stats))


@dataclasses.dataclass(frozen=True, repr=False)
class Study:
    """`comparisons` is what `millpond study --json` writes, `text` what it prints, and `svg` its chart."""

    comparisons: list[dict[str, Any]]
    text: str
    svg: str

    def __repr__(self) -> str:
        return self.text.rstrip()

    def _repr_html_(self) -> str:
        chart = base64.b64encode(self.svg.encode()).decode()
        return f'{_display.preformatted(self.text)}<img alt="State over time" src="data:image/svg+xml;base64,{chart}">'


def study(
    script: Path,
    inputs: Mapping[str, Data] | None = None,
    *,
    views: Sequence[str] = (),
    worker_counts: Sequence[int] = (),
    commit_sizes: Sequence[int] = (),
    turns: int = 3,
    on_error: OnError = "stop",
    **settings: Unpack[Settings],
) -> Study:
    """Replays each view with its aggregates in their cheapest strategy and as multisets, and compares the costs.

    It does so for each of `worker_counts` and `commit_sizes`, and fails unless both give the same answers.
    """
    job = Job(
        script=to_script(script),
        settings=to_settings(settings),
        inputs=to_inputs(inputs),
        skip_errors=skips(on_error),
    )
    comparisons, text, svg, warnings = _native.study(job, views, worker_counts, commit_sizes, turns)
    warn(warnings)
    return Study(json.loads(comparisons), text, svg)
