"""Shows, on small interfaces, that each kind of break takes a line away, and that no addition does."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import c_header, command, python_api, rust_api

Edit = tuple[str, str]

RUST = """
pub struct Engine { state: u8 }
impl Engine { pub fn push(&mut self, record: &[u8]) -> bool { true } }
#[derive(Clone)] pub enum Order { Big, Little }
#[non_exhaustive] pub enum Fault { Full, #[non_exhaustive] Bad { at: usize } }
pub struct Span { pub len: usize }
#[non_exhaustive] pub struct Counters { pub rows: u64 }
pub trait Sink { fn row(&mut self); }
pub mod limits { pub const MAX: usize = 1; }
"""
RUST_BREAKS = [
    ("pub fn push", "fn push"),
    ("pub fn push", "#[doc(hidden)] pub fn push"),
    ("&[u8]", "Vec<u8>"),
    ("state: u8", "state: *const u8"),
    ("#[derive(Clone)]", ""),
    ("Little", "Little, Middle"),
    ("Full, ", ""),
    ("at: usize", "at: u32"),
    ("pub len: usize", "pub len: usize, pub start: usize"),
    ("pub rows: u64", "pub rows: u32"),
    ("fn row(&mut self);", "fn row(&mut self); fn end(&mut self);"),
    ("MAX: usize", "MAX: u32"),
]
RUST_ADDITIONS = [
    ("impl Engine {", "impl Engine { pub fn new() {}"),
    ("pub fn push", "pub const fn push"),
    ("record:", "bytes:"),
    ("state: u8", "state: u8, more: u8"),
    ("derive(Clone)", "derive(Clone, Debug)"),
    ("Full,", "Full, Empty,"),
    ("at: usize", "at: usize, cause: u8"),
    ("pub rows: u64", "pub rows: u64, pub lost: u64"),
    ("fn row(&mut self);", "fn row(&mut self); fn end(&mut self) {}"),
    ("= 1;", "= 2;"),
]

C = """#define FB_OK 0
typedef struct fb_span { const char *data; size_t len; } fb_span;
// Frees it.
int fb_free(struct fb_span *span, size_t count);
"""
C_BREAKS = [("OK 0", "OK 1"), ("len;", "len; int more;"), ("size_t count", "int count"), ("fb_free", "fb_drop")]
C_ADDITIONS = [("#define", "#define FB_NEW 2\n#define"), ("// Frees it.", "int fb_new(void);"), ("count", "n")]

HELP = """Usage: followby run [OPTIONS] <RULES> <INPUT>...

Options:
  -o, --output <FILE>     Write there
      --late <keep|drop>  What to do
      --sort              Sort first
"""
HELP_BREAKS = [
    ("-o, ", "    "),
    ("--sort", "--order"),
    ("--sort", "--sort <BY>"),
    ("keep|drop", "keep|fail"),
    ("<INPUT>...", "<INPUT>"),
    ("[OPTIONS]", "[OPTIONS] --output <FILE>"),
]
HELP_ADDITIONS = [("Options:", "Options:\n      --new"), ("keep|drop", "keep|drop|fail"), ("<FILE>", "<PATH>")]

PYTHON = """
class Engine(Base):
    rows: int
    def push(self, event: Event, at: int = 0, *, check: bool = True) -> bool: ...
    @property
    def clock(self) -> int: ...
"""
PYTHON_BREAKS = [
    ("(Base)", ""),
    ("rows: int", "rows: str"),
    ("at: int = 0", "at: int"),
    ("at: int = 0", "time: int = 0"),
    ("at: int = 0", "new: int = 0, at: int = 0"),
    ("= True", "= False"),
    ("= True", "= True, more: int"),
    ("-> bool", "-> None"),
    ("    @property\n", ""),
]
PYTHON_ADDITIONS = [("rows: int", "rows: int\n    lost: int"), ("*, ", "new: int = 0, *, more: int = 0, ")]


def edited(source: str, edits: list[Edit]) -> str:
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new)
    return source


def rust_lines(sources: list[str]) -> list[set[str]]:
    """Each is a module of one crate, so that rustdoc runs once."""
    crate = "".join(f"pub mod m{number} {{ {source} }}" for number, source in enumerate(sources))
    with tempfile.TemporaryDirectory() as folder:
        rustdoc = ["rustdoc", "-", "--edition=2024", "--crate-name=sample", "--out-dir", folder]
        subprocess.run(rustdoc, input=crate, text=True, check=True)
        lines = rust_api.of_pages(Path(folder, "sample"))
    prefixes = (f"sample::m{number}::" for number in range(len(sources)))
    return [{line.removeprefix(prefix) for line in lines if line.startswith(prefix)} for prefix in prefixes]


def check(
    list_all: Callable[[list[str]], list[set[str]]], source: str, breaks: list[Edit], additions: list[Edit]
) -> None:
    recorded, grown, *broken = list_all([source, edited(source, additions), *(edited(source, [it]) for it in breaks)])
    assert recorded < grown, f"an addition would fail the check: {recorded - grown}"
    for edit, found in zip(breaks, broken, strict=True):
        assert recorded - found, f"this break would pass the check: {edit}"


def must_all_be_seen() -> None:
    check(rust_lines, RUST, RUST_BREAKS, RUST_ADDITIONS)
    check(lambda texts: [c_header.lines(text) for text in texts], C, C_BREAKS, C_ADDITIONS)
    check(lambda texts: [set(command.help_lines("run", text)) for text in texts], HELP, HELP_BREAKS, HELP_ADDITIONS)
    check(lambda texts: [python_api.of_source(text) for text in texts], PYTHON, PYTHON_BREAKS, PYTHON_ADDITIONS)
