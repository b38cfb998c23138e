"""The manual's C examples compile in both languages, and read what they say."""

import os
import re
import subprocess

import numpy as np
import pytest

from support import harness, oracle

COMPILERS = {"C11": ["cc", "-std=c11", "-xc"], "C++20": ["c++", "-std=c++20", "-xc++"]}
VALUES = np.arange(8 * 512 * 512, dtype="f4")


@pytest.mark.parametrize("language", COMPILERS)
@pytest.mark.parametrize("part, shape, printed", [
    (0, (8, 512, 512), [f"{7 * 512 * 512:g}"]),
    (1, (-1, 512), ["1536"] * 2),
])
def test_examples(tmp_path, daemon, language, part, shape, printed):
    text = (harness.SOURCE_DIR / "docs/library.md").read_text().split("\n## Porting")[part]
    blocks = re.findall(r"^```c\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    source = "\n".join(block for block in blocks if "\n{\n" in block)  # those with a function
    hdf5 = subprocess.run(["pkg-config", "--cflags", "--libs", "hdf5"], capture_output=True)
    if hdf5.returncode:
        pytest.skip("pkg-config does not know libhdf5")
    includes = [f"-I{harness.SOURCE_DIR / top}/include" for top in ("client", "proto")]
    sanitizers = ["-fsanitize=address,undefined"] if harness.sanitizer_runtime() else []
    subprocess.run(
        [*COMPILERS[language], "-", "-xnone", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-o",
         tmp_path / "example", *includes, *sanitizers, harness.LIBRARY,
         f"-Wl,-rpath,{harness.LIBRARY.parent}", *hdf5.stdout.split()],
        input=source, text=True, check=True,
    )
    path = oracle.write(tmp_path / "scan42.h5", **{"entry/data": VALUES.reshape(shape)})
    output = subprocess.check_output(
        ["./example", path, path], cwd=tmp_path, env={**os.environ, "H5C_SOCKET": daemon.socket}
    )
    assert output.decode().split() == printed
