"""The IR as Mermaid and DOT."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from mapal.ir.drawing import draw_dot, draw_mermaid
from tests.harness.running import lowered, raw_ir

SOURCE = r"""
pub fn f<N>(xs: [i32; N], k: i32) -> i32 {
    "a \"b\" <c> &lt; #1; `d` \\n" -> println;
    k > 0 -> { -true-> { k -> println; } -false-> {} }
    xs -> map { x -> x - xs[k] } -> ys;
    (1, ys) -> fold { acc, y -> acc * 3 - y }
}"""


def test_values_flow_along_the_edges():
    text = draw_dot(raw_ir("pub fn f(a: i32, b: i32) -> i32 { (b - a) * 2 }"))
    labels = dict(re.findall(r'(n\d+) \[label="([^"\\]*)', text))
    assert [(labels[a], labels[b]) for a, b in re.findall(r"(n\d+) -> (n\d+)", text)] == [
        ("b: i32", "sub(b, a)"),
        ("a: i32", "sub(b, a)"),
        ("sub(b, a)", "mul(%0, 2:i32)"),
        ("mul(%0, 2:i32)", "result: i32"),
    ]


def test_both_formats_draw_one_graph(optimised):
    program = lowered(raw_ir(SOURCE), optimised)
    dot, mermaid = draw_dot(program), draw_mermaid(program)
    edges = re.findall(r"(n\d+) -> (n\d+)", dot)
    assert edges == re.findall(r"(n\d+) -\S+ (n\d+)", mermaid)
    declared = set(re.findall(r"(n\d+)\(?\[", mermaid))
    assert {end for edge in edges for end in edge} <= declared
    assert mermaid.count("subgraph") == mermaid.count(" end\n") == dot.count("subgraph") > 2
    assert mermaid.count("-.->") == dot.count("dashed") == 1
    assert ("map, line 5" in dot) != optimised


def test_a_programs_text_is_only_text_to_mermaid():
    (line,) = (line for line in draw_mermaid(raw_ir(SOURCE)).splitlines() if "lt;" in line)
    label = line[line.index('["') + 2 : line.rindex('"]')]
    assert not set('"<>&`\\#') & set(re.sub(r"#\d+;", "", label))


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_renders_it(optimised):
    text = draw_dot(lowered(raw_ir(SOURCE), optimised))
    done = subprocess.run(["dot", "-Tsvg"], input=text, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    shown = "".join(ElementTree.fromstring(done.stdout).itertext())
    assert r"a \"b\" <c> &lt; #1; `d` \\n" in shown
