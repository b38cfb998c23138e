"""Dask's chunks for a series: several small files in one task, and a large one in several."""

from typing import Any

_TASK_BYTES = 16 << 20
_MOST_TASK_BYTES = 128 << 20


def default_chunks(variable: Any, concat_dim: str, lengths: list[int]) -> dict[str, Any]:
    """`variable` is the largest one, and `lengths` has each file's length."""
    stored = variable.encoding.get("preferred_chunks", {})
    step = stored.get(concat_dim, 1)
    step_bytes = max(variable.nbytes * step // max(sum(lengths), 1), 1)
    most = max(_TASK_BYTES // step_bytes, 1) * step
    along: list[int] = []
    for length in lengths:
        if along and along[-1] + length <= most:
            along[-1] += length
        else:
            along += [min(most, length - start) for start in range(0, length, most)]
    across = {} if step_bytes <= _MOST_TASK_BYTES else {
        dim: stored.get(dim, "auto") for dim in variable.dims}
    return {**across, concat_dim: tuple(along) or -1}
