"""Django's JSON Lines format with IDs as strings: ``SERIALIZATION_MODULES = {"jsonl": "rimeid.django.jsonl"}``."""

from django.core.serializers import jsonl
from django.core.serializers.jsonl import Deserializer

from .json import IdsAsText

__all__ = ["Deserializer", "Serializer"]


class Serializer(IdsAsText, jsonl.Serializer):
    """Writes each ``IdField``, and each relation to one, as a string."""
