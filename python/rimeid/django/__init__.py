"""IDs in Django. Importing this needs no settings, and opens nothing."""

from ._encoder import JSONEncoder
from ._fields import IdField, IdFormField

__all__ = ["IdField", "IdFormField", "JSONEncoder"]
