"""C++ identifiers that stay as close to the source's names as C++ and its headers allow."""

from __future__ import annotations

import re
from functools import cache
from importlib import resources

from mapal.emit.runtime import runtime_names

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if import inline int long module mutable namespace new
    noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast
    struct switch template this thread_local throw true try typedef typeid typename typeof union
    unsigned using virtual void volatile wchar_t while xor xor_eq
"""
# Lower-case macros of the C library and the compilers, and what emitted code itself relies on.
_TAKEN = """
    errno stdin stdout stderr linux unix i386 sun math_errhandling sched_priority d_fileno
    std main ctx arena traps source_path dim3 threadIdx blockIdx blockDim gridDim
    warpSize maybe_unused
"""
_RESERVED = frozenset((_KEYWORDS + _TAKEN).split())
# Where headers keep their macros and types: `EOF`, `L_tmpnam`, `cudaSuccess`, `si_pid`, `size_t`.
_HEADER_LIKE = re.compile(r"[A-Z][A-Z0-9_].|[A-Z]\w*_|cuda|nvtx|(s[aiwt]|sigev)_|\w*_t$")


@cache
def _header_symbols() -> frozenset[str]:
    text = (resources.files("mapal.emit") / "header_symbols.txt").read_text(encoding="utf-8")
    return frozenset(re.sub("#.*", "", text).split())


def _tidy(text: str) -> str:
    """Letters, digits and single underscores between them."""
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")


def module_name(stem: str) -> str:
    """The prefix of a unit's symbols, from the stem of its file."""
    name = _tidy(stem)
    return name if name[:1].isalpha() else f"m_{name}".rstrip("_")


def exported_name(module: str, entry: str) -> str:
    """`module_entry`, with one more underscore if something else has or may have that name.

    Underscores at the end do not count, so that two entry points never get the same symbol.
    """
    symbol = f"{module}_{entry}"
    stem = symbol.rstrip("_")
    is_ours = f"{entry}_".startswith("context_") or stem == f"mapal_{module}"
    return f"{symbol}_" if is_ours or stem.isupper() or stem in _header_symbols() else symbol


class Names:
    """Hands out each identifier once. A nested `Names` also avoids those of `outer`."""

    def __init__(self, outer: Names | None = None) -> None:
        self._outer = outer
        self._next_suffix: dict[str, int] = {}
        self.given: set[str] = set()

    def fresh(self, wish: str, otherwise: str = "t") -> str:
        base = _tidy(wish) or otherwise
        base = base if base[0].isalpha() else f"{otherwise}{base}"
        name, suffix = _safe(base), self._next_suffix.get(base, 2)
        while self._is_taken(name):
            name = _safe(f"{base}{'_' * base[-1].isdigit()}{suffix}")
            suffix += 1
        self._next_suffix[base] = suffix
        self.given.add(name)
        return name

    def _is_taken(self, name: str) -> bool:
        return name in self.given or (self._outer is not None and self._outer._is_taken(name))


def _safe(name: str) -> str:
    is_listed = name in _RESERVED or name in runtime_names() or name in _header_symbols()
    return f"{name}_" if is_listed or _HEADER_LIKE.match(name) else name
