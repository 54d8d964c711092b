"""docs/python-api.md is current and complete."""

import inspect

import pytest

import kopt
from api_reference import PAGE, members_of, public_entries, render


@pytest.fixture(scope="module")
def entries():
    return public_entries()


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == render(), "run ./dev docs"


def test_every_public_name_has_a_docstring(entries):
    names = [name for entry in entries.values() for name in (entry, *members_of(entry))]
    assert [name.path for name in names if not name.docstring] == []


def test_the_page_has_what_the_imported_package_has(entries):
    """The page comes from reading the sources, which could miss a name."""
    assert {"kopt.lit.configure", "Record"} <= entries.keys()
    for name in kopt.__all__:
        value, entry = getattr(kopt, name), entries[f"kopt.{name}"]
        if inspect.isclass(value):
            public = {member for member in vars(value) if not member.startswith("_")}
            assert public <= {member.name for member in members_of(entry)}, name
