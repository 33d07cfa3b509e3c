#!/usr/bin/env bash
# Checks what build.sh wrote, without installing it.
# usage: check.sh VERSION FOLDER
set -euo pipefail
version=$1 dist=$(realpath "$2")
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
fail() { echo "$*" >&2 && exit 1; }

echo "== lintian"
lintian --allow-root --fail-on error "$dist"/*.deb

echo "== Hardening"
for unit in edged/edged edgectl/edgectl; do
  systemd-analyze security --offline=true --threshold=25 "packaging/deb/$unit.service" | tail -1
done

echo "== Size, compression and glibc"
for deb in "$dist"/*.deb; do
  name=$(dpkg-deb -f "$deb" Package) arch=$(dpkg-deb -f "$deb" Architecture) size=$(stat -c %s "$deb")
  echo "$name for $arch: $size bytes"
  [ "$name" != edged ] || [ "$size" -le 12000000 ] || fail "$deb is over 12 MB"
  [[ $(ar t "$deb") == *data.tar.xz* ]] || fail "$deb is not compressed with xz"
  dpkg-deb -x "$deb" "$work/$arch"
  newest=$({ readelf -V "$work/$arch/usr/bin/$name" | grep -o 'GLIBC_[0-9.]*' || true; echo GLIBC_2.27; } | sort -V | tail -1)
  [ "$newest" = GLIBC_2.27 ] || fail "$deb needs $newest"
done

echo "== A second build, from another folder, gives the same bytes"
mkdir "$work/source"
git ls-files -coz --exclude-standard | xargs -0 cp --parents -t "$work/source"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)} "$work/source/packaging/deb/build.sh" "$version" "$work/again" amd64 arm64 >/dev/null
diff -r "$dist" "$work/again"

echo "== arm64, emulated"
packaging/deb/check-arm64.sh "$dist"/edged_*_arm64.deb
