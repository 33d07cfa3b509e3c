#!/usr/bin/env bash
# Unpacks packages of a Debian release, and all that they need, into a folder. Nothing is installed on this system.
# Usage: unpack-debian.sh FOLDER RELEASE ARCHITECTURE PACKAGE...
set -euo pipefail
folder=$1 release=$2 architecture=$3
shift 3

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$folder" "$work/lists/partial" "$work/cache/archives/partial" "$work/none"
touch "$work/status"
# Backports hold only the newer packages, and need their release for the rest.
for suite in "$release" "${release%-backports}"; do
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $suite main"
done | uniq >"$work/sources.list"

apt() {
  apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none" \
    -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work/cache" \
    -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o "APT::Sandbox::User=$(id -un)" "$@"
}
apt update
apt install -y --download-only --no-install-recommends --target-release "$release" "$@" >/dev/null

# Debian's packages expect /lib to lead to /usr/lib.
ln -sfn usr/lib "$folder/lib"
for package in "$work"/cache/archives/*.deb; do
  dpkg-deb -x "$package" "$folder"
done
