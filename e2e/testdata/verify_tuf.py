"""Verifies one target of a repository folder with TUF's reference client, starting from a given root."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from tuf.api.exceptions import DownloadHTTPError
from tuf.api.metadata import Metadata
from tuf.ngclient import FetcherInterface, Updater


class Folder(FetcherInterface):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _fetch(self, url: str) -> Iterator[bytes]:
        path = self.folder / url.removeprefix("folder://repository/")
        if not path.exists():
            raise DownloadHTTPError(url, 404)
        return iter([path.read_bytes()])


def main() -> None:
    repository, root, scratch = map(Path, sys.argv[1:4])
    updater = Updater(
        metadata_dir=str(scratch),
        metadata_base_url="folder://repository/metadata/",
        target_dir=str(scratch),
        target_base_url="folder://repository/targets/",
        fetcher=Folder(repository),
        bootstrap=root.read_bytes(),
    )
    target = updater.get_targetinfo(sys.argv[4])
    if target is None:
        sys.exit("the target is not listed")
    index = json.loads(Path(updater.download_target(target)).read_bytes())
    trusted = Metadata.from_file(str(scratch / "root.json")).signed.version
    print(f"root {trusted} vouches for {index['name']} {index['version']}")


if __name__ == "__main__":
    main()
