"""What `--help` says of each command, beyond its options."""

from __future__ import annotations

from typing import NamedTuple


class Topic(NamedTuple):
    summary: str
    details: str
    examples: tuple[str, ...]

    @property
    def description(self) -> str:
        return f"{self.summary[0].upper()}{self.summary[1:]}.\n{self.details}".rstrip()

    @property
    def epilog(self) -> str:
        return "\n  ".join(["examples:", *self.examples])


_ARGUMENTS = """\
An ARG is a literal, such as -2.5 or '[1, 2]', or a .npy file.
Give it by position or as name=ARG."""

OVERVIEW = Topic(
    "compiles Mapal to one fast, bit-exact CUDA file",
    "`mapalc COMMAND --help` describes each command.",
    (
        "mapalc run saxpy.mapal",
        "mapalc run saxpy.mapal --entry saxpy 2.5 x.npy y.npy -o z.npy",
        "mapalc explain saxpy.mapal",
        "mapalc compile saxpy.mapal",
    ),
)

STATUSES = """\
exit status:
  0    done
  1    the program is wrong, or `verify` or `fuzz` found a difference
  2    wrong usage, or a file or argument that does not fit
  70   a fault in mapalc itself
  101  the program trapped
  102  the toolchain, the driver or memory failed
  103  `--fuel` ran out

environment:
  NVCC, CUDA_HOME  where nvcc is
  CXX              the compiler for the `emu` backend
  MAPAL_CACHE_DIR  where builds are kept
  MAPAL_CACHE_MB   how much of them; 0 keeps none
  NO_COLOR         turns colour off"""

TOPICS = {
    "check": Topic(
        "report errors and warnings",
        "",
        ("mapalc check saxpy.mapal", "mapalc check saxpy.mapal -D N=4096"),
    ),
    "compile": Topic(
        "write a .cu file or its header, or build it with nvcc",
        "The .cu file and the header need neither nvcc nor a GPU.",
        (
            "mapalc compile saxpy.mapal",
            "mapalc compile saxpy.mapal --emit header --module blas -o blas.h",
            "mapalc compile saxpy.mapal --emit lib --module blas -o libblas.so",
            "mapalc compile saxpy.mapal --emit ptx --arch sm_90 -o -",
            "mapalc compile saxpy.mapal --emit exe --debug",
        ),
    ),
    "run": Topic(
        "run `main` or a `pub fn`",
        _ARGUMENTS,
        (
            "mapalc run saxpy.mapal",
            "mapalc run saxpy.mapal --entry saxpy 2.5 '[1, 2]' '[10, 20]'",
            "mapalc run saxpy.mapal --entry saxpy a=2.5 x=x.npy y=y.npy -o z.npy",
        ),
    ),
    "explain": Topic(
        "say what will run: kernels, checks, transfers and memory",
        "It warns of what will be slow, and needs neither nvcc nor a GPU.",
        ("mapalc explain saxpy.mapal", "mapalc explain saxpy.mapal -D N=4096 --json"),
    ),
    "bench": Topic(
        "time each kernel and copy of a call",
        _ARGUMENTS,
        (
            "mapalc bench saxpy.mapal --entry saxpy 2.5 x.npy y.npy",
            "mapalc bench saxpy.mapal --entry saxpy 2.5 x.npy y.npy --repeat 100 --json",
            "nsys profile mapalc bench saxpy.mapal --entry saxpy 2.5 x.npy y.npy --nvtx",
        ),
    ),
    "ir": Topic(
        "print or draw the intermediate representation",
        "It is the optimised one, or with -O0 the raw one.",
        (
            "mapalc ir saxpy.mapal",
            "mapalc ir saxpy.mapal -O0 --format mermaid",
            "mapalc ir saxpy.mapal --format dot | dot -Tsvg -o saxpy.svg",
        ),
    ),
    "verify": Topic(
        "compare a backend with the oracle, bit for bit",
        _ARGUMENTS,
        (
            "mapalc verify saxpy.mapal",
            "mapalc verify saxpy.mapal --entry saxpy 2.5 x.npy y.npy --sanitize",
        ),
    ),
    "fuzz": Topic(
        "compare a backend with the oracle on generated programs",
        "A failure is shrunk and saved, with the command that reproduces it.",
        ("mapalc fuzz", "mapalc fuzz --count 2000 --seed 7 --backend emu --keep-going"),
    ),
    "doctor": Topic(
        "say which backends can run here, and how to mend the others",
        "",
        ("mapalc doctor", "mapalc doctor --json"),
    ),
    "completion": Topic(
        "print a script that completes this command in a shell",
        "",
        (
            'eval "$(mapalc completion bash)"',
            'eval "$(mapalc completion zsh)"',
            "mapalc completion fish | source",
        ),
    ),
}
