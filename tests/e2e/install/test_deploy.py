"""Checks the installed units, options file and man pages, and the Kubernetes manifests.

The slow checks of deployment are the commands in tests/deploy.
"""

import os
import re
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from support import harness, oracle

DEPLOY = harness.SOURCE_DIR / "deploy"
CONFIG = "etc/h5cached/h5cached.conf"
MANAGERS = ["system", "user"]


def run(*command, **options):
    """Returns both outputs, since systemd-analyze only warns about a setting that it ignores."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def install(prefix, **variables):
    run("cmake", "--install", harness.BUILD_DIR, "--prefix", prefix, env=os.environ | variables)
    return prefix


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("deploy") / "a prefix")


def need_systemd():
    if "H5C_HAS_SYSTEMD:INTERNAL=ON" not in (harness.BUILD_DIR / "CMakeCache.txt").read_text():
        pytest.skip("a build without systemd installs no units, nor their options file")


def unit(prefix, manager, kind="service"):
    need_systemd()
    return prefix / f"lib/systemd/{manager}/h5cached.{kind}"


def setting(path, name):
    return re.search(f"^{name}=(.*)", path.read_text(), re.MULTILINE)[1]


def service_command(prefix, manager):
    words = shlex.split(setting(unit(prefix, manager), "ExecStart"))
    return [word for word in words if not word.startswith("$")]


@pytest.mark.parametrize("manager", MANAGERS)
def test_units_verify(prefix, manager):
    units = [unit(prefix, manager, kind) for kind in ("socket", "service")]
    said = run("systemd-analyze", f"--{manager}", "verify", *units,
               env=os.environ | {"MANPATH": str(prefix / "share/man")})
    assert "h5cached" not in said


def test_system_service_is_hardened(prefix):
    said = run("systemd-analyze", "security", "--offline=true", unit(prefix, "system"))
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", said)[1]) < 1.5


@pytest.mark.parametrize("manager", MANAGERS)
def test_first_reader_starts_the_service(prefix, manager, run_dir, tmp_path, monkeypatch, request):
    address = setting(unit(prefix, manager, "socket"), "ListenStream")
    if manager == "user":
        request.getfixturevalue("no_socket_named")
        address = Path(address.replace("%t", str(run_dir)).replace("%U", str(os.geteuid())))
    else:
        assert address == str(harness.SYSTEM_SOCKET)
        address = run_dir / "socket"
        monkeypatch.setenv("H5C_SOCKET", str(address))
    path = oracle.write(tmp_path / "numbers.h5", x=[1, 2])

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(run_dir / "notify"))
        notices.settimeout(harness.PATIENCE)
        service = subprocess.Popen(
            ["systemd-socket-activate", "--listen", address, "--setenv=ASAN_OPTIONS",
             "--setenv=XDG_CACHE_HOME",
             f"--setenv=NOTIFY_SOCKET={run_dir}/notify", *service_command(prefix, manager)],
            stderr=subprocess.PIPE)
        with service:
            try:
                assert b"Listening" in service.stderr.readline()
                assert harness.ctl("read", path, "x").stdout == "[1, 2]\n"
                assert b"READY=1" in notices.recv(4096)
                assert f"pid {service.pid}" in harness.ctl("ping").stdout
                service.terminate()
                assert b"STOPPING=1" in notices.recv(4096)
                assert service.wait(harness.PATIENCE) == 0
            finally:
                service.kill()
    assert address.is_socket(), "the socket is systemd's to remove"


def test_sample_options_are_valid_and_show_the_defaults(prefix, start_daemon, tmp_path):
    need_systemd()
    sample = (prefix / CONFIG).read_text()
    uncommented, n = re.subn(r"^#(?=\S+ = )", "", sample, flags=re.MULTILINE)
    assert n >= 4
    (tmp_path / "conf").write_text(uncommented)
    given, default = start_daemon("--config", tmp_path / "conf").stats(), start_daemon().stats()
    for name in "max_files", "memory_budget_bytes":
        assert given[name] == default[name]


def test_installing_again_keeps_the_options(tmp_path):
    need_systemd()
    (install(tmp_path) / CONFIG).write_text("memory = 2G\n")
    assert (install(tmp_path) / CONFIG).read_text() == "memory = 2G\n"


def test_staged_installation_names_the_final_paths(tmp_path):
    install("/usr", DESTDIR=str(tmp_path))
    assert service_command(tmp_path / "usr", "system") == [
        "/usr/bin/h5cached", "--shared", "--config", f"/{CONFIG}"]
    assert (tmp_path / CONFIG).is_file()


def options_in_help(*command):
    options = set(re.findall(r"^ +(?:-\S, )?--([\w-]+)", run(*command, "--help"), re.MULTILINE))
    assert "help" in options
    return options


def options_in_page(text):
    return set(re.findall(r"Fl -([\w-]+)", " ".join(re.findall(r"^\.It .*", text, re.MULTILINE))))


def test_daemon_page_has_every_option(prefix):
    page = (prefix / "share/man/man8/h5cached.8").read_text()
    assert options_in_page(page) == options_in_help(harness.DAEMON)


def test_ctl_page_has_every_command_and_option(prefix):
    page = (prefix / "share/man/man1/h5cctl.1").read_text()
    common, *sections = page.split("\n.Ss ")
    documented = {text.split()[0]: options_in_page(common + text) for text in sections}
    documented["run"].remove("socket")  # its daemon has a socket of its own
    listed = run(harness.CTL, "--help").split("Commands:")[1].split("Options:")[0]
    commands = re.findall(r"^ {1,4}(\w+)", listed, re.MULTILINE)
    assert documented == {name: options_in_help(harness.CTL, name) for name in commands}


def test_library_page_has_every_function(prefix):
    page = (prefix / "share/man/man3/h5cclient.3").read_text()
    header = (prefix / "include/h5cclient.h").read_text()
    declared = re.findall(r"^H5C_API .*?\b(h5c_\w+)\(", header, re.MULTILINE)
    assert set(re.findall(r"^\.Fn (\w+)", page, re.MULTILINE)) == set(declared)


def test_manifests_agree_with_the_daemon_and_each_other(start_daemon):
    daemons, reader = (yaml.safe_load((DEPLOY / f"kubernetes/{name}.yaml").read_text())["spec"]
                       for name in ("daemonset", "reader"))
    assert daemons["selector"]["matchLabels"] == daemons["template"]["metadata"]["labels"]
    pod = daemons["template"]["spec"]
    folder = str(harness.SYSTEM_SOCKET.parent)
    for spec in pod, reader:
        assert spec["volumes"][0]["hostPath"]["path"] == folder
        for container in spec["containers"] + spec.get("initContainers", []):
            assert container["volumeMounts"][0]["mountPath"] == folder

    container = pod["containers"][0]
    owner = "{runAsUser}:{runAsGroup}".format(**container["securityContext"])
    assert pod["initContainers"][0]["command"] == ["chown", owner, folder]
    assert f"USER {owner}\n" in (DEPLOY / "kubernetes/Dockerfile").read_text()

    daemon = start_daemon(*container["command"][1:])
    assert daemon.ctl(*container["livenessProbe"]["exec"]["command"][1:]).stdout
    limit = int(container["resources"]["limits"]["memory"].removesuffix("Mi")) * harness.MIB
    assert daemon.stats()["memory_budget_bytes"] < limit
