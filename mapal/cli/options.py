"""The syntax of the command line."""

from __future__ import annotations

import re
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from typing import NoReturn

_NEGATIVE_NUMBER = re.compile(r"-([0-9.]|inf$)")


def parse(argv: Sequence[str] | None) -> Namespace:
    """The options, with the `ARG` words of `run` as `words`. Exits with 2 on wrong usage."""
    parser = _parser()
    # argparse would take `-1e5` for an option, so the words are whatever it leaves over.
    options, left_over = parser.parse_known_args(argv)
    options.words = [word for word in left_over if word != "--"]
    for word in options.words:
        if word.startswith("-") and not _NEGATIVE_NUMBER.match(word):
            parser.error(f"`{options.command}` has no option {word}")
        if options.command != "run":
            parser.error(f"`{options.command}` takes one file, and `{word}` is a second")
    return options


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


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="mapalc",
        description="Compiles Mapal to one fast, bit-exact CUDA file.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=SUPPRESS, help="show the version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, rewrites: bool = True) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.add_argument("file", metavar="FILE", help="a .mapal source file")
        added.add_argument(
            "-D",
            dest="defines",
            action="append",
            default=[],
            type=_matching(r"\w+=.+", "NAME=VALUE"),
            metavar="NAME=VALUE",
            help="pin a size, or override a constant",
        )
        if rewrites:
            added.add_argument(
                "-O0", dest="optimised", action="store_false", help="no rewrites and no fusion"
            )
        return added

    command("check", "report errors and warnings", rewrites=False)
    _compile_options(command("compile", "write a .cu file, or build an executable"))
    _run_options(command("run", "run `main` or a `pub fn`"))
    command("ir", "print the intermediate representation")
    return parser


def _compile_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="output", metavar="OUT", help="where to write; `-` is standard output"
    )
    parser.add_argument(
        "--emit", choices=("cu", "exe"), default="cu", help="`exe` needs nvcc (default: cu)"
    )
    parser.add_argument(
        "--arch",
        type=_matching(r"(sm|compute)_[0-9]+[a-z]?|native|all|all-major", "a name such as sm_90"),
        help="the GPU architecture of an executable, such as sm_90",
    )
    parser.add_argument(
        "--no-main", dest="main", action="store_false", help="a library, to link into a program"
    )
    parser.add_argument(
        "--module",
        type=_matching(r"[A-Za-z](_?[A-Za-z0-9])*", "letters and digits, joined by single `_`"),
        metavar="NAME",
        help="the prefix of exported symbols (default: from the name of FILE)",
    )
    parser.add_argument("--perf", action="store_true", help="print the time of each launch")


def _run_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [--entry NAME ARG...] [-o OUT] [options]"
    parser.epilog = (
        "An ARG is a literal, such as -2.5 or '[1, 2]', or a .npy file. "
        "Give it by position or as name=ARG."
    )
    parser.add_argument(
        "--entry", default="main", metavar="NAME", help="the `pub fn` to call with the ARGs"
    )
    parser.add_argument(
        "-o", dest="output", metavar="OUT", help="save the result as .npy, or several as .npz"
    )
    parser.add_argument(
        "--backend",
        choices=("auto", "cuda", "emu", "oracle"),
        default="auto",
        help="`auto`, the default, takes the first of the others that can run",
    )
    parser.add_argument(
        "--fuel",
        type=_matching(r"[0-9]{1,18}", "a number of passes"),
        metavar="N",
        help="stop after N passes of loops in all; needs `--backend oracle`",
    )
