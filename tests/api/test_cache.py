"""The cache of builds: its keys, its bound, damage, and other processes."""

import os
import signal
import subprocess
import sys
import time

import pytest

import mapal
from mapal.backends import cache as cache_module
from mapal.backends.cache import Cache
from tests.api.test_loading import ROOT
from tests.test_backends import script


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "builds", limit=1000)


def test_an_entry_depends_on_its_inputs_and_on_the_compiler(cache, monkeypatch):
    assert cache.fetch(("a", 1), lambda: b"first") == (b"first", False)
    assert cache.fetch(("a", 1), lambda: b"second") == (b"first", True)
    assert cache.fetch(("a", 2), lambda: b"third") == (b"third", False)
    monkeypatch.setattr(cache_module, "_own_code", lambda: "edited")
    assert cache.fetch(("a", 1), lambda: b"fourth") == (b"fourth", False)


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:-1], lambda d: b"G" + d[1:]])
def test_a_damaged_entry_is_made_again(cache, damage):
    cache.fetch("key", lambda: b"good")
    (entry,) = cache.folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.fetch("key", lambda: b"again") == (b"again", False)
    assert cache.fetch("key", lambda: b"more") == (b"again", True)


def test_the_entries_used_longest_ago_go_first_and_other_files_stay(cache):
    cache.folder.mkdir()
    for name in "notes.txt", f"{'0' * 64}.1f.draft":
        (cache.folder / name).write_bytes(bytes(2000))
        os.utime(cache.folder / name, (0, 0))
    for key in "abcad":
        cache.fetch(key, lambda: bytes(300))
        time.sleep(0.02)
    assert sorted(path.suffix for path in cache.folder.iterdir()) == [*[".entry"] * 3, ".txt"]
    assert [cache.fetch(key, bytes)[1] for key in "acdb"] == [True, True, True, False]


def test_a_build_too_large_to_keep_leaves_the_others_alone(cache):
    cache.fetch("small", lambda: b"kept")
    assert cache.fetch("large", lambda: bytes(1000)) == (bytes(1000), False)
    assert cache.fetch("small", bytes) == (b"kept", True)


def test_a_folder_that_cannot_be_made_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert Cache(tmp_path / "file/builds", 1000).fetch("key", lambda: b"made") == (b"made", False)


def test_a_process_waits_for_another_and_takes_over_if_that_is_killed(cache):
    code = (
        "import pathlib, sys; from mapal.backends.cache import Cache\n"
        "def make(): print('making', flush=True); return sys.stdin.buffer.read()\n"
        "print('ready', flush=True)\n"
        "print(*Cache(pathlib.Path(sys.argv[1]), 1000).fetch('k', make))"
    )

    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen([sys.executable, "-c", code, cache.folder], cwd=ROOT, **pipes)
        assert process.stdout.readline() == "ready\n"
        return process

    with start() as doomed:
        assert doomed.stdout.readline() == "making\n"
        with start() as heir:
            doomed.send_signal(signal.SIGKILL)
            assert heir.stdout.readline() == "making\n"
            with start() as late:
                assert heir.communicate("built")[0] == "b'built' False\n"
                assert late.communicate("again")[0] == "b'built' True\n"
    assert [path.suffix for path in cache.folder.iterdir()] == [".entry"]


def test_another_version_of_the_compiler_builds_again(tmp_path, monkeypatch):
    def install(version, build):
        body = f'case "$*" in *--version) echo {version};; *) {build};; esac'
        monkeypatch.setenv("CXX", script(tmp_path / "cxx", body))

    text = "pub fn seven() -> i32 { 7 }"
    install("1", 'exec g++ "$@" -O0')
    mapal.compile(text, "emu")
    install("1", "exit 1")
    assert mapal.compile(text, "emu").seven() == 7
    install("2.0", "exit 1")
    with pytest.raises(mapal.BackendError, match="failed") as raised:
        mapal.compile(text, "emu")
    assert raised.value.reason == "build_failed"
