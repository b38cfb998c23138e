"""Turns the patch of h5py on and off. h5py is imported only then."""

import contextlib


def patch_h5py() -> contextlib.AbstractContextManager[object]:
    """Has `h5py.File(path, "r")` read through h5cached, here and in multiprocessing's children.

    `unpatch_h5py` undoes it, and so does leaving a `with` block around the result.
    """
    import _h5cclient_launcher

    from . import _h5py

    undo = contextlib.ExitStack()
    if _h5py.install():
        undo.callback(unpatch_h5py)
    _h5cclient_launcher.pass_on(True)
    return undo


def unpatch_h5py() -> None:
    """Files that are open stay so, in the real h5py."""
    import _h5cclient_launcher

    from . import _h5py

    _h5py.uninstall()
    _h5cclient_launcher.pass_on(False)
