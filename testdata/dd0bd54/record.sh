#!/usr/bin/env bash
# Records what the programs of commit dd0bd54 store, and what they say of it, as recorded.tar.gz.
# Usage: record.sh FOLDER, which holds that commit's edged and edgectl.
# The keys in it are for tests alone.
#
#   fleet/          a controller's folder: database, repository, and keys in the clear, after one rotation
#   sealed/         the operator's folder, with the passphrase "sesame"
#   device/         the state of "alpha": it serves shapes 1.1.0 after 1.0.0, has a setting, and has samples to send
#   release/        shapes 1.1.0, as it was pushed
#   shapes.edged    a bundle of shapes 3.0.0, for alpha
#   backup.tar.gz   of fleet/
#   said/           what the programs printed, and the time at the end
#
# "beta" serves what alpha does, "never" has only enrolled, and "gone" was removed.
# The rollouts are 1.0.0, 1.1.0, limit_c=70 and 2.0.0, which was pushed while every device was off.
set -euo pipefail
PATH=$(realpath "$1"):$PATH
here=$(realpath "$(dirname "$0")")
shapes=$here/../../fleet-sim/internal/shapes/release
ring=$here/../../examples/ring.png
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$work"' EXIT
cd "$work"
export EDGECTL_DIR=fleet
unset EDGECTL_PASSPHRASE EDGECTL_TOKEN
mkdir said sys

# write_release FOLDER VERSION. Its labels end in its version, so an answer shows whose files gave it.
write_release() {
  mkdir -p "$1"
  cp "$shapes/small.onnx" "$1"
  sed "s/\$/ $2/" "$shapes/labels.txt" >"$1/labels.txt"
  cat >"$1/model.toml" <<EOF
name = "shapes"
version = "$2"
task = "classify"

[classify]
labels = "labels.txt"
mean = 0.5
std = 0.5

[[variant]]
name = "small"
file = "small.onnx"
EOF
}

start_controller() {
  edgectl serve &
  controller=$!
}

stop() {
  kill "$@"
  wait "$@"
}

ask_alpha() {
  curl --fail --silent --show-error --unix-socket alpha.sock "${@:2}" "http://edged$1"
}

predict() {
  ask_alpha /v1/models/shapes/predict --data-binary "@$ring" >said/answer.json
}

edgectl init --mqtt 127.0.0.1:0 --http 127.0.0.1:0
start_controller
token=$(edgectl token --uses 6 --expires 87600h)
for name in alpha beta never gone; do
  edged enroll --token "$token" --name $name --state-dir $name
done
edgectl remove gone
edgectl label alpha site=north
edgectl access add grafana --role viewer >said/viewer-token

printf "[telemetry]\ninterval = '1s'\n[updates]\ntrial = '1s'\n" >edged.toml
devices=()
for name in alpha beta; do
  edged serve --config edged.toml --state-dir $name --socket $name.sock --sysfs-root sys --backend cpu &
  devices+=($!)
done
everywhere=(--all-at-once --wait --skip-offline)
write_release release 1.0.0
edgectl push release "${everywhere[@]}"
sleep 5
edgectl keys rotate targets
write_release release 1.1.0
edgectl push release "${everywhere[@]}"
edgectl set limit_c=70 "${everywhere[@]}"
for _ in 1 2 3; do predict; done
sleep 8

# With the controller away, the samples of seven more requests stay in the spool.
stop $controller
sleep 2
for _ in 1 2 3 4 5 6 7; do predict; done
sleep 3
ask_alpha /v1/status >said/status.json
stop "${devices[@]}"
mv alpha device

start_controller
write_release next 2.0.0
edgectl push next
write_release next 3.0.0
edgectl bundle next --device alpha --expires 87600h --out shapes.edged
edgectl keys export sealed
EDGECTL_NEW_PASSPHRASE=sesame edgectl keys passphrase --dir sealed
for list in devices rollouts releases audit; do
  edgectl $list --json >said/$list.json
done
for list in token access keys; do
  edgectl $list list --json >said/$list.json
done
address=$(sed -n "s/^http = ['\"]\(.*\)['\"].*/\1/p" fleet/fleet.toml)
curl --fail --silent --show-error --header "Authorization: Bearer $(cat said/viewer-token)" \
  "http://$address/v1/devices/alpha/samples" >said/samples.json
edgectl backup backup.tar.gz
stop $controller
date --utc +%Y-%m-%dT%H:%M:%SZ >said/time

tar --owner=0 --group=0 --numeric-owner --sort=name -czf "$here/recorded.tar.gz" \
  fleet sealed device release shapes.edged backup.tar.gz said
