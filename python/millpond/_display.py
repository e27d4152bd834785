"""Tables and plans in a notebook or a terminal. Users' text is escaped for both."""

import html
from collections.abc import Iterable, Mapping, Sequence

SHOWN_ROWS = 20
_LONGEST_CELL = 200

# Notebooks would otherwise take dollar signs for formulas.
_NO_FORMULAS = 'class="tex2jax_ignore mathjax_ignore"'


class Plan(str):
    """The text of a plan: a tree of operators, with each aggregate's strategy."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.rstrip().split("\n")))

    def _repr_html_(self) -> str:
        return preformatted(repr(self))


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def preformatted(text: str) -> str:
    return f'<pre {_NO_FORMULAS} style="line-height: 1.2">{html.escape(text)}</pre>'


def caption(title: str, count: int | None) -> str:
    if count is None:
        return printable(title)
    shown = f", of which {SHOWN_ROWS} are shown" if count > SHOWN_ROWS else ""
    return f"{printable(title)}: {count:,} {'row' if count == 1 else 'rows'}{shown}"


def table(title: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> str:
    header = "".join(_heading(name, declared) for name, declared in columns.items())
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    return (
        f"<div {_NO_FORMULAS}><small>{html.escape(title)}</small>"
        f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _heading(name: str, declared: str) -> str:
    return f"<th>{_text(name)}<br><small>{_text(declared)}</small></th>"


def _cell(value: object) -> str:
    return "<td><i>NULL</i></td>" if value is None else f"<td>{_text(str(value))}</td>"


def _text(text: str) -> str:
    ellipsis = "…" if len(text) > _LONGEST_CELL else ""
    return html.escape(printable(text[:_LONGEST_CELL])) + ellipsis
