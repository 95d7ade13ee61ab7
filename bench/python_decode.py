"""Reading and writing one ID that exists, in Python."""

from method import CALL, SHORT, compare
from snowflake import Snowflake  # noqa: F401 - the timed expressions use it.

import rimeid

layout = rimeid.Layout("twitter")
EPOCH = layout.epoch_ms
ids = [1541815603606036480 + row * 4_206_593 for row in range(CALL.rows)]
times = [layout.decode(id).unix_ms for id in ids]
FEWER = CALL._replace(rounds=51)

decoders = {
    "rimeid": "layout.decode(x).unix_ms",
    "rimeid, default layout": "rimeid.decode(x).unix_ms",
    "snowflake-id": "Snowflake.parse(x, EPOCH).milliseconds",
}
compare("decode", decoders, FEWER, ids, "same")
composers = {
    "rimeid": "layout.compose(unix_ms=x, node=7, sequence=9)",
    "snowflake-id": "Snowflake(x - EPOCH, 7, EPOCH, 9).value",
}
compare("compose", composers, FEWER, times, "same")
compare("bounds", {"rimeid": "layout.bounds(x, x + 1000)"}, FEWER, times, "nothing")

BUILT_IN = {
    "decimal": ("str(x)", "int(x)"),
    "hex": ("x.to_bytes(8, 'big').hex()", "int(x, 16)"),
    "bytes": ("x.to_bytes(8, 'big')", "int.from_bytes(x, 'big')"),
}
for form in ("decimal", "base32", "base58", "hex", "bytes"):
    encoders, parsers = {"rimeid": f"rimeid.encode(x, {form!r})"}, {"rimeid": f"rimeid.parse(x, {form!r})"}
    if form in BUILT_IN:
        encoders["built-in"], parsers["built-in"] = BUILT_IN[form]
    compare(f"encode {form}", encoders, FEWER, ids, "same")
    compare(f"parse {form}", parsers, FEWER, [rimeid.encode(id, form) for id in ids], "same")

compare("inspect", {"rimeid": "rimeid.inspect(x)"}, SHORT, [rimeid.uuid7_str() for _ in ids], "nothing")
