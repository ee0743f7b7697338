"""The commands and their options, from `--help`."""

import re
import subprocess
from collections.abc import Iterator

OPTION = re.compile(r"^ {2,6}(?:(-\w), )?(--[\w-]+)(?: (\[?<[^>]+>\]?))?", re.MULTILINE)


def help_lines(command: str, text: str) -> Iterator[str]:
    usage = re.search(r"^Usage: \S+(.*)", text, re.MULTILINE)
    assert usage, f"`{command} --help` has no usage"
    # What is required, and how many operands there may be, but not what they are called.
    required = re.sub(r"<[^>]+>", "<>", re.sub(r" \[[^]]*\](\.\.\.)?", "", usage[1]))
    yield f"followby{required}"
    for position, _ in enumerate(re.findall(r" \[(?!OPTIONS)[^]]*\]", usage[1]), 1):
        yield f"{command}: optional operand {position}"
    for short, long, value in OPTION.findall(text):
        yield f"{command}: {long}{' <>' if value else ''}"
        if short:
            yield f"{command}: {short} is {long}"
        if "|" in value:
            yield from (f"{command}: {long} {choice}" for choice in value.strip("[<>]").split("|"))


def of_program(program: str, *words: str) -> set[str]:
    text = subprocess.check_output([program, *words, "--help"], text=True)
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    commands = [name for name in re.findall(r"^  (\S+)", listed, re.MULTILINE) if name != "help"]
    own = set(help_lines(" ".join(["followby", *words]), text))
    return own.union(*(of_program(program, *words, command) for command in commands))
