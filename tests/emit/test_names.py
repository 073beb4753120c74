"""No name, string or file name can break the emitted C++, or change what it means."""

import re
import subprocess

import numpy as np
import pytest

from mapal import pipeline
from mapal.backends.toolchain import find_emulator, find_nvcc
from mapal.emit.names import Names, exported_name
from mapal.emit.runtime import runtime_names, select_runtime
from mapal.errors import BackendError
from mapal.source import Source
from mapal.syntax.lexer import KEYWORDS
from tests.harness import running
from tests.harness.compilers import strict_compiler
from tests.runtime.building import run

# Each kind of kernel and of host code. All its own names end in `_`.
EVERYTHING = """
fn round_up_(mut n_: i32) -> i32 {
    loop { n_ % 7 == 0 -> { -true-> n_ -> ret; -false-> { n_ + 1 -> n_; -> loop; } } }
}
pub fn f_<N_>(PARAMETERS m_: [[i32; N_]; N_], v_: [f32; N_]) -> ([[i32; N_]; N_], i32, [f32; N_]) {
    m_ -> map { r_ -> [0..N_] -> map { c_ ->
        (0, [0..N_]) -> fold { s_, k_ -> s_ + r_[k_] * m_[k_][c_] } -> + TOTAL
    } } -> product_;
    product_ -> map { r_ -> r_ -> mut own_; own_[1] <- 3; round_up_(own_[0]) + TOTAL } -> mut w_;
    w_[0] <- w_[2] / 2 + TOTAL;
    mut i_ <- 0;
    loop { i_ < 2 -> { -true-> { println(w_[i_] + TOTAL); i_ + 1 -> i_; -> loop; } -false-> {} } }
    (0, w_) -> reduce { a_, b_ -> a_ + b_ + TOTAL } -> sum_;
    v_ -> map { x_ -> min(x_ * (TOTAL) as f32, INF) } -> scaled_;
    (product_, sum_, scaled_)
}
"""
AWKWARD_TEXT = '*/ /* %s %n ??/ ??) {{ x }} \u202e \u2028 \x00 \x0c \x1a \r 1 é \U0001f600 R"( \\'


def everything(names):
    parameters = "".join(f"{name}: i32, " for name in names)
    return EVERYTHING.replace("PARAMETERS", parameters).replace("TOTAL", " + ".join(names))


def test_a_variable_may_have_any_name_that_the_emitted_code_uses(tmp_path):
    text = pipeline.to_cuda(running.raw_ir(everything(["plain_"])))
    own_code = re.sub(r'//.*|"[^"\n]*"', "", text.split("\n// ---- ", 2)[2])
    names = sorted(set(re.findall(r"\b[A-Za-z_]\w*[^_\W]\b", own_code)) - KEYWORDS - {"min", "INF"})
    assert {"threadIdx", "ctx", "launch_kernel", "int32_t", "argc"} < set(names)
    built = running.build("emu", running.raw_ir(everything(names)), True, tmp_path)
    matrix = np.arange(400, dtype="i4").reshape(20, 20)
    assert built.check("f_", *range(len(names)), matrix, np.ones(20, "f4")).output


@pytest.mark.parametrize(
    ("find_compiler", "flags"), [(find_emulator, ["-dM"]), (find_nvcc, ["-Xcompiler", "-dM"])]
)
def test_no_variable_is_spelt_like_a_macro(find_compiler, flags, tmp_path):
    try:
        command = find_compiler().command
    except BackendError as error:
        pytest.skip(str(error))
    includes = select_runtime(" ".join([*runtime_names(), "NAN"])).includes
    (tmp_path / "a.cu").write_text("\n".join(["#include <cuda_runtime.h>", *includes]))
    definitions = subprocess.check_output([*command, "-E", *flags, tmp_path / "a.cu"], text=True)
    macros = set(re.findall(r"^#define (\w+)(?: (?!\1$)|$)", definitions, re.MULTILINE))
    assert {"EOF", "errno"} < macros
    assert macros.isdisjoint(Names().fresh(macro) for macro in macros)


def test_symbols_keep_clear_of_the_headers(tmp_path):
    symbols = ["clock_gettime", "quick_exit", "quick_exit_", "M_PI", "size_t", "static_cast"]
    symbols += ["mapal_mapal", "mapal_context", "va_arg", "int32_t", "cudaStream_t", "errno__"]
    modules = {}
    for module, _, entry in (symbol.partition("_") for symbol in symbols):
        function = f"pub fn {entry}(EOF: [i32; 2]) -> [i32; 2] {{ EOF -> map {{ x -> x / 3 }} }}\n"
        modules[module] = modules.get(module, "") + function
    units = [
        pipeline.to_cuda(running.raw_ir(text), module=module, main=module == "quick")
        for module, text in modules.items()
    ]
    program = strict_compiler("emu").build("\n".join(units), tmp_path)
    assert run(program, "--entry", "exit", "[3, 7]").stdout == "[1, 2]\n"
    assert [exported_name("clock", name) for name in ("gettime", "tick")] == [
        "clock_gettime_",
        "clock_tick",
    ]


def test_strings_comments_and_the_file_name_stay_text(tmp_path):
    path = f"{AWKWARD_TEXT.replace(chr(0), '').replace('/', '|')}\n#error \udcff.mapal\\"
    quoted = AWKWARD_TEXT.replace("\\", "\\\\").replace('"', '\\"')
    text = f"""pub fn f<N>(xs: [i32; N + 1]) {{ // {AWKWARD_TEXT}
        "{quoted}" -> println; // ??/
        xs[N + 1] -> println; // \\\u00a0
    }}"""
    cuda = pipeline.to_cuda(pipeline.translate(Source(f"a/*/{path}", text), {}).program)
    assert cuda.replace("\n", "").isprintable()
    program = strict_compiler("emu").build(cuda, tmp_path, "-trigraphs")
    done = subprocess.run([program, "--entry", "f", "[1]"], capture_output=True)
    trap = f"a/*/{path}:3:11: trap: index_oob: index 1 is outside 0..1\n"
    assert done.stdout.decode() == f"{AWKWARD_TEXT}\n"
    assert done.stderr.decode(errors="surrogateescape") == trap
