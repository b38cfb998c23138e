"""Runs a program so that h5py is patched when the program imports it, and not before.

This module lies outside the package, whose import would load NumPy. A program may still want to set
OMP_NUM_THREADS or HDF5_PLUGIN_PATH first.
"""

import atexit
import builtins
import contextlib
import functools
import importlib.util
import io
import multiprocessing
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

USAGE = """\
usage: python -m h5cclient SCRIPT [ARGUMENT...]
       python -m h5cclient -m MODULE [ARGUMENT...]
Runs it with h5py reading through h5cached."""
# As in proto/wire/tally_file.h.
_TALLY_VARIABLE, _TALLY_NAME, _TALLY_BYTES = "H5C_TALLY", b"h5cached-tally-1", 1 << 20
_CLOSE_ON_EXEC = 1
_IF_UNUSED = b"The script read no file with h5py. For netCDF4 or PyTables, use h5cctl run --vol."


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


def _patch(_h5py: ModuleType | None = None) -> None:
    importlib.import_module("h5cclient").patch_h5py()


def _count_default_engine(plugins: ModuleType) -> None:
    """xarray's netcdf4 engine does not use h5py, which the summary must be able to say."""
    guess: Any = getattr(plugins, "guess_engine", None)
    if guess is None or _TALLY_VARIABLE not in os.environ:
        return

    @functools.wraps(guess)
    def guess_and_count(target: Any, *arguments: Any, **options: Any) -> Any:
        engine = guess(target, *arguments, **options)
        if engine == "netcdf4" and isinstance(target, (str, os.PathLike)):
            core = importlib.import_module("h5cclient._core")
            core.count_open(os.fsencode(target), core.NATIVE_FOR_ENGINE, False)
        return engine

    setattr(plugins, "guess_engine", guess_and_count)


_AFTER_IMPORT: dict[str, Callable[[ModuleType], None]] = {
    "h5py": _patch, "xarray.backends.plugins": _count_default_engine,
}


class _Watcher:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in _AFTER_IMPORT:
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
                if module.__name__ == name:
                    _AFTER_IMPORT[name](module)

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


def _print_summary(pid: int) -> None:
    if os.getpid() == pid:
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        importlib.import_module("h5cclient._core").print_summary(_IF_UNUSED)


def _start_tally() -> None:
    """Unless no summary is wanted, or an outer command prints it. The memfd stays open."""
    wish = os.environ.get("H5C_SUMMARY")
    if (wish == "0" if wish else not os.isatty(2)) or os.path.exists(
            os.environ.get(_TALLY_VARIABLE, "")):
        return
    with contextlib.suppress(ImportError, OSError):
        import ctypes  # conda's Python has no os.memfd_create

        tally = ctypes.CDLL(None).memfd_create(_TALLY_NAME, _CLOSE_ON_EXEC)
        os.ftruncate(tally, _TALLY_BYTES)
        os.environ[_TALLY_VARIABLE] = f"/proc/{os.getpid()}/fd/{tally}"
        atexit.register(_print_summary, os.getpid())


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
    _start_tally()
    patch_on_import()
    _run_as_main(sys.argv[0], is_module)


if __name__ == "__main__":
    importlib.import_module("_h5cclient_launcher").main()  # by the name that children can import
