"""The `mapalc` command, as a user meets it."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mapal import pipeline
from mapal.backends.toolchain import find_nvcc
from mapal.cli import main
from mapal.errors import BackendError, UsageError
from mapal.files import replacing

ROOT = Path(__file__).parents[1]
SOURCES = {
    "hello.mapal": 'const N = 6;\nfn main() { "héllo " -> print; N * 7 -> println; }\n',
    "wrong.mapal": "fn main() {\n    nothing -> println;\n}\n",
    "endless.mapal": """fn main() {
    mut i <- 0;
    loop { i -> println; i >= 0 -> { -true-> { (i + 1) % 10 -> i; -> loop; } -false-> -> ret; } }
}""",
    "lib.mapal": """type Body { mass: f32, id: u8 }
pub fn scale<N>(a: f32, xs: [f32; N]) -> [f32; N] { xs -> map { x -> a * x } }
pub fn pick<N>(bodies: [Body; N], i: i32) -> Body { "picking" -> println; bodies[i] }
pub fn ramp(n: size) -> [i32; n - 1] { [0..n - 1] }
pub fn greet(n: i32) { n -> println; }
""",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def mapalc(capfd):
    """Runs a command line, and gives its status, standard output and standard error."""

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capfd.readouterr()

    return run


def new_files():
    return sorted({path.name for path in Path().iterdir()} - set(SOURCES))


def start(line, **options):
    """A process of its own, which keeps its temporary files in the current folder."""
    paths = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    return subprocess.Popen(
        [sys.executable, "-m", "mapal", *line.split()],
        env=os.environ | {"PYTHONPATH": paths, "TMPDIR": str(Path.cwd()), "LC_ALL": "C"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )


def test_version(mapalc):
    status, out, _ = mapalc("--version")
    assert (status, out[:7]) == (0, "mapalc ")


def test_parsing_options_does_not_wait_for_the_compiler():
    probe = "import sys, mapal.cli; print({'numpy', 'lark', 'networkx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], cwd=ROOT) == b"set()\n"


def test_check(mapalc):
    assert mapalc("check hello.mapal") == (0, "", "")
    status, out, err = mapalc("check wrong.mapal")
    assert (status, out) == (1, "")
    assert err.startswith("wrong.mapal:2:5: error: ")


def test_ir_is_raw_only_at_level_0(mapalc):
    assert "mul(6:i32, 7:i32)" in mapalc("ir hello.mapal -O0")[1]
    assert "42:i32" in mapalc("ir hello.mapal")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required: COMMAND"),
        ("check gone.mapal", "cannot read gone.mapal: No such file"),
        ("check .", "cannot read .: Is a directory"),
        ("check hello.mapal lib.mapal", "takes one file"),
        ("check hello.mapal -D N", "expected NAME=VALUE"),
        ("check hello.mapal -D Q=1", "Q"),
        ("compile hello.mapal -o gone/a.cu", "there is no folder gone"),
        ("compile hello.mapal -o .", "it is a folder"),
        ("compile hello.mapal -o hello.mapal", "is the source file"),
        ("compile hello.mapal --module 9lives", "--module"),
        ("compile hello.mapal --emit exe --no-main", "needs a `main`"),
        ("compile hello.mapal --emit exe --arch hopper", "such as sm_90"),
        ("compile hello.mapal --emit ptx --arch all", "is for one `--arch`"),
        ("compile hello.mapal --emit cubin --arch compute_80", "is machine code"),
        ("run hello.mapal --bakend emu", "no option --bakend"),
        ("run hello.mapal --fuel 5", "add `--backend oracle`"),
        ("run hello.mapal 1", "`main()` takes 0 arguments, not 1"),
        ("run hello.mapal -o a.npy", "no result"),
        ("run lib.mapal", "no entry point `main`; choose with `--entry` from scale, pick"),
        ("run lib.mapal --entry scael", "did you mean `scale`?"),
        ("run lib.mapal --entry scale 1 [1] -o a.txt", "must end in .npy"),
        ("run lib.mapal --entry scale 1 gone.npy", "argument `xs`: cannot read gone.npy"),
        ("run lib.mapal --entry scale 1 [1] -D N=2", "needs shape (2,), not (1,)"),
        ("run lib.mapal --entry pick [1] [1] 0 -o a.npy", "save them in a .npz file"),
        ("run lib.mapal --entry pick [1] [1,2] 0", "argument `bodies.id`"),
        ("run lib.mapal --entry ramp 0", "the dimension `n - 1` at lib.mapal:4:"),
    ],
)
def test_wrong_usage_names_the_cause(mapalc, line, cause):
    status, out, err = mapalc(line)
    assert (status, out, new_files()) == (2, "", [])
    assert cause in err


def test_compile_writes_beside_the_user_or_where_told(mapalc):
    assert mapalc("compile hello.mapal") == (0, "", "")
    assert mapalc("compile hello.mapal -o other.cu") == (0, "", "")
    assert new_files() == ["hello.cu", "other.cu"]
    assert mapalc("compile hello.mapal -o -")[1] == Path("hello.cu").read_text(encoding="utf-8")


def test_compile_options_reach_the_emitter(mapalc):
    plain = mapalc("compile lib.mapal -o -")[1]
    changed = mapalc("compile lib.mapal -o - --no-main --module blas --perf")[1]
    marks = ["lib_scale(", "int main(", "blas_scale(", "MAPAL_PERF"]
    assert [mark in plain for mark in marks] == [True, True, False, False]
    assert [mark in changed for mark in marks] == [False, False, True, True]


def test_compile_builds_an_executable(mapalc):
    try:
        find_nvcc()
    except BackendError as error:
        pytest.skip(str(error))
    assert mapalc("compile lib.mapal --emit exe --arch sm_90") == (0, "", "")
    assert b"scale(a: f32, xs: [f32; N])" in subprocess.check_output(["./lib", "--help"])


def test_a_missing_tool_is_a_failure_with_a_mend(mapalc, monkeypatch):
    monkeypatch.setenv("NVCC", "gone")
    monkeypatch.setenv("CXX", "gone")
    for line in "compile hello.mapal --emit exe", "run hello.mapal --backend emu":
        status, out, err = mapalc(line)
        assert (status, out, new_files()) == (102, "", [])
        assert "correct or unset it" in err
    status, out, err = mapalc("run hello.mapal")
    assert (status, out) == (0, "héllo 42\n")
    assert err.startswith("mapalc: using the `oracle` backend, as `cuda` cannot run: ")


def test_run_main(mapalc, backend):
    assert mapalc(f"run hello.mapal -O0 -D N=2 --backend {backend}") == (0, "héllo 14\n", "")


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        ("scale -2.5 [1,-2]", "[-2.5, 5]"),
        ("scale -1e1 [0.1,NaN]", "[-1, NaN]"),
        ("scale xs=[1] -O0 -inf", "[-inf]"),
        ("scale -- -1 []", "[]"),
        ("ramp 4", "[0, 1, 2]"),
        ("greet -7", "-7"),
        ("pick i=1 [1,0.5] bodies.id=[3,4]", "picking\nBody { mass: 0.5, id: 4 }"),
    ],
)
def test_run_an_entry_point_on_literals(mapalc, words, printed):
    assert mapalc(f"run lib.mapal --backend oracle --entry {words}") == (0, f"{printed}\n", "")


def test_run_from_file_to_file(mapalc, backend):
    np.save("a.npy", np.float32(2))
    np.save("xs.npy", np.arange(3, dtype=">f4"))
    run = f"run lib.mapal --backend {backend} --entry"
    assert mapalc(f"{run} scale a.npy xs.npy -o ys.npy") == (0, "", "")
    assert np.load("ys.npy").tolist() == [0, 2, 4]
    assert mapalc(f"{run} pick ys.npy [7,8,9] 2 -o body.npz") == (0, "picking\n", "")
    with np.load("body.npz") as body:
        assert dict(body) == {"result.mass": 4, "result.id": 9}


def test_a_trap_keeps_what_was_printed_and_saves_nothing(mapalc, backend):
    assert mapalc(f"run lib.mapal --backend {backend} --entry pick [1] [1] 7 -o body.npz") == (
        101,
        "picking\n",
        "lib.mapal:3:81: trap: index_oob: index 7 is outside 0..1\n",
    )
    assert new_files() == []


def test_fuel_ends_an_endless_loop(mapalc):
    status, out, err = mapalc("run endless.mapal --backend oracle --fuel 3")
    assert (status, out) == (103, "0\n1\n2\n")
    assert re.match(r"endless.mapal:3:\d+: out of fuel", err)


def test_a_deep_chain_of_calls_has_room(mapalc):
    chain = [f"fn g{n}(x: i32) -> i32 {{ g{n + 1}(x) + 1 }}" for n in range(2000)]
    ends = "fn g2000(x: i32) -> i32 { x } fn main() { g0(0) -> println; }"
    Path("deep.mapal").write_text("\n".join([*chain, ends]))
    assert mapalc("run deep.mapal --backend oracle") == (0, "2000\n", "")


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(MemoryError(), 102, "out of memory"), (KeyError(), 70, "a fault in mapalc")],
)
def test_a_failure_of_the_compiler_does_not_blame_the_program(
    mapalc, monkeypatch, error, status, message
):
    def fail(*_):
        raise error

    monkeypatch.setattr(pipeline, "translate", fail)
    ending, _, err = mapalc("check hello.mapal")
    assert (ending, message in err) == (status, True)


@pytest.mark.parametrize(
    "ending", [signal.SIGPIPE, signal.SIGINT, signal.SIGTERM], ids=["closed pipe", "Ctrl-C", "kill"]
)
def test_an_interruption_ends_quietly_and_leaves_nothing(backend, ending):
    with start(f"run endless.mapal --backend {backend}") as process:
        try:
            assert process.stdout.readline() == b"0\n"
            if ending == signal.SIGPIPE:
                process.stdout.close()
            else:
                process.send_signal(ending)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, err, new_files()) == (-ending, b"", [])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_reported():
    with Path("/dev/full").open("wb") as full:
        process = start("run hello.mapal --backend oracle", stdout=full)
    _, err = process.communicate()
    assert process.returncode == 2
    assert err == b"mapalc: error: cannot write to standard output: No space left on device\n"


@pytest.mark.parametrize(
    ("error", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, UsageError)]
)
def test_an_unfinished_output_leaves_the_old_one(error, seen):
    Path("out").write_text("old")
    with pytest.raises(seen), replacing(Path("out")) as file:
        file.write(b"new")
        raise error
    assert (new_files(), Path("out").read_text()) == (["out"], "old")


def test_output_goes_through_a_link_and_into_a_pipe():
    Path("link").symlink_to("target")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in "link", "pipe":
        with replacing(Path(name)) as file:
            file.write(b"text")
    assert (Path("target").read_bytes(), os.read(reader, 9)) == (b"text", b"text")
    os.close(reader)


@pytest.mark.parametrize(
    ("setup", "status", "message"),
    [
        ("exec >&-", 2, "mapalc: error: cannot write to standard output: it is closed\n"),
        ("ulimit -v 500000", 0, ""),
    ],
    ids=["no standard output", "little address space"],
)
def test_a_cramped_shell(setup, status, message):
    line = f'{setup}; exec "$0" -m mapal run hello.mapal --backend oracle'
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(["sh", "-c", line, sys.executable], env=environment, capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (status, message)
