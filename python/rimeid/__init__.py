"""Distributed unique IDs that survive forks, restarts and clock steps.

>>> ids = Generator(node=7)
>>> decode(ids.next_id()).node
7
"""

from ._errors import ClockError, ConfigError, Error, InputError, SequenceError, StateError, StoreError
from ._rimeid import (
    Generator,
    Layout,
    Parts,
    Sequence,
    __version__,
    configure,
    decode,
    next_id,
    next_ids,
    next_str,
    reset,
)

__all__ = [
    "ClockError",
    "ConfigError",
    "Error",
    "Generator",
    "InputError",
    "Layout",
    "Parts",
    "Sequence",
    "SequenceError",
    "StateError",
    "StoreError",
    "__version__",
    "configure",
    "decode",
    "next_id",
    "next_ids",
    "next_str",
    "reset",
]
