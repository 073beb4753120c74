"""The Pygments lexer and the TextMate grammar see each character as the compiler does."""

import json
import re
import shutil
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from mapal.ir.types import Scalar
from mapal.syntax.builder import ARRAY_OPERATORS
from mapal.syntax.lexer import KEYWORDS, tokenize

ROOT = Path(__file__).parents[1]
EXTENSION = ROOT / "editors" / "vscode"
SCALARS = [str(scalar) for scalar in Scalar]
GRAMMAR = (ROOT / "mapal" / "syntax" / "grammar.lark").read_text()

TEXTS = {path.stem: path.read_text() for path in sorted(ROOT.glob("examples/**/*.mapal"))} | {
    "every word": "; ".join(
        [
            *(f"x -> {word} {{ }}" for word in ARRAY_OPERATORS),
            *(f"{word}; {word}s; a_{word}" for word in [*sorted(KEYWORDS), *SCALARS]),
        ]
    ),
    "corners": """const N = 0xe+1_0u8; /* a // b
        */ fn f(n: size, size: i32) { t.0.1 -> const; as as f32 -> scan; [0..2]; a-3->b; a<-1e-5f32;
        x -> { -3-> "a\\"// b"; -_-> 2.5; } }""",
}


def by_compiler(text):
    """The kind of each character."""
    kinds, tokens = ["comment"] * len(text), list(tokenize(text))
    for at, token in enumerate(tokens[:-1]):
        kind = kind_of(tokens[at - 1], token, tokens[at + 1])
        kinds[token.start_pos : token.start_pos + len(token)] = [kind] * len(token)
    return kinds


def kind_of(before, token, after):
    if "@" in (before, token):
        return "attribute"
    if token in ("true", "false"):
        return "boolean"
    if token in SCALARS or (before, token) == (":", "size"):
        return "type"
    if token.type in (*KEYWORDS, "as", "const") or (token in ARRAY_OPERATORS and after == "{"):
        return "keyword"
    if token.type == "NAME":
        return "function" if before == "fn" or after == "(" else "name"
    if token.type.isupper():
        return token.type.lower()
    return "punctuation" if token in "( ) [ ] { } , : ; ." else "operator"


def first_prefix(kinds, name):
    return next(kind for prefix, kind in kinds.items() if name.startswith(prefix))


@pytest.fixture(scope="module")
def pygments():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lexer = EntryPoint("", project["entry-points"]["pygments.lexers"]["mapal"], "").load()()
    assert ("mapal" in lexer.aliases, "*.mapal" in lexer.filenames) == (True, True)
    kinds = {
        "Token.Comment": "comment",
        "Token.Keyword.Constant": "boolean",
        "Token.Keyword.Type": "type",
        "Token.Keyword": "keyword",
        "Token.Literal.Number.Float": "float",
        "Token.Literal.Number.Integer": "int",
        "Token.Literal.String": "string",
        "Token.Name.Decorator": "attribute",
        "Token.Name.Function": "function",
        "Token.Name.Label": "arm",
        "Token.Name": "name",
        "Token.Operator": "operator",
        "Token.Punctuation": "punctuation",
        "": "other",
    }
    return lambda text: [
        first_prefix(kinds, str(token))
        for _, token, word in lexer.get_tokens_unprocessed(text)
        for _ in word
    ]


@pytest.fixture(scope="module")
def textmate(tmp_path_factory):
    """The grammar that the extension names, run by the editor babi's engine, over Oniguruma."""
    engine = pytest.importorskip("babi.highlight")
    (grammar,) = json.loads((EXTENSION / "package.json").read_text())["contributes"]["grammars"]
    folder = tmp_path_factory.mktemp("grammars")
    shutil.copy(EXTENSION / grammar["path"], folder / f"{grammar['scopeName']}.json")
    compiler = engine.Grammars(str(folder)).compiler_for_scope(grammar["scopeName"])
    kinds = {
        "comment": "comment",
        "constant.character": "string",
        "constant.language": "boolean",
        "constant.numeric.float": "float",
        "constant.numeric.integer": "int",
        "entity.name.function": "function",
        "keyword.control.arm": "arm",
        "keyword.operator": "operator",
        "keyword": "keyword",
        "source": "punctuation",
        "storage.modifier": "attribute",
        "storage.type": "type",
        "string": "string",
        "variable": "name",
    }

    def highlight(text):
        state = compiler.root_state
        for number, line in enumerate(text.splitlines(keepends=True)):
            state, regions = engine.highlight_line(compiler, state, line, first_line=number == 0)
            for start, end, scopes in regions:
                yield from [first_prefix(kinds, scopes[-1])] * (end - start)

    return highlight


@pytest.mark.parametrize("highlighter", ["pygments", "textmate"])
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_each_character_has_the_compilers_kind(request, highlighter, text):
    pairs = zip(request.getfixturevalue(highlighter)(text), by_compiler(text), strict=True)
    wrong = [
        (text[at : at + 20], seen, meant)
        for at, (seen, meant) in enumerate(pairs)
        if seen != meant and not text[at].isspace()
    ]
    assert wrong == []


def test_those_texts_have_every_word_of_the_grammar():
    seen = {token.type for text in TEXTS.values() for token in tokenize(text)}
    assert set(re.findall(r'"([a-z]+)"', GRAMMAR)) <= seen
