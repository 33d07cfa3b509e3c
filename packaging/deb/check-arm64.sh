#!/usr/bin/env bash
# Under qemu-user, serves a request from an arm64 package and runs the engine's tests. There is no arm64
# Vulkan driver and no time for large models, so the tests of those skip.
# usage: check-arm64.sh PACKAGE
set -euo pipefail
deb=$(realpath "$1")
if [ -z "${QEMU_LD_PREFIX:-}" ]; then
  # Workers and some tests start their own program again, for which the kernel must know the emulator.
  # Since Linux 6.7 it can be told in a namespace, which leaves the rest of the machine as it is.
  QEMU_LD_PREFIX=/usr/aarch64-linux-gnu exec unshare --map-root-user --mount bash -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
    exec "$@"' bash "$0" "$deb"
fi
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
dpkg-deb -x "$deb" "$work"
"$work/usr/bin/edged" serve --models-dir fleet-sim/internal/shapes --socket "$work/socket" --state-dir "$work/state" --config /dev/null &
daemon=$!
trap 'kill $daemon; wait; rm -rf "$work"' EXIT
curl -sS --fail --retry 60 --retry-delay 1 --retry-all-errors --unix-socket "$work/socket" \
  --data-binary @examples/ring.png http://edged/v1/models/shapes/predict | tee "$work/answer"
grep -q '"labels":\[{"label":"ring"' "$work/answer"

mapfile -t packages < <(go list ./engine/... | grep -v '/gen$\|/vk$\|/vulkan$')
EDGED_NO_SKIP='' EDGED_TOOLS=$work CGO_ENABLED=0 GOARCH=arm64 go test -vet=off -count=1 -timeout 2h "${packages[@]}"
