"""python -m h5cclient SCRIPT. Python is restarted, since getting here has imported NumPy."""

import os
import sys

*_options, _module = sys.orig_argv[1:len(sys.orig_argv) - len(sys.argv) + 1]
_launcher = _module.replace("h5cclient", "_h5cclient_launcher")  # the word may be -mh5cclient
os.execv(sys.executable, [sys.executable, *_options, _launcher, *sys.argv[1:]])
