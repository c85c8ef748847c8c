"""What is public is released for good, so it changes only on purpose.

After adding to it, run `python tests/project/test_public_api.py`. Check in the diff that nothing
was lost: a line may gain optional arguments, and no more.
"""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import neuralbandit as nb
from neuralbandit._cli import build_parser

LISTED = Path(__file__).with_name("public_api.txt")


def signature(function):
    """Without annotations and default values, which may change."""
    parameters = [
        parameter.replace(
            annotation=parameter.empty,
            default=parameter.empty if parameter.default is parameter.empty else ...,
        )
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def members(cls):
    """Those that it does not inherit from another public class, or from another library's."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("neuralbandit")]
    own = [base for base in ours if base is cls or base is not nb.Policy]
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    names = {*(name for base in own for name in vars(base)), *(field.name for field in fields)}
    return sorted(name for name in names if not name.startswith("_"))


def describe(path, value):
    if inspect.ismodule(value):
        for name in value.__all__:
            yield from describe(f"{path}.{name}", getattr(value, name))
    elif inspect.isclass(value):
        yield path + (signature(value.__init__) if inspect.isfunction(value.__init__) else "")
        for name in members(value):
            yield from describe(f"{path}.{name}", getattr(value, name, None))
    else:
        yield path + (signature(value) if callable(value) else "")


def commands():
    for name, parser in build_parser()._subparsers._group_actions[0].choices.items():
        for action in parser._actions[1:]:
            yield from (f"neuralbandit {name} {flag}" for flag in action.option_strings)


def public_api():
    return [*describe("nb", nb), *commands()]


def test_the_public_api_is_the_listed_one():
    assert public_api() == LISTED.read_text().splitlines()


def code_by_section(page):
    """Only what is set as code counts, and not the examples, which explain nothing."""
    page = re.sub(r"^```python\n.*?^```$", "", page, flags=re.MULTILINE | re.DOTALL)
    sections = re.split(r"^#+ ", page, flags=re.MULTILINE)
    return [" ".join(re.findall(r"```.*?```|`.*?`", each, re.DOTALL)) for each in sections]


def undocumented(lines, page):
    """A name must stand with all its arguments, in a section that gives its owner's full name."""
    paths = [line.partition("(")[0] for line in lines]
    sections = code_by_section(page)

    def has(code, name):
        return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code)

    for line, path in zip(lines, paths, strict=True):
        owner, name = re.fullmatch(r"(.*)[. ](.*)", path).groups()
        if owner.startswith("nb.reference.") and hasattr(nb.Policy, name):
            continue  # a hook, filled in
        is_member = owner in paths or name.startswith("-")
        wanted = [owner if is_member else path, name, *re.findall(r"\w+", line[len(path) :])]
        if not any(all(has(code, each) for each in wanted) for code in sections):
            yield line


def test_the_reference_documents_all_that_is_public():
    folder = LISTED.parents[2] / "docs" / "reference"
    pages = "".join((folder / name).read_text("utf-8") for name in ("api.md", "command-line.md"))
    assert list(undocumented(public_api(), pages)) == []


@pytest.mark.parametrize(
    ("page", "missing"),
    [
        ("# A\n`nb.Model`: `resize(to)`", []),
        ("# A\n`nb.Model` can resize `to`", ["nb.Model.resize(to)"]),
        ("# A\n`nb.Model`: `resize()`", ["nb.Model.resize(to)"]),
        ("# A\n`nb.Model`\n# B\n`nb.Log`: `resize(to)`", ["nb.Model.resize(to)"]),
        ("# A\n`nb.Models`: `resize(to)`", ["nb.Model", "nb.Model.resize(to)"]),
    ],
)
def test_a_word_elsewhere_does_not_document_a_name(page, missing):
    assert list(undocumented(["nb.Model", "nb.Model.resize(to)"], page)) == missing


if __name__ == "__main__":
    LISTED.write_text("\n".join(public_api()) + "\n")
