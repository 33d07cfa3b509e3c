#!/usr/bin/env bash
# Runs go test with the given arguments. Unlike plain go test, it says which tests skipped, and why.
set -euo pipefail
export EDGED_CACHE_DIR
EDGED_CACHE_DIR=$(mktemp -d) # so that no test depends on what the engine learnt in an earlier run
events=$(mktemp)
trap 'rm -rf "$EDGED_CACHE_DIR" "$events"' EXIT
# Many tests mostly wait, so more packages run than there are cores. Vetting is left to 'make lint'.
"${EDGED_TOOLS:?run this through make}/gotestsum/gotestsum" --format pkgname --format-hide-empty-pkg --jsonfile "$events" -- \
  -p $(($(nproc) + 1)) -vet=off -count=1 -timeout 14m "$@"

# This catches the skips that the linter cannot see, such as a test script's.
if [ -n "${EDGED_NO_SKIP:-}" ] && grep '"Action":"skip".*"Test":' "$events"; then
  echo "EDGED_NO_SKIP is set, but the tests above skipped" >&2
  exit 1
fi
