"""Options from a file."""

import subprocess

import pytest

from support import harness

CLEAN = "max-files = 77\nmemory = 200M\nworkers = 1\n"
SAVED_AS = {
    "clean": CLEAN,
    "on Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "with CR": ("# a\n" + CLEAN).replace("\n", "\r"),
    "with mixed ends": "# a\rmax-files = 77\r\r\n; b\rmemory = 200M\nworkers = 1\r",
    "UTF-16": ("# a\n" + CLEAN).replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "indented": "  max-files=77\n\tmemory=200M  \n\n  workers : 1",
    "commented": "# a\n[h5cached]\nmax-files = 77 # b\nmemory = 200M ; c\nworkers = 1\nshared = no",
    "spelt otherwise": "--max-files=77\nMemory = \"200 MB\"\nWORKERS = '1'\nidle_close = 5s\n",
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it(tmp_path, start_daemon, text):
    (tmp_path / "conf").write_bytes(text if isinstance(text, bytes) else text.encode())
    stats = start_daemon("--config", tmp_path / "conf").stats()
    assert (stats["max_files"], stats["memory_budget_bytes"]) == (77, 200 * harness.MIB)
    assert stats["workers"] == 1


def test_the_command_line_has_the_last_word(tmp_path, start_daemon):
    (tmp_path / "conf").write_text(CLEAN)
    stats = start_daemon("--max-files", 5, "--config", tmp_path / "conf").stats()
    assert (stats["max_files"], stats["workers"]) == (5, 1)


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("memory = lots", "memory takes a size"),
        ("memory", "memory takes a size"),
        ("memroy = 1G", "no option 'memroy'"),
        ("shared = maybe", "yes or no"),
        ("[open", "line 1"),
        ("# a\r\n\r[open", "line 3"),
        ("\0".join("# a\nworkers = 1"), "NUL bytes"),
        ("config = other", "no option 'config'"),
        (None, "No such file"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, complaint):
    if text:
        (tmp_path / "conf").write_text(text)
    command = [harness.DAEMON, "--config", tmp_path / "conf"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=harness.PATIENCE)
    assert result.returncode == 2 and complaint in result.stderr and "conf" in result.stderr
