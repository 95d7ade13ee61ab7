"""The latency of single calls, from one thread, two threads and two processes on one node.

Usage: latency.py COMMAND... Each process is started as `COMMAND DIRECTORY START_MS PROCESS THREADS`.

The subjects take turns by the millisecond of the wall clock, so every worker calls the same one at the same time. A
turn has 1,500 calls: two workers fit in a tick, and the first call, which is cold, lies beyond p99.9. For half a second
a worker times these runs whole. Then it times each call for six, which is long enough for a ceiling to be synced.
It leaves `DIRECTORY/WORKER/SUBJECT.{ids,runs,calls}`, of u64 IDs and f64 nanoseconds.
"""

import mmap
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from method import duplicates, report, unless_quick

# Each has its processes, its threads, and seconds to start up in. The first also waits out a new state file's lead.
CROWDS = {"one thread": (1, 1, 1.7), "two threads": (1, 2, 0.7), "two processes": (2, 1, 0.7)}


def measure(command: list[str], crowd: str, directory: Path) -> None:
    processes, threads, delay = CROWDS[crowd]
    for worker in range(processes * threads):
        (directory / str(worker)).mkdir()
    (directory / "word").write_bytes(bytes(8))
    start_ms = int((time.time() + unless_quick(delay, 0.3)) * 1000)
    running = [subprocess.Popen([*command, directory, *map(str, (start_ms, n, threads))]) for n in range(processes)]
    assert not any([process.wait() for process in running]), "a worker failed"

    for subject in sorted(path.stem for path in directory.glob("0/*.ids")):
        ids, runs, calls = (
            np.concatenate([np.fromfile(path, type) for path in directory.glob(f"*/{subject}.{kind}")])
            for kind, type in (("ids", np.uint64), ("runs", np.float64), ("calls", np.float64))
        )
        repeated = None if subject.startswith("floor") else duplicates(ids)
        figures = [np.median(runs), *np.percentile(calls, [50, 99.9, 100])]
        for name, ns in zip(("call", "p50", "p99.9", "worst"), figures, strict=True):
            report(f"{crowd}: {name}", unquote(subject), ns, "ns", repeated)


def sync_ns() -> float:
    """The median time to sync one mapped page beside the state files, as a call does for each ceiling."""
    with tempfile.TemporaryFile(dir=os.environ["RIMEID_STATE"]) as file:
        file.truncate(256)
        page, samples = mmap.mmap(file.fileno(), 256), []
        for turn in range(11):
            time.sleep(unless_quick(0.05, 0))
            start = time.perf_counter_ns()
            page[0] = turn
            page.flush()
            samples.append(time.perf_counter_ns() - start)
        return float(np.median(samples))


for crowd in CROWDS:
    with tempfile.TemporaryDirectory() as directory:
        measure(sys.argv[1:], crowd, Path(directory))
report("one thread: worst", "floor: one sync", sync_ns(), "ns")
