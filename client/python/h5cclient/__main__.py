"""python -m h5cclient SCRIPT. It starts afresh, since getting here has imported NumPy."""

import os
import sys

*_options, _module = sys.orig_argv[1:len(sys.orig_argv) - len(sys.argv) + 1]
_launcher = _module.replace("h5cclient", "_h5cclient_launcher")  # it may be joined to its -m
os.execv(sys.executable, [sys.executable, *_options, _launcher, *sys.argv[1:]])
