"""The checksums of the files in raw/, taken again only where a file's stamp has changed."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from topology_recovery.digests import file_checksum
from topology_recovery.ingest.folder import stamped_size
from topology_recovery.progress import track
from topology_recovery.resources.warehouse.file_cache import default_threads
from topology_recovery.resources.warehouse.storage import Warehouse

UNKNOWN = "not yet taken"


def stored_stamps(warehouse: Warehouse) -> dict[str, str]:
    return dict(warehouse.query("SELECT file, stamp FROM cache.checksums").rows())


def checksums(warehouse: Warehouse, folder: Path, stamps: Mapping[str, str]) -> dict[str, str]:
    """Each file's checksum, by name.

    A read-only warehouse cannot store checksums, so it gives UNKNOWN for a new or resized file.
    """
    rows = warehouse.query("FROM cache.checksums").rows()
    known = {name: checksum for name, stamp, checksum in rows if stamps.get(name) == stamp}
    sizes = {name: stamped_size(stamp) for name, stamp in stamps.items() if name not in known}
    if warehouse.read_only:
        stored_sizes = {name: stamped_size(stamp) for name, stamp, _ in rows}
        sizes = {name: size for name, size in sizes.items() if size == stored_sizes.get(name)}
    with (
        ThreadPoolExecutor(default_threads()) as pool,
        track("Checksums", sum(sizes.values())) as advance,
    ):
        computed = pool.map(file_checksum, (folder / name for name in sizes))
        for name, checksum in zip(sizes, computed, strict=True):
            known[name] = checksum
            advance(sizes[name])
    if sizes and not warehouse.read_only:
        with warehouse.transaction():
            warehouse.execute("DELETE FROM cache.checksums WHERE file IN ?", [list(sizes)])
            warehouse.execute(
                "INSERT INTO cache.checksums SELECT unnest(?), unnest(?), unnest(?)",
                [list(sizes), [stamps[name] for name in sizes], [known[name] for name in sizes]],
            )
    return {name: known.get(name, UNKNOWN) for name in stamps}
