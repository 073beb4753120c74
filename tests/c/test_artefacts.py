"""Headers, device code, architectures, `--debug`, and the limits of launches."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from mapal.backends import toolchain
from mapal.backends.toolchain import Artefact, find_gpu_compiler, find_shipping_compiler
from mapal.cli import main
from mapal.errors import BackendError
from tests.c.commands import ROOT, compile_to, nvcc_or_skip, succeed
from tests.runtime.building import build, run, with_runtime

SOURCE = """\
pub fn shift<N>(x: [f32; N], y: [f32; N]) -> [f32; N] {
    [0..N] -> map { i ->
        x[i] * 2.0 -> doubled;
        doubled + y[i]
    }
}
"""
AWKWARD = """\
type Pair { stream: bool, restrict: bf16 }
pub fn context_error(context: i32, int: [Pair; 2], n: size) -> (Pair, i64) { (int[context], 1) }
fn count_down(mut xs: [i32; 9000]) -> i32 {
    loop { sum(xs) > 0 -> {
        -true-> { xs -> map { x -> x - 1 } -> xs; -> loop; }
        -false-> 0 -> ret;
    } }
}
pub fn through_a_call(xs: [i32; 9000]) -> i32 { count_down(xs) }
pub fn queued(xs: [i32; 9000]) -> i32 { sum(xs) }
pub fn gather(xs: [i32; 9000]) -> [i32; 9000] { xs -> map { x -> xs[x] } }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "m.mapal").write_text(SOURCE)
    (tmp_path / "awkward.mapal").write_text(AWKWARD)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_header_is_strict_c_and_agrees_with_the_definitions(folder):
    for name in "m", "awkward":
        assert main(["compile", f"{name}.mapal", "--emit", "header"]) == 0
    includes = '#include "m.h"\n#include "awkward.h"\n#include "m.h"\n'
    Path("user.c").write_text(includes)
    Path("both.cc").write_text(includes + '#include "awkward.cu"\n')
    compile_to("awkward.cu", "awkward.mapal", "--no-main")
    compiler = toolchain.find_emulator().command
    strict = ("-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas")
    succeed(compiler[0], *strict, "-x", "c", "-std=c99", "-pedantic", "user.c")
    succeed(*compiler, *strict, "both.cc")


@pytest.mark.parametrize("level", [[], ["-O0"]])
def test_a_header_says_which_functions_wait(folder, level):
    header = compile_to(folder / "a.h", "awkward.mapal", "--emit", "header", *level).read_text()
    assert re.findall(r"(may|never) waits? for the stream.\nint (\w+)", header) == [
        ("never", "awkward_context_error_"),
        ("may", "awkward_through_a_call"),
        ("never", "awkward_queued"),
        ("may", "awkward_gather"),
    ]


def gencodes(*pairs):
    return [f"-gencode=arch=compute_{virtual},code={code}" for virtual, code in pairs]


@pytest.mark.parametrize(
    ("artefact", "named", "present", "flags"),
    [
        ("LIBRARY", "sm_80", "sm_90", gencodes(("80", "sm_80"), ("80", "compute_80"))),
        ("LIBRARY", None, "sm_90", gencodes(("90a", "sm_90a"), ("90", "compute_90"))),
        ("EXECUTABLE", "native", "sm_89", gencodes(("89", "sm_89"), ("89", "compute_89"))),
        ("CUBIN", "sm_90", None, gencodes(("90a", "sm_90a"))),
        ("FATBIN", "all-major", None, ["-arch=all-major"]),
        ("FATBIN", None, None, []),
        ("LIBRARY", None, "sm_120", ["-arch=compute_100"]),
        ("PTX", "sm_90", None, ["-arch=sm_90"]),
        ("PTX", None, "sm_90", ["-arch=sm_90a"]),
    ],
)
def test_the_architecture_is_that_named_or_present(artefact, named, present, flags, monkeypatch):
    def architecture():
        if present is None:
            raise BackendError("no GPU")
        return present

    monkeypatch.setattr(toolchain, "gpu_architecture", architecture)
    monkeypatch.setattr(toolchain, "find_nvcc", lambda: toolchain.Compiler(("nvcc",)))
    monkeypatch.setattr(toolchain, "_targets", lambda _: "sm_75\nsm_100\nsm_90\n")
    assert list(find_shipping_compiler(Artefact[artefact], named).command[1:]) == flags


@pytest.mark.parametrize(
    ("kind", "start", "mark"),
    [
        ("ptx", b"//", b".target sm_86"),
        ("cubin", b"\x7fELF", b"shift_map"),
        ("fatbin", b"\x50\xed\x55\xba", b"sm_86"),
    ],
)
def test_device_code_alone(kind, start, mark):
    nvcc_or_skip()
    assert main(["compile", "m.mapal", "--emit", kind, "--arch", "sm_86"]) == 0
    built = Path(f"m.{kind}").read_bytes()
    assert (built.startswith(start), mark in built) == (True, True)


def test_an_unknown_architecture_is_a_toolchain_failure(capfd):
    nvcc_or_skip()
    assert main(["compile", "m.mapal", "--emit", "ptx", "--arch", "sm_11"]) == 102
    assert "sm_11" in capfd.readouterr().err
    assert not Path("m.ptx").exists()


def test_a_library_loads_without_a_gpu_and_exports_only_its_interface(folder):
    nvcc_or_skip()
    assert main(["compile", "m.mapal", "--emit", "lib"]) == 0
    symbols = succeed("nm", "-D", "--defined-only", "-j", "libm.so").split()
    assert symbols == ["m_context_create", "m_context_destroy", "m_context_error", "m_shift"]
    library, context = ctypes.CDLL(str(folder / "libm.so")), ctypes.c_void_p()
    assert library.m_context_create(ctypes.byref(context)) == 0
    assert library.m_shift(context, None, ctypes.c_int64(-1), None, None, None) == 2
    library.m_context_destroy(context)


