"""`mapalc compile`: the file that each kind of `--emit` writes."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from mapal import pipeline
from mapal.backends.toolchain import Artefact, find_shipping_compiler, host_optimisation
from mapal.cli.console import encode, standard_output
from mapal.emit.options import Options
from mapal.errors import UsageError
from mapal.files import check_destination, replacing, scratch_folder
from mapal.ir.program import Program

# The default name, and what nvcc is to make.
_KINDS = {
    "cu": ("{}.cu", None),
    "header": ("{}.h", None),
    "ptx": ("{}.ptx", Artefact.PTX),
    "cubin": ("{}.cubin", Artefact.CUBIN),
    "fatbin": ("{}.fatbin", Artefact.FATBIN),
    "exe": ("{}", Artefact.EXECUTABLE),
    "lib": ("lib{}.so", Artefact.LIBRARY),
}


def write_artefact(program: Program, options: Namespace) -> None:
    pattern, artefact = _KINDS[options.emit]
    output = options.output or pattern.format(Path(options.file).stem)
    if output != "-":
        check_destination(Path(output), Path(options.file))
    if options.emit in ("ptx", "cubin") and (options.arch or "").startswith("all"):
        raise UsageError(f"`--emit {options.emit}` is for one `--arch`; a `fatbin` holds several")
    if options.emit == "cubin" and (options.arch or "").startswith("compute"):
        raise UsageError("a `cubin` is machine code; name a GPU, as in `--arch sm_90`")
    if artefact is Artefact.LIBRARY and output.endswith(".a"):
        artefact = Artefact.ARCHIVE
    data = _contents(program, options, artefact)
    mode = 0o777 if artefact in (Artefact.EXECUTABLE, Artefact.LIBRARY) else 0o666
    with standard_output() if output == "-" else replacing(Path(output), mode) as file:
        file.write(data)


def _contents(program: Program, options: Namespace, artefact: Artefact | None) -> bytes:
    has_main = options.main and options.emit in ("cu", "exe")
    chosen = Options(options.module, main=has_main, perf=options.perf, debug=options.debug)
    module = pipeline.emit(program, chosen, options.optimised)
    if options.emit == "header":
        return encode(pipeline.header_text(module))
    text = pipeline.cuda_text(module)
    if artefact is None:
        return encode(text)
    compiler = find_shipping_compiler(artefact, options.arch)
    flags = [host_optimisation(text), *["-lineinfo"] * options.debug]
    with scratch_folder() as folder:
        return compiler.build(text, folder, *flags, artefact=artefact).read_bytes()
