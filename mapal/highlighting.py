"""The Pygments lexer. It imports nothing of the compiler, as Pygments loads it for any file."""

from pygments.lexer import RegexLexer, bygroups
from pygments.token import (
    Comment,
    Keyword,
    Name,
    Number,
    Operator,
    Punctuation,
    String,
    Whitespace,
)

_NAME = r"[A-Za-z_]\w*"


class MapalLexer(RegexLexer):
    name = "Mapal"
    aliases = ("mapal",)
    filenames = ("*.mapal",)
    mimetypes = ("text/x-mapal",)

    tokens = {  # noqa: RUF012
        "root": [
            (
                r"(?:^|(?<=[{;}]))([ \t]*)(-(?:true|false|_|\d+)->)",
                bygroups(Whitespace, Name.Label),
            ),
            (r"[^\S\n]+|\n", Whitespace),
            (r"//.*", Comment.Single),
            (r"/\*(?s:.*?)(?:\*/|\Z)", Comment.Multiline),
            (r'"', String, "string"),
            (rf"@{_NAME}", Name.Decorator),
            (rf"(fn)(\s+)({_NAME})", bygroups(Keyword, Whitespace, Name.Function)),
            (r"(?:fn|type|mut|pub|loop|ret|seq|map|fold)\b", Keyword),
            (r"(?:use|void|executor|category)\b", Keyword.Reserved),
            (r"(?:true|false)\b", Keyword.Constant),
            (r"(?:[iu](?:8|16|32|64)|f(?:16|32|64)|bf16|bool)\b", Keyword.Type),
            # These words are names wherever a name fits.
            (r"(?:reduce|scan|filter|scatter)(?=\s*\{)", Keyword),
            (r"(?:const|as)(?=\s+(?!as\b)[A-Za-z_])", Keyword),
            (r"(:)(\s*)(size)(?=\s*[,)])", bygroups(Punctuation, Whitespace, Keyword.Type)),
            (rf"{_NAME}(?=\()", Name.Function),
            (_NAME, Name),
            (r"(?<=[^.]\.)\d+", Number.Integer),  # a slot, as in `t.0.1`
            (r"\d[\d_]*(?:(?:\.\d[\d_]*)?[eE][+-]?\d|\.\d)\w*", Number.Float),
            (r"\d\w*", Number.Integer),
            (r"->|<-|\.\.|[-+*/%<>=!&|^]", Operator),
            (r"[()\[\]{},:;.]", Punctuation),
        ],
        "string": [
            (r"\\.", String.Escape),
            (r'[^"\\\n]+', String),
            (r'"|\n', String, "#pop"),
        ],
    }
