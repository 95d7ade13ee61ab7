"""Rewrites the marked regions of docs/performance.md, and its chart, from the rows that run.py saved.

With `QUICK=1` it reads the quick rows, and writes beside them.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import matplotlib.pyplot as plt
from method import unless_quick
from results import INTERFACES, ROOT, SAVED, Row, beside, fastest_peer, figure, file_of, load, times
from run import PARTS
from targets import verdicts

# Colours that stay apart for readers who are colour-blind, each with its own shape.
MARKS = {
    "Rust": ("#d55e00", "o"),
    "C": ("#555555", "s"),
    "Python": ("#0072b2", "D"),
    "Node": ("#009e73", "^"),
    "Chromium": ("#cc79a7", "v"),
}
CHARTED = {"snowflake": "Snowflake IDs", "formats": "Other formats", "decode": "Reading and writing an ID"}
# The floors that explain a shortfall: a measure, an interface, and the floor's name.
FLOORS = [
    ("call", "wasm in Node", "Date.now() and a bigint"),
    ("call", "Chromium", "Date.now() and a bigint"),
    ("string", "wasm in Node", "Date.now() and a string"),
    ("string", "Chromium", "Date.now() and a string"),
    ("core on a cached clock", "Rust", "a compare-and-swap"),
    ("construct and call", "Rust", "one look at a file"),
    ("one thread: worst", "Rust", "one sync"),
    ("two processes: call", "Rust", "a shared compare-and-swap"),
    ("two processes: p99.9", "Rust", "a shared compare-and-swap"),
    ("uuid7", "Rust", "the clock and an atomic add"),
    ("decode", "C", "an empty call from C"),
    ("decode", "Node", "building the result"),
    ("decode", "Chromium", "building the result"),
    ("start-up: p50", "CLI", "echo"),
]


def table(heading: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heading, ["---"] * len(heading), *lines])


def operation(row: Row) -> str:
    return row.measure.partition(": ")[0] + (f", {row.variant}" if row.variant else "")


def column(row: Row) -> str:
    return row.measure.partition(": ")[2]


def ours_in_order(rows: list[Row]) -> list[Row]:
    """As they were run, but with operations that share a first word together."""
    ours = [row for row in rows if row.is_ours]
    operations = list(dict.fromkeys(map(operation, ours)))
    first_words = {name: re.split("[ ,]", name)[0] for name in operations}
    operations.sort(key=lambda name: list(first_words.values()).index(first_words[name]))
    return sorted(ours, key=lambda row: (operations.index(operation(row)), [*INTERFACES.values()].index(row.interface)))


def amount(row: Row) -> str:
    if row.unit == "ns" and row.value >= 1000:
        return f"{figure(row.value / 1000)} µs"
    return f"{figure(row.value)}{'' if row.unit.startswith('%') else ' '}{row.unit}"


def named(peer: Row) -> str:
    return peer.subject + (" †" if peer.duplicates else "")


def single_figures(ours: list[Row], rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        peer = fastest_peer(row, rows)
        against = [named(peer), amount(peer), times(row.speed_against(peer))] if peer else ["", "", ""]
        return [operation(row), row.interface, amount(row), *against]

    return table(["Operation", "Interface", "rimeid", "Fastest peer", "Peer's", "Speed"], map(line, ours))


def figures_by_column(ours: list[Row], rows: list[Row]) -> str:
    columns = list(dict.fromkeys(map(column, ours)))
    lines = []
    for place in dict.fromkeys((operation(row), row.interface) for row in ours):
        cells = dict.fromkeys(columns, "")
        peers: dict[str, str] = {}
        for row in (row for row in ours if (operation(row), row.interface) == place):
            cells[column(row)] = amount(row)
            if peer := fastest_peer(row, rows):
                cells[column(row)] += f" ({times(row.speed_against(peer))})"
                peers[peer.subject] = max(named(peer), peers.get(peer.subject, ""))
        lines.append([*place, *cells.values(), ", ".join(peers.values())])
    return table(["Operation", "Interface", *columns, "Fastest peer"], lines)


def speed_tables(rows: list[Row]) -> str:
    """A table of single figures, one by size, and one by percentile."""
    ours = ours_in_order(rows)
    kinds = [
        (single_figures, [row for row in ours if not column(row)]),
        (figures_by_column, [row for row in ours if column(row)[:1].isdigit()]),
        (figures_by_column, [row for row in ours if column(row)[:1].isalpha()]),
    ]
    return "\n\n".join(write(chosen, rows) for write, chosen in kinds if chosen)


def floors_table(rows: list[Row]) -> str:
    def line(measure: str, interface: str, name: str) -> list[str]:
        plain = (row for row in rows if row.is_ours and not row.variant)
        [ours] = [row for row in plain if (row.measure, row.interface) == (measure, interface)]
        [floor] = [row for row in beside(ours, rows) if row.subject == f"floor: {name}"]
        peer = fastest_peer(ours, rows)
        return [measure, interface, amount(ours), amount(peer) if peer else "", amount(floor), name]

    return table(["Operation", "Interface", "rimeid", "Peer's", "Floor", "Which is"], [line(*it) for it in FLOORS])


def safety_table(rows: list[Row]) -> str:
    lines: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        cell = f"{row.duplicates:,}" if row.unit == "IDs" else row.unit
        lines.setdefault((row.interface, row.subject), []).append(cell if cell == "0" else f"**{cell}**")
    heading = ["Language", "Library", *dict.fromkeys(row.measure.capitalize() for row in rows)]
    return table(heading, ([*place, *cells] for place, cells in lines.items()))


def region(name: str, rows: list[Row]) -> str:
    if name == "targets":
        return table(["Operation", "Interface", "Target", "Measured", "Result"], verdicts(rows))
    if name == "floors":
        return floors_table(rows)
    if name == "chart":
        return "![The speed of each operation against its fastest peer](performance.svg)"
    return (safety_table if name == "safety" else speed_tables)([row for row in rows if row.group == name])


def chart(rows: list[Row], path: Path) -> None:
    """A dot for each operation and interface that has a peer."""
    speeds: dict[str, dict[str, dict[str, float]]] = {group: {} for group in CHARTED}
    for row in ours_in_order([row for row in rows if row.group in CHARTED]):
        is_plain = not row.variant and not column(row)
        if is_plain and row.interface in MARKS and (peer := fastest_peer(row, rows)):
            speeds[row.group].setdefault(row.measure, {})[row.interface] = row.speed_against(peer)

    plt.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "rimeid"})
    heights = [len(measures) for measures in speeds.values()]
    size = (8, 2 + 0.26 * sum(heights))
    picture, panels = plt.subplots(len(speeds), sharex=True, figsize=size, height_ratios=heights, layout="constrained")
    for panel, (group, measures) in zip(panels, speeds.items(), strict=True):
        for place, (interface, (colour, shape)) in enumerate(MARKS.items()):
            # Each interface is a little off the line, so that equal speeds do not hide each other.
            offset = (place - len(MARKS) // 2) * 0.1
            dots = [(at[interface], line + offset) for line, at in enumerate(measures.values()) if interface in at]
            panel.scatter(*zip(*dots, strict=True), s=24, color=colour, marker=shape, label=interface, zorder=3)
        for line in range(0, len(measures), 2):
            panel.axhspan(line - 0.5, line + 0.5, color="#f2f2f2", linewidth=0)
        panel.axvline(1, color="black", linewidth=1)
        panel.set(xscale="log", ylim=(len(measures) - 0.5, -0.5), yticks=range(len(measures)), yticklabels=measures)
        panel.set_title(CHARTED[group], loc="left", fontweight="bold")
        panel.grid(axis="x", color="#d9d9d9")
        panel.tick_params(which="both", length=0, labelbottom=True)
        panel.spines[:].set_visible(False)
        panel.xaxis.set_major_formatter(lambda value, _: f"{value:g}x")
    panels[-1].set_xlabel("Speed against the fastest peer. Right of the line, rimeid is faster.")
    picture.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(MARKS), frameon=False)
    picture.savefig(path, metadata={"Date": None, "Creator": None})
    picture.savefig(SAVED / "performance.png", dpi=110)


def main() -> str | None:
    if missing := [part for part in PARTS if not file_of(part).exists()]:
        return f"`make bench` has not saved these parts: {', '.join(missing)}"
    rows, directory = load(list(PARTS)), unless_quick(ROOT / "docs", SAVED)
    page = (ROOT / "docs/performance.md").read_text()
    marked = re.compile(r"<!-- bench: (\w+) -->\n.*?<!-- end -->", re.DOTALL)
    if unmarked := {row.group for row in rows} - set(marked.findall(page)):
        return f"docs/performance.md has no region for: {', '.join(unmarked)}"
    page = marked.sub(lambda found: f"<!-- bench: {found[1]} -->\n{region(found[1], rows)}\n<!-- end -->", page)
    (directory / "performance.md").write_text(page)
    chart(rows, directory / "performance.svg")
    return None


if __name__ == "__main__":
    sys.exit(main())
