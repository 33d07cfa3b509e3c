#!/usr/bin/env bash
# Writes the packages, and the programs that 'edgectl push' takes, to a folder. The same commit gives the same bytes.
# usage: build.sh VERSION FOLDER ARCHITECTURE...
set -euo pipefail
version=${1#v} out=$(realpath -m "$2")
shift 2
cd "$(dirname "$0")"
if [[ ! $version =~ ^[0-9][0-9A-Za-z.-]*$ ]]; then
  echo "The version '$version' must start with a number, and hold only letters, digits, dots and hyphens." >&2
  exit 2
fi
umask 022
export CGO_ENABLED=0 TZ=UTC LC_ALL=C
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || stat -c %Y ../../go.mod)}
export DEB_VERSION=${version//-/\~} MAINTAINER=${MAINTAINER:-'The edged project <maintainers@edged.invalid>'}
STAGE=$(mktemp -d)
export STAGE
trap 'rm -rf "$STAGE"' EXIT
mkdir -p "$out"

build() {
  go build -trimpath -buildvcs=false -ldflags "-s -w -X edged/internal/cli.Version=$version -buildid=edged-version=$version" "$@"
}

for package in ${PACKAGES:-edged edgectl}; do
  docs=$STAGE/$package
  mkdir -p "$docs/man"
  build -tags manpages -o "$docs/$package" "edged/cmd/$package"
  "$docs/$package" manpages "$docs/man"
  for shell in bash zsh fish; do "$docs/$package" completion $shell >"$docs/$shell"; done
  printf '%s (%s) stable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
    "$package" "$DEB_VERSION" "$MAINTAINER" "$(date -R -d "@$SOURCE_DATE_EPOCH")" >"$docs/changelog"
  gzip -9n "$docs"/man/* "$docs/changelog"

  for GOARCH; do
    (
      export GOARCH
      build -o "$STAGE/program" "edged/cmd/$package"
      [ "$package" = edged ] && cp "$STAGE/program" "$out/edged-linux-$GOARCH"
      cd "$package"
      "${EDGED_TOOLS:?run this through make}/nfpm/nfpm" package -p deb -f nfpm.yaml -t "$out/${package}_${DEB_VERSION}_$GOARCH.deb"
    )
  done
done
