"""Quicker ways to what xarray's StoreBackendEntrypoint does, through xarray's private names.

Import this package only if `releases.allows_shortcuts()`.
"""

from collections.abc import Callable
from typing import Any

import xarray

from .assembly import AwaitingIndexes, assemble
from .decoding import decode


def quick_dataset(store: Any, decoders: dict[str, Any], close: Callable[[], None],
                  is_alone: bool) -> Any:
    stored, stored_attributes = store.load()
    variables, attributes, coordinates = decode(dict(stored), dict(stored_attributes), **decoders)
    return assemble(AwaitingIndexes if is_alone else xarray.Dataset, variables, attributes,
                    coordinates, store.get_encoding(), close)
