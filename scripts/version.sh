#!/usr/bin/env bash
# Prints a version that rises with each commit: the last tag's, followed by the commit's time and hash unless it is that tag.
set -euo pipefail
cd "$(dirname "$0")/.."
if ! stamp=$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd.g%h --abbrev=7 2>/dev/null); then
  echo 0.0.0
  exit
fi
tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null || echo v0.0.0)
version=${tag#v}
git describe --tags --exact-match --match 'v[0-9]*' >/dev/null 2>&1 || version+=.$stamp
git diff --quiet HEAD || version+=.dirty
echo "$version"
