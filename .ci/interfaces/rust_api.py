"""The Rust API, from rustdoc's pages. They follow re-exports, leave out what is hidden, and know `Send` and `Sync`."""

import html
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

CRATES = ["followby-kernel", "followby-compiler", "followby-shards"]
# rkyv's, which serve the image, and those that the compiler adds as it likes.
UNPROMISED_TRAITS = re.compile(
    r"\b(Archive|Serialize|Deserialize|StructuralPartialEq|Freeze|\w*Unpin|\w*UnwindSafe)\b|!"
)
OPEN = "#[non_exhaustive]"


def text_of(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>|<a [^>]*tooltip.*?</a>", "", markup, flags=re.DOTALL)
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</?div[^>]*>", " ", markup))).split())
    return re.sub(r",(?= \})|,? (?=\))|(?<=\() |,$", "", text)


def without_parameter_names(signature: str) -> str:
    return re.sub(r"(\(|, )[a-z_][a-z0-9_]*: ", r"\1", signature)


def members(body: str) -> Iterator[str]:
    """Cuts at the commas that no bracket holds."""
    depth = start = 0
    for at, letter in enumerate(body.replace("->", "  ") + ","):
        depth += (letter in "([{<") - (letter in ")]}>")
        if letter == "," and depth == 0:
            yield body[start:at].strip()
            start = at + 1


def data_lines(declaration: str) -> Iterator[str]:
    """A struct, an enum or a variant. Only one that users can't match whole may grow."""
    head, brace, body = declaration.partition(" {")
    parts = list(members(body.removesuffix("}"))) if brace else []
    is_open = head.startswith(OPEN) or any(part.startswith("/*") for part in parts)
    head = head.removeprefix(OPEN).strip()
    if is_open:
        yield head
        yield from (f"{head} has {line}" for part in parts if not part.startswith("/*") for line in data_lines(part))
    else:
        yield declaration.replace("(/* private fields */);", "")


def function_lines(signature: str) -> Iterator[str]:
    signature = without_parameter_names(signature)
    yield from {signature, signature.replace("const fn ", "fn ")}


def item_lines(kind: str, page: str) -> Iterator[str]:
    found = re.search(r'<pre class="rust item-decl">(.*?)</pre>', page, re.DOTALL)
    assert found, "rustdoc's pages have changed their form"
    declaration = text_of(found[1])
    if kind in ("struct", "enum"):
        yield from data_lines(declaration)
    elif kind == "fn":
        yield from function_lines(declaration)
    elif kind == "macro":
        yield from (arm.strip() for arm in declaration.partition("{")[2].split("=> { ... };")[:-1])
    elif kind == "trait":
        yield declaration.partition(" {")[0]
    else:
        # A limit may be raised.
        yield declaration.partition(" = ")[0] if kind == "constant" else declaration
    required = []
    for part in page.split('<h2 id="')[1:]:
        section = part.partition('"')[0]
        if section.startswith(("blanket-", "deref-", "variants", "fields")):
            continue
        holder = ""
        for level, markup in re.findall(r'<h([34]) class="code-header">(.*?)</h\1>', part, re.DOTALL):
            header = text_of(markup)
            if level == "3":
                holder = header if " for " in header else ""
                if holder and not UNPROMISED_TRAITS.search(holder):
                    yield holder
            elif section.startswith("required-"):
                required.append(without_parameter_names(header))
            elif not holder:
                yield from function_lines(header) if " fn " in f" {header}" else [header.partition(" = ")[0]]
            elif header.startswith("type ") and not UNPROMISED_TRAITS.search(holder):
                yield f"{holder} has {header}"
    if kind == "trait":
        yield f"requires just [{'; '.join(sorted(required))}]"


def of_pages(folder: Path) -> set[str]:
    """`folder` has one crate's pages."""
    lines = set()
    for modules, kind, name in re.findall(
        r'<li><a href="((?:\w+/)*)(\w+)\.(\w+)\.html">', (folder / "all.html").read_text()
    ):
        path = f"{folder.name}/{modules}{name}".replace("/", "::")
        lines |= {f"{path}: {line}" for line in item_lines(kind, (folder / f"{modules}{kind}.{name}.html").read_text())}
    return lines


def of_workspace(root: Path) -> set[str]:
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=root)
    folders = [Path(json.loads(metadata)["target_directory"], "doc", crate.replace("-", "_")) for crate in CRATES]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    packages = [f"--package={crate}" for crate in CRATES]
    subprocess.run(["cargo", "doc", "--quiet", "--locked", "--no-deps", "--lib", *packages], cwd=root, check=True)
    return {line for folder in folders for line in of_pages(folder)}
