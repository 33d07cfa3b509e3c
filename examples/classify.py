"""Labels an image with a model that edged serves, using only the standard library."""

import argparse
import http.client
import json
import socket
import sys
from pathlib import Path


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, socket_path: str) -> None:
        super().__init__("edged")
        self.socket_path = socket_path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.socket_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--socket", default="/run/edged/edged.sock")
    parser.add_argument("model")
    parser.add_argument("image", type=Path)
    args = parser.parse_args()

    edged = UnixConnection(args.socket)
    edged.request("POST", f"/v1/models/{args.model}/predict", args.image.read_bytes())
    response = edged.getresponse()
    answer = json.load(response)
    if response.status != http.client.OK:
        sys.exit(answer["error"])
    best = answer["labels"][0]
    print(f"{best['label']!r} ({best['score']:.2f}), from the {answer['variant']} variant")


if __name__ == "__main__":
    main()
