"""Runs h5cctl on a pseudo-terminal that is its controlling one."""

import fcntl
import os
import select
import struct
import subprocess
import termios

from support import harness


class Terminal:
    def __init__(self, *arguments, columns=80, **environment):
        self._master, self._slave = os.openpty()
        self.resize(24, columns)
        self.first_modes = self.modes
        self._output = b""
        self.process = subprocess.Popen(
            [harness.CTL, *map(str, arguments)], env={**os.environ, "TERM": "xterm", **environment},
            stdin=self._slave, stdout=self._slave, stderr=self._slave, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    @property
    def modes(self):
        return termios.tcgetattr(self._master)

    def _drain(self):
        while select.select([self._master], [], [], 0)[0]:
            self._output += os.read(self._master, 65536)

    @property
    def output(self):
        self._drain()
        return self._output

    def resize(self, lines, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def type(self, keys):
        os.write(self._master, keys)

    def expect(self, text):
        harness.wait_until(lambda: text in self.output, f"the terminal shows {text}")

    def wait(self):
        def has_ended():
            self._drain()
            return self.process.poll() is not None

        harness.wait_until(has_ended, "h5cctl ends")
        return self.process.returncode
