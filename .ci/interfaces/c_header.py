"""The C header: each constant, and each declaration whole, since callers allocate the structs."""

import re


def lines(header: str) -> set[str]:
    code = re.sub(r"//[^\n]*|/\*.*?\*/", "", header, flags=re.DOTALL)
    constants = {" ".join(line.split()) for line in re.findall(r"^#define \w+ .+", code, re.MULTILINE)}
    code = re.sub(r"^#ifdef __cplusplus.*?^#endif|^#[^\n]*", "", code, flags=re.MULTILINE | re.DOTALL)
    declarations = (" ".join(found.split()) for found in re.findall(r"(?:[^;{}]|\{[^}]*\})+;", code))
    # A parameter's name is no part of the interface.
    return constants | {re.sub(r"(?<=[ *])\w+(?=,|\);)", "", line).replace(" ,", ",") for line in declarations}
