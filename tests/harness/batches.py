"""Builds many programs in one run of a compiler, which is far quicker than a run for each."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path

from mapal.backends.executable import Executable
from mapal.backends.toolchain import Compiler
from mapal.errors import BackendError
from tests.harness.compilers import TIME_LIMIT

_DISPATCHER = """
#include <cstdio>
#include <cstring>

#define RUN_IF_NAMED(unit)                                                       \\
  if (std::strcmp(argv[argc - 1], #unit) == 0) {                                 \\
    unit##_context* context = nullptr;                                           \\
    if (const int status = unit##_context_create(&context)) return status;       \\
    const int status = unit##_main(context, nullptr);                            \\
    if (status) std::fprintf(stderr, "%%s\\n", unit##_context_error(context));     \\
    unit##_context_destroy(context);                                             \\
    return status;                                                               \\
  }

int main(int argc, char** argv) {
%s
  return 2;
}
"""


def build_batch(
    compiler: Compiler, units: Mapping[str, str], folder: Path
) -> dict[str, Executable | Exception]:
    """For each module name and its `--no-main` text, what runs its `main`, or why nothing does.

    A batch that fails is halved until the guilty units stand alone, so the others still run.
    """
    if not units:
        return {}
    dispatcher = _DISPATCHER % "\n".join(f"  RUN_IF_NAMED({name})" for name in units)
    try:
        text = "\n".join([*units.values(), dispatcher])
        executable = compiler.build(text, Path(tempfile.mkdtemp(dir=folder)))
    except BackendError as error:
        pairs, half = list(units.items()), len(units) // 2
        parts = (pairs[:half], pairs[half:]) if half else ()
        apart = {
            name: built
            for part in parts
            for name, built in build_batch(compiler, dict(part), folder).items()
        }
        if any(isinstance(built, Exception) for built in apart.values()):
            return apart
        return dict.fromkeys(units, error)  # one unit, or several that clash with each other
    return {name: Executable((str(executable), name), TIME_LIMIT) for name in units}
