"""The state folder: RocksDB, with a format version, written in atomic batches."""

from pathlib import Path

import rocksdict

from monitor.errors import Failure
from monitor.packing import Changes

FORMAT = 1

_FORMAT_KEY = b"format"
_MIB = 1 << 20


class Store:
    def __init__(self, folder: Path, durable: bool = True) -> None:
        self._folder = folder
        self._write_options = rocksdict.WriteOptions()
        self._write_options.sync = durable
        self._write_options.disable_wal = not durable  # type: ignore[method-assign,assignment]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._db = rocksdict.Rdict(str(folder), _options())
        except Exception as error:  # rocksdict raises bare exceptions.
            raise Failure(f"cannot open the state folder {folder}: {error}") from None
        stored = self.get(_FORMAT_KEY)
        if stored is None:
            self.write({_FORMAT_KEY: b"%d" % FORMAT})
        elif int(stored) != FORMAT:
            raise Failure(f"{folder} has format {int(stored)}, and this release reads {FORMAT}")

    def get(self, key: bytes, /) -> bytes | None:
        try:
            value: bytes | None = self._db.get(key)
        except Exception as error:
            raise Failure(f"cannot read the state folder {self._folder}: {error}") from None
        return value

    def write(self, changes: Changes) -> None:
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        try:
            self._db.write(batch, self._write_options)
        except Exception as error:
            raise Failure(
                f"cannot write to the state folder {self._folder}: {error}. Nothing is lost: "
                "fix the disk and start again"
            ) from None

    def close(self) -> None:
        self._db.close()


def _options() -> rocksdict.Options:
    table = rocksdict.BlockBasedOptions()
    table.set_block_cache(rocksdict.Cache(64 * _MIB))
    table.set_bloom_filter(10, False)  # Every new prediction looks up an id that is not there.
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(table)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_write_buffer_size(32 * _MIB)
    options.set_memtable_prefix_bloom_ratio(0.05)
    options.set_memtable_whole_key_filtering(True)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(_MIB)
    return options