def test_debug_keeps_the_checks_and_waits_for_each_launch(folder):
    plain = compile_to(folder / "plain.cu", "m.mapal").read_text()
    debug = compile_to(folder / "m.cu", "m.mapal", "--debug").read_text()
    assert "is_outside" not in plain
    assert "if (is_outside(i, N))" in debug
    call = (build(folder, debug), "--entry", "shift", "[1, 2]", "[10, 20]")
    assert run(*call).stdout == "[12, 24]\n"
    assert (
        "the kernel shift_map failed" in run(*call, MAPAL_EMU_FAIL="cudaStreamSynchronize").stderr
    )


def test_debug_gives_each_load_its_source_line(folder):
    nvcc_or_skip()
    ptx = compile_to(folder / "m.ptx", "m.mapal", "--emit", "ptx", "--debug").read_text()
    (file,) = re.findall(rf'\.file\s+(\d+) "{re.escape(str(folder))}/m.mapal"', ptx)
    places = re.findall(r"\.loc\s+(\d+) (\d+)(?:(?!\.loc).)*?ld\.global\.nc\.[fb]32", ptx, re.S)
    assert set(places) == {(file, "3"), (file, "4")}


@pytest.mark.gpu
def test_compute_sanitizer_names_the_source_line(folder):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not on PATH")
    compile_to("m.h", "m.mapal", "--emit", "header")
    compile_to("m.a", "m.mapal", "--emit", "lib", "--debug")
    Path("short.cpp").write_text("""
        #include <cuda_runtime.h>
        #include <cstdio>
        #include "m.h"
        int main() {
          float *x, *y, *z;
          m_context* context;
          cudaMalloc(&x, 400), cudaMalloc(&y, 396), cudaMalloc(&z, 400), m_context_create(&context);
          m_shift(context, nullptr, 100, x, y, z);
          std::puts(m_context_error(context));
        }""")
    succeed(*find_gpu_compiler().command, "short.cpp", "m.a", "-o", "short")
    report = subprocess.run(["compute-sanitizer", "./short"], capture_output=True, text=True).stdout
    assert re.search(r"Invalid __global__ read of size 4.*\n.*shift_map.* in .*m\.mapal:4", report)
    assert "error: the kernel shift_map failed" in report


LIMITS = r"""
#include <cstdio>
#include <cstdlib>
using namespace unit;
__global__ void mark(int* done) { *done = 1; }
int main(int, char** words) {
  Context ctx;
  try {
    int* const done = reserve_arena(ctx, Bytes{4}).take<int>(Bytes{4});
    const BlockShape block(std::atoi(words[2]), std::atoll(words[3]));
    launch_kernel(ctx, "mark", mark, std::atoll(words[1]), block, done);
    std::printf("%d", read_back(ctx, done));
  } catch (const Failure& failure) {
    std::printf("%d %s", int(failure.status), failure.message.c_str());
  }
}
"""


@pytest.mark.parametrize("compiler", ["g++", pytest.param("nvcc", marks=pytest.mark.gpu)])
def test_a_launch_is_checked_against_the_device(folder, compiler):
    program = build(folder, with_runtime(LIMITS), compiler=compiler)
    for launch, outcome in {
        "1 1024 0": "1",
        "1 32 60000": "1",
        "4294967297 32 0": "102 error: mark needs 4294967297 blocks, and .* allows 2147483647",
        "1 2048 0": "102 error: mark needs 2048 threads in a block, and this GPU allows 1024",
        "1 32 9000000": r"102 error: mark needs 9000000 bytes of shared memory, and .* allows \d+",
    }.items():
        assert re.fullmatch(outcome, run(program, *launch.split()).stdout)


AFTERMATH = r"""
#include <cstdio>
using namespace unit;
__global__ void idle() {}
int main() {
  Context ctx;
  // The emulator always reports the usual allowance, as if two threads had asked at once.
  fit_to_device("idle", idle, 1, {32, 64000});
  fit_to_device("idle", idle, 1, {32, 50000});
  std::printf("%s, ", cudaGetErrorString(start_kernel(ctx, idle, 1, {32, 64000})));
  try {
    check_cuda(start_kernel(ctx, idle, 1, 2048), "cudaLaunchKernel");
  } catch (const Failure&) {
    std::printf("%s", cudaGetErrorString(cudaGetLastError()));
  }
}
"""


@pytest.mark.parametrize("compiler", ["g++", pytest.param("nvcc", marks=pytest.mark.gpu)])
def test_no_launch_leaves_a_smaller_allowance_or_an_error_to_the_next(folder, compiler):
    program = build(folder, with_runtime(AFTERMATH), compiler=compiler)
    assert run(program).stdout == "no error, no error"


EVERY_ARCHITECTURE = [
    pytest.param("*", f"sm_{number}", marks=pytest.mark.long)
    for number in (75, 80, 86, 89, 90, 100, 120)
]


@pytest.mark.parametrize(
    ("names", "architecture"), [("prefix", "sm_75"), ("sum", "sm_120"), *EVERY_ARCHITECTURE]
)
def test_golden_files_build_for_each_architecture(names, architecture, folder):
    nvcc_or_skip()
    compiler = find_shipping_compiler(Artefact.CUBIN, architecture).with_flags(
        "-Werror=all-warnings"
    )
    texts = (path.read_text() for path in (ROOT / "golden").glob(f"{names}.cu"))
    built = (compiler.build(text, folder, artefact=Artefact.CUBIN) for text in texts)
    assert {path.read_bytes()[:4] for path in built} == {b"\x7fELF"}
