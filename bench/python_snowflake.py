"""Snowflake IDs in Python."""

import asyncio

import numpy as np
from method import BURST, SHORT, Plan, compare, sizes, sustained, wait_out_lead
from snowflake import SnowflakeGenerator
from sonyflake_turbo import SonyFlake

import rimeid

# Subjects of one measure have their own nodes, so that none uses up another's ticks.
ids, second, third = (rimeid.Generator(node=node) for node in (1, 2, 3))
sharded = rimeid.Generator(layout="instagram", node="0-999")
rimeid.configure(node=4)
rimeid.next_id()
turbo, plain = SonyFlake(*range(255)), SnowflakeGenerator(1)
event_loop = asyncio.new_event_loop()


async def awaited(count: int) -> list[int]:
    return [await ids.next_id_async() for _ in range(count)]


wait_out_lead()
calls = {"rimeid": "ids.next_id()", "sonyflake-turbo": "next(turbo)"}
more = {
    "rimeid, next(ids)": "next(second)",
    "rimeid, try_next_id": "third.try_next_id() or third.next_id()",
    "rimeid, default generator": "rimeid.next_id()",
    "snowflake-id": "next(plain)",
}
compare("call", calls | more)
compare("call for a key", {"rimeid": "sharded.next_id_for(341)"}, SHORT)
compare("async call", {"rimeid": "event_loop.run_until_complete(awaited(x))"}, Plan(batch=2000, rounds=51))
compare("string", {"rimeid": "ids.next_str()", "sonyflake-turbo": "str(next(turbo))"})
constructions = {
    "rimeid": "rimeid.Generator(node=8).next_id()",
    "sonyflake-turbo": "next(SonyFlake(1))",
    "snowflake-id": "next(SnowflakeGenerator(1))",
}
compare("construct and call", constructions, SHORT)

for measure, plan in sizes("batch", 1):
    arrays = [(plan.batch, row) for row in np.ones((plan.rows // plan.batch, plan.batch), np.uint64)]
    subjects = {
        "rimeid": "ids.next_ids(x[0])",
        "rimeid, fill": "second.fill(x[1]) or x[1]",
        "sonyflake-turbo": "turbo(x[0])",
    }
    compare(measure, subjects, plan, arrays)
wait_out_lead()
compare("burst", calls, BURST)
batches = {"rimeid": "ids.next_ids(x)", "sonyflake-turbo": "turbo(x)"}
compare("burst in one call", batches, BURST._replace(batch=BURST.rows))
sustained("ids.next_id()")
