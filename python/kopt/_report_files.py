"""The options `html` and `sarif`, which name files to write the report to."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kopt._report import Report


class ReportFiles:
    """Removes `html` and `sarif` from the options. `self.options` has all the others."""

    def __init__(self, options: Mapping[str, Any], inputs: Sequence[Any] = ()) -> None:
        self.options = dict(options)
        given = {form: self.options.pop(form, None) for form in ("html", "sarif")}
        self._paths = {form: Path(path) for form, path in given.items() if path is not None}
        if "html" in self._paths:
            self.options["timeline"] = True
        linked = options.get("link") or ()
        sources = [*inputs, *([linked] if isinstance(linked, str | os.PathLike) else linked)]
        for path in filter(Path.is_file, self._paths.values()):
            if any(os.path.exists(source) and path.samefile(source) for source in sources):
                raise ValueError(f"'{path}' is an input, and would be overwritten")

    def write(self, *reports: Report) -> None:
        """Merges the reports into one, and writes it to each file."""
        if not self._paths or not reports:
            return
        fields = json.loads(reports[0].json)
        fields["kernels"] = [kernel for report in reports for kernel in report.kernels]
        fields["diagnostics"] = [finding for report in reports for finding in report.diagnostics]
        merged = Report(json.dumps(fields))
        for form, path in self._paths.items():
            path.write_text(merged.html() if form == "html" else merged.sarif(), encoding="utf-8")
