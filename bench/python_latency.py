"""A process of latency.py, which describes the slots and the files."""

import sys
import time
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from method import loop, unless_quick
from sonyflake_turbo import SonyFlake

import rimeid

directory = Path(sys.argv[1])
start_ms, process, threads = map(int, sys.argv[2:])
ids = rimeid.Generator(node=1)
# Threads share the peer's generator. Processes cannot, so each has its own machine IDs.
turbo = SonyFlake(*range(255 * process, 255 * (process + 1)))
clock = time.perf_counter_ns

SUBJECTS = {"rimeid": "ids.next_id()", "sonyflake-turbo": "next(turbo)", "floor: timer": "0"}
RUN = [None] * 1500
TIMED = """
def timed(made, times):
    for _ in RUN:
        start = clock()
        id = {}
        end = clock()
        made.append(id)
        times.append(end - start)
"""


def next_slot() -> int:
    """Waits for the next millisecond, and no less than until `start_ms`."""
    slot = max(start_ms, int(time.time() * 1000) + 1)
    time.sleep(max(0, slot / 1000 - time.time() - 0.0002))
    while time.time() < slot / 1000:
        pass
    return slot


def work(worker: int) -> None:
    subjects: list[tuple[Any, Any, tuple[Any, Any, Any]]] = []
    defined: dict[str, Any] = {}
    for expression in SUBJECTS.values():
        exec(TIMED.format(expression), globals(), defined)
        subjects.append((loop(expression, globals()), defined["timed"], (array("Q"), array("d"), array("d"))))
    whole_ms, all_ms = unless_quick((500, 6500), (40, 80))
    first = next_slot()
    while (slot := next_slot()) < first + all_ms:
        whole, timed, (made, runs, calls) = subjects[slot % len(subjects)]
        if slot < first + whole_ms:
            start = clock()
            run = whole(RUN)
            runs.append((clock() - start) / len(RUN))
            made.extend(run)
            del run
        else:
            timed(made, calls)
    for name, (_, _, records) in zip(SUBJECTS, subjects, strict=True):
        for kind, record in zip(("ids", "runs", "calls"), records, strict=True):
            (directory / str(worker) / f"{name}.{kind}").write_bytes(record)


with ThreadPoolExecutor(threads) as pool:
    list(pool.map(work, range(process, process + threads)))
