"""Another Python process, with an environment of its own, that calls functions for a test."""

import os
import pickle
import subprocess
import sys
import traceback

from support import harness

# With the caller's path, it finds the test module that a function comes from.
PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from support import peer; peer.serve()"


class Peer:
    def __init__(self, **environment):
        if runtime := harness.sanitizer_runtime():
            environment["LD_PRELOAD"] = f"{runtime} {environment.get('LD_PRELOAD', '')}"
            environment["ASAN_OPTIONS"] = "detect_leaks=0"
        self._process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **environment},
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self._process:
            self._process.kill()

    def start(self, function, *arguments):
        pickle.dump((function, arguments), self._process.stdin)
        self._process.stdin.flush()

    def result(self):
        value, failure = pickle.load(self._process.stdout)
        assert not failure, failure
        return value

    def call(self, function, *arguments):
        self.start(function, *arguments)
        return self.result()


def serve():
    while sys.stdin.buffer.peek(1):
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            outcome = function(*arguments), None
        except BaseException:
            outcome = None, traceback.format_exc()
        pickle.dump(outcome, sys.stdout.buffer)
        sys.stdout.flush()
