"""Counting the outcomes of a session's launches, for its summary."""

from collections import Counter
from typing import Any

from kopt._report import Finding

# The outcomes of a launch and the kinds of note, in the summary's own words.
CLEAN, FAULTY, ALLOWED, UNCHECKED = "no fault", "fault", "allowed", "not checked"
WARNING, ASSUMED = "warning", "assumed"
SAMPLED = "sampled"
_MAX_NOTES_PER_KIND, _LONGEST_NAME = 20, 60


def _counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"


def _shortened(kernel: str | None) -> str | None:
    """CuTe DSL puts the types of all arguments into a kernel's name."""
    return kernel[:_LONGEST_NAME] + "..." if kernel and len(kernel) > _LONGEST_NAME else kernel


class Tally:
    def __init__(self) -> None:
        self.launches: Counter[str] = Counter()
        self.kernels: set[str] = set()
        # Maps a kind, kernel, id and location to the first text and the number of launches that had
        # it.
        self._notes: dict[tuple[str, ...], tuple[str, int]] = {}

    def note(self, kind: str, finding: Finding) -> None:
        parts = finding.location, _shortened(finding.kernel), f"{finding.message} [{finding.id}]"
        key = kind, finding.kernel or "", finding.id, finding.location or finding.message
        self._add(key, ": ".join(filter(None, parts)), 1)

    def remark(self, kind: str, text: str, kernel: str | None = None) -> None:
        """Adds a note that is not a finding."""
        self._add(
            (kind, kernel or "", text), ": ".join(filter(None, [_shortened(kernel), text])), 1
        )

    def _add(self, key: tuple[str, ...], text: str, count: int) -> None:
        text, earlier = self._notes.get(key, (text, 0))
        self._notes[key] = text, earlier + count

    def export(self) -> dict[str, Any]:
        """Returns the tally in plain types, for another process to `merge`."""
        notes = [(key, *note) for key, note in self._notes.items()]
        return {"launches": dict(self.launches), "kernels": sorted(self.kernels), "notes": notes}

    def merge(self, exported: dict[str, Any]) -> None:
        self.launches.update(exported["launches"])
        self.kernels.update(exported["kernels"])
        for key, text, count in exported["notes"]:
            self._add(tuple(key), text, count)

    def summarise(self, how: str, verbose: bool) -> str:
        counts = self.launches
        total = sum(counts[outcome] for outcome in (CLEAN, FAULTY, ALLOWED, UNCHECKED))
        lines = [
            f"{_counted(total, 'launch', 'launches')} of "
            f"{_counted(len(self.kernels), 'kernel', 'kernels')}, {how}: "
            f"{counts[CLEAN]} with no fault, {counts[FAULTY]} with a fault, "
            f"{counts[ALLOWED]} allowed, {counts[UNCHECKED]} not checked"
            if total
            else "kopt saw no launch, so nothing was checked"
        ]
        if counts[SAMPLED]:
            lines.append(
                f"{_counted(counts[SAMPLED], 'large launch was', 'large launches were')} checked "
                "on only some blocks; the option max-steps raises the budget"
            )
        for kind in (FAULTY, UNCHECKED, ALLOWED, WARNING, *[ASSUMED] * verbose):
            notes = [note for key, note in sorted(self._notes.items()) if key[0] == kind]
            shown = notes if verbose else notes[:_MAX_NOTES_PER_KIND]
            lines += [f"{kind}: {text}{f' ({n} times)' if n > 1 else ''}" for text, n in shown]
            if len(shown) < len(notes):
                lines.append(f"{kind}: and {len(notes) - len(shown)} more, in the verbose summary")
        return "\n".join(lines)
