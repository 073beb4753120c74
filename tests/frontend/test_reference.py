"""The language and library references say what the compiler does."""

import re
from pathlib import Path

import pytest

from mapal.check import builtins
from mapal.library import EXPORTS
from tests.frontend.programs import output

DOCS = Path(__file__).parents[2] / "docs"
LANGUAGE, LIBRARY = ((DOCS / f"{name}.md").read_text("utf-8") for name in ("language", "library"))
EXAMPLES = re.findall(r"```mapal\n(.*?)```", LANGUAGE + LIBRARY, re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_prints_what_its_comment_says(example):
    assert output(example) == re.findall(r"// prints (.*)", example)


def test_every_function_is_listed():
    public = (name for name in EXPORTS if not name.startswith("_"))
    assert {*builtins.CORE, *builtins.LIBRARY, *public} <= set(re.findall(r"\w+", LIBRARY))
