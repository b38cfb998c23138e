"""h5cctl run, and the completion of h5cctl's command line."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import harness, oracle
from support.harness import ctl, descendants
from support.terminal import Terminal

COMPLETION = harness.SOURCE_DIR / "client/ctl/h5cctl.bash"


@pytest.fixture
def start(run_dir):
    """Starts a shell script under h5cctl run, and returns once that has printed a line."""
    started = []

    def start_script(script):
        command = [harness.CTL, "run", "--workers=1", "--", "sh", "-c", script]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert started[-1].stdout.readline()
        return started[-1]

    yield start_script
    for process in started:
        with process:
            process.kill()


def test_the_command_has_a_daemon_of_its_own(daemon, run_dir, tmp_path):
    path = oracle.write(tmp_path / "a.h5", x=7)
    script = '"$0" read "$1" x >&2 && "$0" stats --json'
    result = daemon.ctl("run", "--max-files", 9, "--", "sh", "-c", script, harness.CTL, path)
    figures = json.loads(result.stdout)
    assert (figures["max_files"], figures["reads"], daemon.stats()["reads"]) == (9, 1, 0)
    assert not list(run_dir.glob("h5cctl-*"))


def test_words_and_input_reach_the_command():
    assert ctl("run", "--", "printf", "%s,", "--help", "--", "").stdout == "--help,--,,"
    assert ctl("run", "cat", "-", input="text").stdout == "text"


@pytest.mark.parametrize("words, code, said", [
    (["--", "sh", "-c", "exit 42"], 42, ""),
    (["--", "sh", "-c", "kill -USR1 $$"], -signal.SIGUSR1, ""),
    (["--", "no-such-command"], 127, "cannot run no-such-command"),
    (["--", "/dev/null"], 126, "cannot run /dev/null"),
    (["--memory=lots", "--", "echo", "ran"], 2, "--memory takes"),
])
def test_exit_status(run_dir, words, code, said):
    result = ctl("run", *words, check=False)
    assert (result.returncode, result.stdout) == (code, "") and said in result.stderr
    assert not list(run_dir.iterdir())


def test_without_a_daemon_the_command_does_not_run(run_dir, monkeypatch):
    monkeypatch.setenv("H5C_DAEMON", str(run_dir / "missing"))
    result = ctl("run", "--", "echo", "ran", check=False)
    assert (result.returncode, result.stdout) == (125, "") and "missing" in result.stderr
    assert not list(run_dir.iterdir())


@pytest.mark.parametrize("name", ["TERM", "HUP", "USR1"])
def test_signals_are_passed_on_while_the_daemon_stays(start, name):
    process = start(f"trap '\"{harness.CTL}\" ping && exit 7' {name}; echo; read line")
    process.send_signal(signal.Signals["SIG" + name])
    assert process.wait(harness.PATIENCE) == 7


def test_ctrl_c_comes_once_and_spares_the_daemon():
    program = f"""if True:
        import signal, subprocess
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
        print("ready")
        signal.sigwait([signal.SIGINT])
        print("interrupted")
        signal.sigwait([signal.SIGUSR1])
        subprocess.run([{str(harness.CTL)!r}, "ping"], check=True)
        exit(5 if signal.sigpending() else 6)"""
    with Terminal("run", "--", sys.executable, "-c", program) as terminal:
        terminal.expect(b"ready")
        terminal.type(b"\x03")
        terminal.expect(b"interrupted")
        terminal.process.send_signal(signal.SIGUSR1)
        assert terminal.wait() == 6


def test_nothing_is_left_after_sigkill(start, run_dir):
    process = start("echo; read line")
    family = descendants(process.pid)
    assert len(family) >= 3 and list(run_dir.iterdir())
    process.kill()
    harness.wait_until(lambda: not any(map(harness.is_running, family)), "all have exited")
    assert not list(run_dir.iterdir())


def test_the_daemon_ends_if_its_supervisor_is_killed(start):
    process = start("echo; read line")
    named = {Path(f"/proc/{pid}/comm").read_text().strip(): pid for pid in descendants(process.pid)}
    daemon = descendants(named["h5c-supervisor"])
    assert daemon
    os.kill(named["h5c-supervisor"], signal.SIGKILL)
    harness.wait_until(lambda: not any(map(harness.is_running, daemon)), "the daemon has exited")


@pytest.mark.parametrize("line, expected", [
    ("st", "stats stop store"), ("--socket s ev", "evict"), ("--socket = s w", "warm"),
    ("--so", "--socket"), ("stats --p", "--prometheus"), ("top --i", "--interval --iterations"),
    ("files --sort h", "hits"), ("files --sort = m", "memory"), ("warm da", ""),
    ("run --max-f", "--max-files"), ("run --sock", ""), ("run --memory 1G -- mkfif", "mkfifo"),
])
def test_completion(line, expected):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _h5cctl "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, COMPLETION, harness.CTL, *line.split()]
    assert set(subprocess.check_output(command, text=True).split()) == set(expected.split())


def test_completion_is_installed(tmp_path):
    subprocess.run(["cmake", "--install", harness.BUILD_DIR / "client/ctl", "--prefix", tmp_path],
                   check=True)
    installed = tmp_path / "share/bash-completion/completions/h5cctl"
    assert installed.read_text() == COMPLETION.read_text()
