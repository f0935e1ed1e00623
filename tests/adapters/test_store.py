"""A folder that cannot be trusted is refused, with its remedy, and no byte of it changes."""

import json
import random
import shutil

import pytest

from monitor.adapters.store import FORMAT, Store
from monitor.formats.errors import Failure
from tests.support.processes import cli, free_port

KEYS = [b"e/%d" % number for number in range(600)]


@pytest.fixture
def folder(tmp_path):
    """As a crash leaves it: the older keys in tables, and the newest only in the log."""
    rng, live = random.Random(0), tmp_path / "live"
    for start in (0, 200, 400):
        store = Store(live)
        for first in range(start, start + 200, 20):
            store.write({key: rng.randbytes(200) for key in KEYS[first : first + 20]})
        if start == 400:
            shutil.copytree(live, tmp_path / "state")
        store.close()
    return tmp_path / "state"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def keys_in(folder):
    store = Store(folder)
    try:
        return [key for key in KEYS if store.get(key)]
    finally:
        store.close()


def overwrite_the_middle(path):
    data = bytearray(path.read_bytes())
    middle = len(data) // 2
    data[middle : middle + 8] = bytes(byte ^ 0xFF for byte in data[middle : middle + 8])
    path.write_bytes(data)


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def empty(path):
    path.write_bytes(b"")


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        *(("db/*.sst", each) for each in (overwrite_the_middle, cut_in_half, remove)),
        *(("db/MANIFEST-*", each) for each in (overwrite_the_middle, cut_in_half, empty, remove)),
        *(("db/*.log", each) for each in (overwrite_the_middle, remove)),
        *(("db/CURRENT", each) for each in (overwrite_the_middle, empty, remove)),
        *(("FORMAT", each) for each in (overwrite_the_middle, empty, remove)),
        ("db", remove),
    ],
)
def test_a_damaged_folder_is_refused_and_left_untouched(folder, pattern, damage):
    damage(max(folder.glob(pattern)))
    before = contents(folder)
    for _ in range(2):  # The second would find the lock of the first, had it been kept.
        with pytest.raises(Failure, match=r"(?s)is damaged.*Restore a backup, or move it aside"):
            Store(folder)
    assert contents(folder) == before


def test_tables_without_a_format_or_a_current_file_are_not_taken_for_a_new_folder(folder):
    remove(folder / "FORMAT")
    remove(folder / "db" / "CURRENT")
    before = contents(folder)
    with pytest.raises(Failure, match="is damaged"):
        Store(folder)
    assert contents(folder) == before


def test_a_manifest_cut_at_any_length_never_passes_for_an_older_state(folder):
    Store(folder).close()
    (manifest,) = folder.glob("db/MANIFEST-*")
    whole = manifest.read_bytes()
    for length in range(len(whole)):
        manifest.write_bytes(whole[:length])
        with pytest.raises(Failure, match="is damaged"):
            Store(folder)


def test_a_write_that_a_crash_cut_short_is_dropped_whole(folder):
    (log,) = folder.glob("db/*.log")
    log.write_bytes(log.read_bytes()[:-100])
    assert keys_in(folder) == KEYS[:-20]


def test_a_copy_of_a_folder_at_rest_is_a_backup(folder, tmp_path):
    assert keys_in(shutil.copytree(folder, tmp_path / "after-a-crash")) == KEYS
    assert keys_in(shutil.copytree(tmp_path / "live", tmp_path / "after-a-stop")) == KEYS


@pytest.mark.slow
def test_the_command_refuses_a_newer_folder_and_leaves_it_untouched(folder, tmp_path):
    (folder / "FORMAT").write_text(f"{FORMAT + 1}\n")
    before = contents(folder)
    config = {
        "kafka": {"bootstrap_servers": f"127.0.0.1:{free_port()}"},
        "http": {"port": 0},
        "models": {"quiz": {"task": "classification"}},
    }
    (tmp_path / "monitor.yaml").write_text(json.dumps(config))
    message = cli("run", "--config", tmp_path / "monitor.yaml", status=1, timeout=90).stderr
    assert f"has format {FORMAT + 1}" in message
    assert "run the newer release, or restore a backup" in message
    assert contents(folder) == before
