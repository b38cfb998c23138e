"""Gives every suite the fixtures of the support package."""

import pytest

pytest.register_assert_rewrite(
    "support.harness", "support.h5c", "support.numbered_files", "support.oracle")

pytest_plugins = ["support.fixtures"]
