"""A folder of lib/ includes only the folders that its library links."""

import re

from support import ROOT


def test_includes_follow_the_links():
    listing = (ROOT / "lib/CMakeLists.txt").read_text()
    visible = {}
    for folder, rest in re.findall(r"kopt_add_library\((\w+)(.*)\)", listing):
        links = rest.partition("LINKS")[2].partition("HEADER")[0].split()
        visible[folder] = {folder}.union(*(visible[link] for link in links))
    assert set(visible) == {path.name for path in (ROOT / "lib").iterdir() if path.is_dir()}
    for folder, allowed in visible.items():
        for source in (ROOT / "lib" / folder).rglob("*.*"):
            used = set(re.findall(r'#include "([A-Z]\w+)/', source.read_text()))
            assert used <= allowed, source
