"""The language reference says what the compiler does."""

import re
from pathlib import Path

import pytest

from mapal.check import builtins
from tests.frontend.programs import output

REFERENCE = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("example", re.findall(r"```mapal\n(.*?)```", REFERENCE, re.DOTALL))
def test_an_example_prints_what_its_comment_says(example):
    assert output(example) == re.findall(r"// prints (.*)", example)


def test_every_function_is_listed_on_its_side_of_what_is_implemented():
    implemented, missing = (
        set(re.findall(r"\w+", t)) for t in REFERENCE.split("## Not implemented")
    )
    assert {*builtins.CORE, *builtins.LIBRARY} <= implemented
    assert missing >= builtins.UNSUPPORTED
