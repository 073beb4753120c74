"""The syntax of the command line."""

from __future__ import annotations

import re
import sys
from argparse import (
    SUPPRESS,
    Action,
    ArgumentParser,
    ArgumentTypeError,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from mapal.cli.console import report
from mapal.cli.help import OVERVIEW, STATUSES, TOPICS

_NEGATIVE_NUMBER = re.compile(r"-([0-9.]|inf$)")


def parse(argv: Sequence[str] | None) -> Namespace:
    """The options, with the `ARG` words of a call as `words`. Exits with 2 on wrong usage."""
    parser = _parser()
    # argparse would take `-1e5` for an option, so the words are whatever it leaves over.
    options, left_over = parser.parse_known_args(argv)
    options.words = [word for word in left_over if word != "--"]
    for word in options.words:
        if word.startswith("-") and not _NEGATIVE_NUMBER.match(word):
            parser.error(f"`{options.command}` has no option {word}")
        if "file" not in options:
            parser.error(f"`{options.command}` takes only options, and not `{word}`")
        if "entry" not in options:
            parser.error(f"`{options.command}` takes one file, and `{word}` is a second")
    return options


def completion_script(shell: str) -> str:
    import shtab

    parser, paths = _parser(), dict.fromkeys(("FILE", "OUT", "ARG"), shtab.FILE)
    paths["FOLDER"] = shtab.DIRECTORY
    (commands,) = (action.choices for action in parser._actions if action.dest == "command")
    assert isinstance(commands, dict)
    for command in commands.values():
        if command.get_default("entry"):  # `parse` takes these words without declaring them
            command.add_argument("words", nargs="*", metavar="ARG", help="a literal or a file")
        for action in command._actions:
            if action.metavar in paths:
                action.complete = paths[action.metavar]
    return str(shtab.complete(parser, shell))


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib import metadata

        try:
            print(f"mapalc {metadata.version('mapalc')}")
        except metadata.PackageNotFoundError:
            print("mapalc (not installed)")
        parser.exit()


def _matching(pattern: str, expected: str) -> Callable[[str], str]:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ArgumentTypeError(f"expected {expected}, found `{text}`")
        return text

    return checked


def _number(pattern: str, expected: str) -> Callable[[str], int]:
    return lambda text: int(_matching(pattern, expected)(text))


_POSITIVE = _number(r"[1-9][0-9]{0,6}", "a number from 1 to 9999999")


class _Parser(ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        if message:
            report(message.rstrip("\n"))
        sys.exit(status)


def _parser() -> ArgumentParser:
    parser = _Parser(
        prog="mapalc",
        description=OVERVIEW.description,
        epilog=f"{OVERVIEW.epilog}\n\n{STATUSES}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=SUPPRESS, help="show the version and exit"
    )
    commands = parser.add_subparsers(
        title="commands", dest="command", required=True, metavar="COMMAND"
    )

    def command(name: str) -> ArgumentParser:
        topic = TOPICS[name]
        return commands.add_parser(
            name,
            help=topic.summary,
            description=topic.description,
            epilog=topic.epilog,
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    _source_options(command("check"), rewrites=False)
    _compile_options(command("compile"))
    _run_options(command("run"))
    _explain_options(command("explain"))
    _bench_options(command("bench"))
    _ir_options(command("ir"))
    _verify_options(command("verify"))
    _fuzz_options(command("fuzz"))
    _json_option(command("doctor"))
    command("completion").add_argument(
        "shell", choices=("bash", "zsh", "fish"), metavar="SHELL", help="bash, zsh or fish"
    )
    return parser


def _source_options(parser: ArgumentParser, *, rewrites: bool = True) -> None:
    parser.add_argument("file", metavar="FILE", help="a .mapal source file")
    parser.add_argument(
        "-D",
        dest="defines",
        action="append",
        default=[],
        type=_matching(r"\w+=.+", "NAME=VALUE"),
        metavar="NAME=VALUE",
        help="pin a size, or override a constant; may be repeated",
    )
    if rewrites:
        parser.add_argument(
            "-O0", dest="optimised", action="store_false", help="no rewrites and no fusion"
        )


def _compile_options(parser: ArgumentParser) -> None:
    _source_options(parser)
    parser.add_argument(
        "-o",
        dest="output",
        metavar="OUT",
        help="where to write; `-` is standard output (default: named after FILE)",
    )
    parser.add_argument(
        "--emit",
        choices=("cu", "header", "ptx", "cubin", "fatbin", "exe", "lib"),
        default="cu",
        help="what to write (default: cu); `lib` is shared, or static if OUT ends in .a",
    )
    parser.add_argument(
        "--arch",
        type=_matching(r"(sm|compute)_[0-9]+[a-z]?|native|all|all-major", "a name such as sm_90"),
        help="the oldest GPU to build for, such as sm_90 (default: the one present, or else "
        "the oldest that nvcc knows)",
    )
    parser.add_argument(
        "--no-main", dest="main", action="store_false", help="a .cu file to link into a program"
    )
    parser.add_argument(
        "--module",
        type=_matching(r"[A-Za-z](_?[A-Za-z0-9])*", "letters and digits, joined by single `_`"),
        metavar="NAME",
        help="the prefix of exported symbols (default: from the name of FILE)",
    )
    parser.add_argument("--perf", action="store_true", help="print the time of each launch")
    parser.add_argument(
        "--debug",
        action="store_true",
        help="keep every bounds check, wait for each launch, and map kernels to source lines",
    )


def _json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for programs to read")


def _explain_options(parser: ArgumentParser) -> None:
    _source_options(parser)
    _json_option(parser)


def _bench_options(parser: ArgumentParser) -> None:
    _call_options(parser)
    parser.add_argument(
        "--repeat",
        type=_POSITIVE,
        default=20,
        metavar="N",
        help="time N calls, or as many as take 2 seconds (default: 20)",
    )
    parser.add_argument(
        "--nvtx", action="store_true", help="put each launch in an NVTX range named after its line"
    )
    _json_option(parser)


def _ir_options(parser: ArgumentParser) -> None:
    _source_options(parser)
    parser.add_argument(
        "--format",
        choices=("text", "mermaid", "dot"),
        default="text",
        help="a listing (the default), or a graph for Mermaid or Graphviz",
    )


def _call_options(parser: ArgumentParser, *, rewrites: bool = True) -> None:
    parser.usage = "%(prog)s FILE [--entry NAME ARG...] [options]"
    _source_options(parser, rewrites=rewrites)
    parser.add_argument(
        "--entry", default="main", metavar="NAME", help="the `pub fn` to call with the ARGs"
    )
    _backend_option(parser)


class _BackendNames(tuple[str, ...]):
    """Those built in. Other packages' backends are slow to find, so they come last."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in import_module("mapal.backends").names()


def _backend_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--backend",
        choices=_BackendNames(("auto", "cuda", "emu", "oracle")),
        default="auto",
        help="`auto`, the default, takes the first of the others that can run",
    )


def _sanitize_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sanitize",
        action="store_true",
        help="run under compute-sanitizer on `cuda`, or under ASan and UBSan on `emu`",
    )


def _verify_options(parser: ArgumentParser) -> None:
    _call_options(parser, rewrites=False)
    _sanitize_option(parser)
    parser.add_argument(
        "--large", action="store_true", help="on `emu`, choose kernels as a large GPU would"
    )


def _fuzz_options(parser: ArgumentParser) -> None:
    natural = _number(r"[0-9]{1,9}", "a whole number")
    parser.add_argument(
        "--count", type=_POSITIVE, default=200, metavar="N", help="programs (default: 200)"
    )
    parser.add_argument(
        "--seed", type=natural, metavar="S", help="picks the programs (default: at random)"
    )
    parser.add_argument(
        "--large", action="store_true", help="use sizes that fill a GPU, for each schedule in turn"
    )
    _backend_option(parser)
    _sanitize_option(parser)
    parser.add_argument(
        "--jobs", type=_POSITIVE, metavar="N", help="processes (default: one for each core)"
    )
    parser.add_argument("--keep-going", action="store_true", help="do not stop at a failure")
    parser.add_argument(
        "--shrink",
        type=natural,
        default=120,
        metavar="SECONDS",
        help="how long to spend on making each failure smaller (default: 120)",
    )
    parser.add_argument(
        "-o", dest="output", default=".", metavar="FOLDER", help="where to write failures"
    )


def _run_options(parser: ArgumentParser) -> None:
    _call_options(parser)
    parser.add_argument(
        "-o", dest="output", metavar="OUT", help="save the result as .npy, or several as .npz"
    )
    parser.add_argument(
        "--fuel",
        type=_number(r"[0-9]{1,18}", "a number of passes"),
        metavar="N",
        help="stop after N passes of loops in all; needs `--backend oracle`",
    )
