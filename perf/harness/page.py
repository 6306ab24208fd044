"""Writes the timed suite's results as one HTML file, with a plot and a table for each unit."""

import html
import io
import statistics
from collections.abc import Iterable

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from perf.harness.results import PEERS, Results, Row

TITLES = {"ms": "Speed", "MB": "Peak memory", "s": "Compile time"}
STYLE = "body {font-family: sans-serif} td, th {padding: 0 .6em; text-align: right}"


def plot(rows: list[Row]) -> str:
    figure = Figure((9, 1.2 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for index, peer in enumerate(PEERS):
        label: str | None = peer
        for position, row in enumerate(rows):
            if peer in row.figures:
                ratios, y = row.list_ratios(peer), position + 0.6 * (index / len(PEERS) - 0.4)
                axes.hlines(y, min(ratios), max(ratios), f"C{index}")
                axes.plot(statistics.median(ratios), y, f"C{index}" + "osDv^x"[index], label=label)
                label = None
    axes.axvline(1, color="black")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.set_xlabel(
        "The peer's figure over Tercet's, and its range. Tercet wins right of the line."
    )
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(PEERS))
    figure.savefig(text := io.StringIO(), format="svg")
    return text.getvalue()[text.getvalue().index("<svg") :]


def wrap(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)


def write_section(title: str, rows: list[Row]) -> str:
    lines = [wrap("th", rows[0].describe()), *(wrap("td", row.describe().values()) for row in rows)]
    table = "\n".join(f"<tr>{line}</tr>" for line in lines)
    failures = (f"{r.name}, {engine}: {why}" for r in rows for engine, why in r.failures.items())
    return f"<h2>{title}</h2>{plot(rows)}<table>{table}</table><ul>{wrap('li', failures)}</ul>"


def write_page(results: Results) -> str:
    head = f'<!doctype html><meta charset="utf-8"><title>Tercet</title><style>{STYLE}</style>'
    sections = (
        write_section(title, rows)
        for unit, title in TITLES.items()
        if (rows := [row for row in results.rows if row.unit == unit])
    )
    return "\n".join([head, wrap("p", results.describe().splitlines()), *sections])
