"""The time to import a package, and to get its first ID, in new processes and pages.

Usage: startup.py python | node DIRECTORY | chromium DIRECTORY, where the directory has the npm packages in reach.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from method import report, unless_quick

ROUNDS = unless_quick(7, 1)
PYTHON = {
    "rimeid": ("rimeid", "rimeid.Generator(node=1).next_id()"),
    "sonyflake-turbo": ("sonyflake_turbo", "next(sonyflake_turbo.SonyFlake(1))"),
    "snowflake-id": ("snowflake", "next(snowflake.SnowflakeGenerator(1))"),
}
JAVASCRIPT = {
    "rimeid": "new it.Generator(globalThis.window ? { node: 1, state: 'memory' } : { node: 1 }).nextId()",
    "snowyflake": "new it.Snowyflake().nextId()",
    "@sapphire/snowflake": "it.TwitterSnowflake.generate()",
}

Sample = tuple[str, str]
"""A subject, and its two times in milliseconds."""


def in_turns(commands: dict[str, list[str]], directory: str = ".") -> Iterator[Sample]:
    for _ in range(ROUNDS):
        for name, command in commands.items():
            yield name, subprocess.check_output(command, cwd=directory, text=True)


def python() -> Iterator[Sample]:
    code = "from time import perf_counter as now; a = now(); import {}; b = now(); {}; c = now()"
    show = "; print((b - a) * 1e3, (c - a) * 1e3)"
    return in_turns({name: [sys.executable, "-I", "-c", code.format(*it) + show] for name, it in PYTHON.items()})


def node(directory: str) -> Iterator[Sample]:
    code = "const a = now(), it = await import('{}'), b = now(); {}; const c = now(); console.log(b - a, c - a)"
    start = ["node", "--input-type=module", "--eval"]
    clock = "const now = () => performance.now(); "
    return in_turns({name: [*start, clock + code.format(name, use)] for name, use in JAVASCRIPT.items()}, directory)


def chromium(directory: str) -> Iterator[Sample]:
    files = [Path(directory, f"first-id-{number}.js") for number in range(len(JAVASCRIPT))]
    for file, (name, use) in zip(files, JAVASCRIPT.items(), strict=True):
        file.write_text(f"import * as it from '{name}'; export const firstId = () => {use};")
    output = subprocess.check_output(["node", Path(__file__).parent / "pages.js", str(ROUNDS), *files], text=True)
    return zip([*JAVASCRIPT] * ROUNDS, output.splitlines(), strict=True)


hosts: dict[str, Callable[..., Iterator[Sample]]] = {"python": python, "node": node, "chromium": chromium}
samples: dict[str, list[list[float]]] = {}
for subject, times in hosts[sys.argv[1]](*sys.argv[2:]):
    samples.setdefault(subject, []).append([float(ms) for ms in times.split()])
for column, measure in enumerate(("import", "import and first ID")):
    for subject, rows in samples.items():
        report(measure, subject, median(row[column] for row in rows), "ms")
