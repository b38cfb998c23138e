"""Which releases of xarray the engine works with, and in which it takes shortcuts."""

import re

import xarray

# Debian 12's xarray 2023.1 calls itself 999, and so counts as too old.
_RELEASE = tuple(map(int, re.findall(r"\d+", xarray.__version__)[:2]))
_OLDEST = 2024, 10
# The shortcuts use xarray's private names, so they are only for releases that the tests have met.
_OLDEST_WITH_SHORTCUTS, _NEWEST_WITH_SHORTCUTS = (2026, 7), (2026, 9)


def require_supported() -> None:
    if _RELEASE < _OLDEST:
        raise ImportError(f"the h5cached engine needs xarray {_OLDEST[0]}.{_OLDEST[1]} or later")


def allows_shortcuts() -> bool:
    return _OLDEST_WITH_SHORTCUTS <= _RELEASE <= _NEWEST_WITH_SHORTCUTS
