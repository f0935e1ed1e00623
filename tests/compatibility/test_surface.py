"""Whatever a release offered is still offered. Each list is made from its release, and never edited."""

from pathlib import Path

import pytest

from tests.compatibility.surface import breaks, collect, parameters

RELEASES = sorted(Path(__file__).parent.glob("*.txt"))


def test_nothing_released_is_removed_renamed_or_newly_required(tmp_path):
    assert RELEASES
    today = collect(tmp_path)
    broken = [
        f"{release.stem}: {line}"
        for release in RELEASES
        for line in breaks(set(release.read_text().splitlines()), today)
    ]
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("changed", "found"),
    [
        (lambda a, b=1, d=0, *, c=2, e=0: 0, None),
        (lambda a=0, b=1, c=2: 0, None),
        (lambda a, b=1, *, renamed=2: 0, "gone: f: takes c by keyword"),
        (lambda a, c=2, b=1: 0, "gone: f: takes b at position 1"),
        (lambda a, *, b=1, c=2: 0, "gone: f: takes b at position 1"),
        (lambda a, /, b=1, *, c=2: 0, "gone: f: takes a by keyword"),
        (lambda a, b=3, *, c=2: 0, "gone: f: b defaults to 1"),
        (lambda a, b=1, *, c=2, d: 0, "new: f: requires d"),
    ],
)
def test_additions_pass_and_other_changes_are_named(changed, found):
    released = set(parameters("f", lambda a, b=1, *, c=2: 0))
    broken = breaks(released, {*parameters("f", changed), *parameters("added", lambda x: 0)})
    assert found in broken if found else broken == []
