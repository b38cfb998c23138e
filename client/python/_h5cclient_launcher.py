"""Runs a program so that h5py is patched when the program imports it, and not before.

This module lies outside the package, whose import would load NumPy. A program may still want to set
OMP_NUM_THREADS or HDF5_PLUGIN_PATH first.
"""

import builtins
import importlib.util
import io
import multiprocessing
import os
import pkgutil
import runpy
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

USAGE = """\
usage: python -m h5cclient SCRIPT [ARGUMENT...]
       python -m h5cclient -m MODULE [ARGUMENT...]
Runs it with h5py reading through h5cached."""


class _PatchWhenUnpickled:
    """A child process that unpickles this object patches itself."""

    def __reduce__(self) -> tuple[Any, ...]:
        return patch_on_import, ()


def pass_on(is_patched: bool) -> None:
    """multiprocessing pickles a process's settings for each child that it spawns."""
    settings = getattr(multiprocessing.current_process(), "_config")
    settings.pop(__name__, None)
    if is_patched:
        settings[__name__] = _PatchWhenUnpickled()


def _patch() -> None:
    importlib.import_module("h5cclient").patch_h5py()


class _Watcher:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "h5py":
            return None
        sys.meta_path.remove(self)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(0, self)  # a program may look for it without importing it
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_patch(module: ModuleType) -> None:
                load(module)
                if module.__name__ == "h5py":
                    _patch()

            setattr(spec.loader, "exec_module", load_and_patch)
        return spec


def patch_on_import() -> _PatchWhenUnpickled:
    if "h5py" in sys.modules:
        _patch()
    elif not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())
    pass_on(True)
    return _PatchWhenUnpickled()


def _run_as_main(target: str, is_module: bool) -> None:
    """Runs it as the interpreter would. runpy's public calls undo `__main__` before the exit."""
    namespace = vars(sys.modules["__main__"])
    namespace.clear()
    namespace.update(vars(ModuleType("__main__")), __builtins__=builtins)
    run_module = getattr(runpy, "_run_module_as_main")
    if is_module:
        run_module(target)
        return
    path = os.path.join(os.getcwd(), target)
    has_own_folder = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
    if pkgutil.get_importer(path) is not None:  # a folder, or a zip file
        sys.path[:has_own_folder] = [path]
        run_module("__main__", alter_argv=False)
        return
    if has_own_folder:
        sys.path[0] = os.path.dirname(os.path.realpath(target))
    with open(path, "rb") as script:
        content = io.BytesIO(script.read())  # it may be a pipe
    code = pkgutil.read_code(content) or compile(content.getvalue(), path, "exec")
    namespace.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    exec(code, namespace)


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        print(USAGE, file=sys.stderr)
        sys.exit(2)
    if not is_module and not os.path.exists(sys.argv[0]):
        print(f"h5cclient: there is no script {sys.argv[0]!r}", file=sys.stderr)
        sys.exit(2)
    patch_on_import()
    _run_as_main(sys.argv[0], is_module)


if __name__ == "__main__":
    importlib.import_module("_h5cclient_launcher").main()  # by the name that children can import
