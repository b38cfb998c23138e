"""An `interrupted` callback that calls the library itself."""

import signal
import time

import numpy as np

from support import h5c, oracle
from support.h5c import Status

LONGER_THAN_A_POLL = 0.04


def test_a_callback_leaves_the_messages_of_a_batch_alone(tmp_path, daemon, client):
    path, inner = oracle.write(tmp_path / "a.h5", x=[1, 2]), []

    @h5c.Interrupted
    def read_meanwhile(_):
        inner.extend(client.read_many([h5c.request(path, name) for name in ("inner", "x")]))
        return False

    # Refusing these takes long enough for the callback to be due between any two.
    points = np.zeros((20_000_000, 1), np.uint64)
    points[-1] = 9
    batch = (h5c.Request * 12)(*(h5c.request(path, f"no {n}") for n in range(12)))
    for slow in batch[1::2]:
        slow.dataset, slow.rank, slow.n_points = b"x", 1, len(points)
        slow.points = points.ctypes.data_as(type(slow.points))
    with h5c.Client(daemon.socket, interrupted=read_meanwhile) as outer:
        time.sleep(LONGER_THAN_A_POLL)
        assert h5c.library().h5c_read_many(outer.handle, batch, len(batch)) == Status.NO_DATASET
        assert h5c.library().h5c_last_error() == batch[0].message
        for n, done in enumerate(batch):
            assert done.message.startswith(f"{path}: {'x: point' if n % 2 else f'no {n}'}".encode())
    assert "inner" in inner[0].message and inner[1].tolist() == [1, 2]


def test_an_inner_call_is_interrupted_alone(tmp_path, daemon):
    path, stage, inner = oracle.write(tmp_path / "a.h5", x=[1, 2]), "connecting", []

    @h5c.Interrupted
    def interrupt_the_inner_call(_):
        nonlocal stage
        if stage != "outer":
            return stage == "inner"
        stage = "inner"
        daemon.process.send_signal(signal.SIGSTOP)
        inner.extend(client.read_many([h5c.request(path, "inner")]))
        daemon.process.send_signal(signal.SIGCONT)
        stage = "done"
        return False

    with h5c.Client(daemon.socket, interrupted=interrupt_the_inner_call) as client:
        stage = "outer"
        time.sleep(LONGER_THAN_A_POLL)
        assert client.read(path, "x").tolist() == [1, 2]
        assert h5c.library().h5c_last_error() == b""
    assert inner[0].status == Status.INTERRUPTED
