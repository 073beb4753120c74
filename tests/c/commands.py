"""Runs `mapalc` and other programs as a user's build would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from mapal.backends.toolchain import find_nvcc
from mapal.cli import main
from mapal.errors import BackendError

ROOT = Path(__file__).parents[2]


def nvcc_or_skip():
    try:
        return find_nvcc()
    except BackendError as error:
        pytest.skip(str(error))


def compile_to(output, source, *options):
    assert main(["compile", str(source), "-o", str(output), *options]) == 0
    return output


def succeed(*command, **options):
    """Standard output."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def with_mapalc(folder):
    """An environment in which `mapalc` is this checkout, through a script in `folder`."""
    script = folder / "mapalc"
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m mapal "$@"\n')
    script.chmod(0o755)
    paths = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    return os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": paths}
