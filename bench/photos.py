"""Copy the photographs out of GCompris's Qt resource files, as samples for bench/optimize.py."""

import struct
from collections.abc import Iterator
from pathlib import Path

# The folders that hold photographs and no drawings, by resource file.
FOLDERS = {
    "categorization": {"fishes", "monuments", "others", "renewable", "tools"},
    "erase": {"resource"},
    "explore_farm_animals": {"animals"},
    "explore_monuments": {"egypt", "france", "germany", "india", "usa", "wonders"},
    "explore_world_animals": {"animals"},
}


def entries(resource: bytes) -> Iterator[tuple[str, str, bytes]]:
    """Yield the folder, name and content of each file that is stored uncompressed."""
    version, tree, contents, names = struct.unpack_from(">4I", resource, 4)
    pending = [(0, "")]
    while pending:
        index, folder = pending.pop()
        at = tree + index * (22 if version >= 2 else 14)
        name_at, flags, children, first = struct.unpack_from(">IHII", resource, at)
        (length,) = struct.unpack_from(">H", resource, names + name_at)
        name = resource[names + name_at + 6 :][: 2 * length].decode("utf-16-be")
        if flags & 2:
            pending += [(first + child, name) for child in range(children)]
        elif flags == 0:
            (size,) = struct.unpack_from(">I", resource, contents + first)
            yield folder, name, resource[contents + first + 4 : contents + first + 4 + size]


def extract(package: Path, out: Path) -> None:
    for stem, wanted in FOLDERS.items():
        for folder, name, content in entries((package / f"usr/share/gcompris-qt/rcc/{stem}.rcc").read_bytes()):
            if folder in wanted and name.endswith((".webp", ".jpg")):
                target = out / f"{stem}-{folder}" / Path(name).name
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
