"""The short form of tests/stress/damage."""

import re

from support import damage, harness

N_COPIES = 40


def test_damaged_files_cost_only_their_own_reads(run_dir, monkeypatch):
    (run_dir / "leaks").write_text("leak:libhdf5\n")  # it leaks when it gives up on a file
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={run_dir}/leaks:print_suppressions=0")
    summary = damage.run(run_dir, range(N_COPIES), harness.SEED)
    # To a sanitizer libhdf5's own overruns are findings. To us they are a crashed worker.
    for report in run_dir.glob("sanitizer.*"):
        if re.search(r"#[01] 0x.*/libhdf5", report.read_text().partition("\n\n")[0]):
            report.unlink()
    assert summary.copies == N_COPIES
    # The damage has to be felt, and yet leave something to read.
    assert summary.copies_with_errors > N_COPIES // 4
    assert summary.errors["CORRUPT"] > 0
    assert summary.reads > N_COPIES
