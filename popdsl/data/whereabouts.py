"""Where this machine found the catalogs that it has fitted. Results are shared, so they hold no paths."""

import json
from contextlib import suppress
from pathlib import Path

from popdsl.data.catalog import Catalog
from popdsl.errors import PopdslError
from popdsl.files import cache_folder, write_text


def _entry(fingerprint: str) -> Path:
    return cache_folder() / "fitted" / f"{fingerprint}.json"


def remember(catalog: Catalog) -> None:
    """A cache that cannot be written only means that `--data` must be given later."""
    if catalog.recipe:
        with suppress(PopdslError):
            write_text(_entry(catalog.fingerprint), json.dumps(catalog.recipe))


def recall(fingerprint: str) -> tuple[str, int | None] | None:
    """The `recipe` of the catalog with that fingerprint."""
    with suppress(OSError, ValueError):
        if fingerprint.isalnum():
            return tuple(json.loads(_entry(fingerprint).read_bytes()))
    return None
