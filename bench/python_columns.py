"""NumPy columns, against the same arithmetic in NumPy."""

import tracemalloc
from typing import Any

import numpy as np
from method import Plan, compare, report, sizes, unless_quick

import rimeid

layout = rimeid.Layout("twitter")
EPOCH = layout.epoch_ms


def columns(plan: Plan) -> list[Any]:
    """For each call, distinct IDs in ticks of their own."""
    return list((1541815603606036480 + np.arange(plan.rows) * 4_206_593).reshape(-1, plan.batch))


decoders = {
    "rimeid": "layout.decode_column(x)",
    "NumPy": "{'unix_ms': (x >> 22) + EPOCH, 'node': (x >> 12) & 1023, 'sequence': x & 4095}",
}
huge = unless_quick(100_000_000, 20_000)
for measure, plan in [*sizes("decode", 5), ("decode: 100,000,000", Plan(huge, huge, rounds=3))]:
    compare(measure, decoders, plan, inputs := columns(plan), "same")

tracemalloc.start()
layout.decode_column(inputs[0])
report("memory beyond outputs", "rimeid", (tracemalloc.get_traced_memory()[1] - 3 * inputs[0].nbytes) / 1e6, "MB")
tracemalloc.stop()

composers = {
    "rimeid": "layout.compose_column(**x)",
    "NumPy": "(x['unix_ms'] - EPOCH) << 22 | x['node'] << 12 | x['sequence']",
}
for measure, plan in sizes("compose", 3):
    compare(measure, composers, plan, [layout.decode_column(ids) for ids in columns(plan)], "same")

for measure, plan in sizes("backfill", 1):
    inputs = [((ids >> 22) + EPOCH, np.zeros_like(ids)) for ids in columns(plan)]
    compare(measure, {"rimeid": "layout.backfill(x[0], node=1023, ordinals=x[1])"}, plan, inputs, "nothing")
