"""The Python API, from its annotated source and stubs: each `__all__`, and the package's types that those mention."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path


def choices(annotation: ast.expr | None) -> list[str]:
    """What is taken may be widened, so each part of a union is a line."""
    match annotation:
        case None:
            return ["anything"]
        case ast.BinOp(left, ast.BitOr(), right):
            return choices(left) + choices(right)
        case ast.Subscript(ast.Name("Literal"), ast.Tuple(values)):
            return [ast.unparse(value) for value in values]
    return [ast.unparse(annotation)]


def function_lines(name: str, function: ast.FunctionDef) -> Iterator[str]:
    marks = "".join(f"@{ast.unparse(decorator)} " for decorator in function.decorator_list)
    yield f"{name}: {marks}gives {ast.unparse(function.returns) if function.returns else 'anything'}"
    given = function.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults + given.kw_defaults
    named = list(zip(positional + given.kwonlyargs, defaults, strict=True))
    yield f"{name}: requires just [{', '.join(one.arg for one, default in named if default is None)}]"
    yield from (f"{name}: argument {position} is {one.arg}" for position, one in enumerate(positional))
    yield from (f"{name}: {one.arg} may be named" for one in given.args + given.kwonlyargs)
    yield from (f"{name}: {one.arg} is by default {ast.unparse(default)}" for one, default in named if default)
    rest = [(stars, one) for stars, one in [("*", given.vararg), ("**", given.kwarg)] if one]
    for label, one in [(one.arg, one) for one, _ in named if one.arg != "self"] + rest:
        yield from (f"{name}: {label} takes {choice}" for choice in choices(one.annotation))


def name_of(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
            return name if not name.startswith("_") or name.endswith("__") else None
    return None


def definition_lines(name: str, node: ast.stmt) -> Iterator[str]:
    match node:
        case ast.FunctionDef():
            yield from function_lines(name, node)
        case ast.ClassDef():
            yield f"{name}: is a class"
            yield from (f"{name}: is a {ast.unparse(base)}" for base in node.bases)
            for member in node.body:
                if (own := name_of(member)) and not isinstance(member, ast.Assign):
                    yield from definition_lines(f"{name}.{own}", member)
        case ast.AnnAssign(_, held) | ast.Assign(_, held):
            yield from (f"{name}: may be {choice}" for choice in choices(held))


def of_source(source: str) -> set[str]:
    return {line for node in ast.parse(source).body if (name := name_of(node)) for line in definition_lines(name, node)}


def find(module: Path, name: str) -> Iterator[tuple[Path, ast.stmt]]:
    """The definitions of a name, through the package's own imports."""
    for node in ast.parse(module.read_text()).body:
        if name_of(node) == name:
            yield module, node
        elif isinstance(node, ast.ImportFrom) and node.level and node.module:
            stem = module.parents[node.level - 1].joinpath(*node.module.split("."))
            source = next(
                filter(Path.exists, [stem.with_suffix(".pyi"), stem.with_suffix(".py"), stem / "__init__.py"])
            )
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    yield from find(source, alias.name)


def of_package(package: Path) -> set[str]:
    lines = set()
    for start in package.rglob("__init__.py"):
        prefix = ".".join(start.parent.relative_to(package.parent).parts)
        listed = [node.value for _, node in find(start, "__all__") if isinstance(node, ast.Assign)]
        exported = [name for names in listed for name in ast.literal_eval(names)]
        waiting, seen = [(start, name, f"{prefix}.{name}") for name in exported], set(exported)
        while waiting:
            module, name, label = waiting.pop()
            for home, node in find(module, name):
                own = set(definition_lines(label, node))
                lines |= own
                mentioned = set(re.findall(r"\b[A-Z]\w*", " ".join(own))) - seen
                waiting += [(home, other, other) for other in mentioned]
                seen |= mentioned
    return lines
