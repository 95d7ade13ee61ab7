"""The command, whole: from its start to the last line in a file.

Usage: cli.py COMMAND. No command makes Snowflake IDs, so most peers are the scripts that one would write instead.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars
from method import duplicates, report, sizes, unless_quick, wait_out_lead

Command = list[str]
RIMEID = sys.argv[1]
NEXT = [RIMEID, "next", "--node", "1"]


def script(code: str, *arguments: object) -> Command:
    return [sys.executable, "-I", "-c", f"import sys\n{code}", *map(str, arguments)]


SNOWFLAKES = """
from sonyflake_turbo import SonyFlake
ids, count = SonyFlake(*range(255)), int(sys.argv[1])
for done in range(0, count, 10_000):
    print("\\n".join(map(str, ids(min(10_000, count - done)))))
"""
UUIDS = """
from fastuuidv7 import uuid7_str
count = int(sys.argv[1])
for done in range(0, count, 10_000):
    print("\\n".join([uuid7_str() for _ in range(min(10_000, count - done))]))
"""
DECODE = """
import polars as pl
id = pl.col("id")
pl.scan_csv(sys.argv[1], has_header=False, schema={"id": pl.Int64}).with_columns(
    time=(id // 2**22 + 1288834974657).cast(pl.Datetime("ms")),
    node=id // 2**12 & 1023, sequence=id & 4095, datacenter=id // 2**17 & 31, worker=id // 2**12 & 31,
).sink_csv(sys.stdout.buffer)
"""


def timed(*commands: tuple[Command, Path]) -> float:
    """The milliseconds for commands that run at once, each of which appends to its file."""
    start = time.perf_counter()
    running = []
    for command, output in commands:
        with output.open("ab") as file:
            running.append(subprocess.Popen(command, stdout=file))
    assert not any([process.wait() for process in running]), f"{commands} failed"
    return (time.perf_counter() - start) * 1e3


def in_turns(
    subjects: dict[str, list[Command]], rounds: int, lines: int, are_ids: bool = True
) -> dict[str, tuple[list[float], int | None]]:
    """Each subject's times and duplicates. `lines` is the least that a subject prints in a round."""
    samples: dict[str, list[float]] = {name: [] for name in subjects}
    results = {}
    with tempfile.TemporaryDirectory() as directory:
        files = {name: [Path(directory, f"{name}-{n}") for n in range(len(each))] for name, each in subjects.items()}
        for _ in range(rounds):
            for name, commands in subjects.items():
                samples[name].append(timed(*zip(commands, files[name], strict=True)))
        for name in subjects:
            printed = polars.scan_csv(files[name], has_header=False, separator="\t", infer_schema=False)
            count = printed.select(polars.len()).collect().item()
            assert count >= rounds * lines, f"{name} printed {count} lines"
            repeated = None
            if are_ids and not name.startswith("floor"):
                repeated = duplicates(printed.select(polars.first().hash()).collect().to_series().to_numpy())
            results[name] = samples[name], repeated
    return results


def compare(measure: str, subjects: dict[str, list[Command]], lines: int, are_ids: bool = True) -> None:
    rounds = unless_quick(1 if lines > 10_000 else 5, 1)
    for name, (samples, repeated) in in_turns(subjects, rounds, lines, are_ids).items():
        report(measure, name, median(samples), "ms", repeated)


def start_up() -> None:
    subjects = {
        "rimeid": [NEXT],
        "rimeid, uuid4": [[RIMEID, "next", "--kind", "uuid4"]],
        "uuidgen": [["uuidgen", "--random"]],
        "floor: echo": [["echo", "1"]],
    }
    # Enough rounds to last past the sync of a ceiling.
    for name, (samples, repeated) in in_turns(subjects, unless_quick(1500, 3), 1).items():
        for figure, percent in (("p50", 50), ("p99.9", 99.9), ("worst", 100)):
            report(f"start-up: {figure}", name, np.percentile(samples, percent), "ms", repeated)


def streams(directory: Path) -> None:
    for size, plan in sizes("", 1):
        count = plan.batch
        ours, uuids = [*NEXT, "-n", str(count)], [RIMEID, "next", "--kind", "uuid7", "-n", str(count)]
        compare(f"next{size}", {"rimeid": [ours], "sonyflake-turbo script": [script(SNOWFLAKES, count)]}, count)
        compare(f"next uuid7{size}", {"rimeid": [uuids], "fastuuidv7 script": [script(UUIDS, count)]}, count)

        ids, times = directory / "ids", directory / "times"
        rows = polars.DataFrame({"id": 1541815603606036480 + np.arange(count) * 4_206_593})
        rows.write_csv(ids, include_header=False)
        rows.select(polars.col("id") // 2**22 + 1288834974657, ordinal=0).write_csv(times, include_header=False)
        decoders = {"rimeid": [[RIMEID, "decode", "--file", str(ids)]], "Polars script": [script(DECODE, ids)]}
        compare(f"decode{size}", decoders, count, are_ids=False)
        backfill = [RIMEID, "backfill", "--node", "1023", "--file", str(times)]
        compare(f"backfill{size}", {"rimeid": [backfill]}, count, are_ids=False)


def two_processes() -> None:
    count = unless_quick(1_000_000, 1000)
    compare("next, a million from each of two processes", {"rimeid": [[*NEXT, "-n", str(count)]] * 2}, 2 * count)


subprocess.run(NEXT, stdout=subprocess.DEVNULL, check=True)
wait_out_lead()
start_up()
with tempfile.TemporaryDirectory() as inputs:
    streams(Path(inputs))
two_processes()
