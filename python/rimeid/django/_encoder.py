from collections.abc import Iterator
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

MAX_SAFE_INTEGER = 2**53 - 1


class JSONEncoder(DjangoJSONEncoder):
    """Writes every integer that JavaScript would round as a string: ``JsonResponse(data, encoder=JSONEncoder)``."""

    def iterencode(self, o: Any, _one_shot: bool = False) -> Iterator[str]:
        return super().iterencode(quote_large_integers(o), _one_shot)


def quote_large_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: quote_large_integers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [quote_large_integers(item) for item in value]
    return str(value) if isinstance(value, int) and abs(value) > MAX_SAFE_INTEGER else value
