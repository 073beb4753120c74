"""The references on the language, the library and exactness say what the compiler does."""

import re
from pathlib import Path

import pytest

from mapal.check import builtins
from mapal.library import EXPORTS
from tests.frontend.programs import output

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {n: (DOCS / f"{n}.md").read_text("utf-8") for n in ("language", "library", "exactness")}
EXAMPLES = re.findall(r"```mapal\n(.*?)```", "".join(PAGES.values()), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_prints_what_its_comment_says(example):
    assert output(example) == re.findall(r"// prints (.*)", example)


def test_every_function_is_listed():
    public = (name for name in EXPORTS if not name.startswith("_"))
    assert {*builtins.CORE, *builtins.LIBRARY, *public} <= set(re.findall(r"\w+", PAGES["library"]))
