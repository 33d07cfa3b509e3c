#!/usr/bin/env bash
# Runs go test with the given arguments. Unlike plain go test, it says which tests skipped, and why.
set -euo pipefail
exec "${EDGED_TOOLS:?run this through make}/gotestsum/gotestsum" --format pkgname --format-hide-empty-pkg -- -count=1 -timeout 14m "$@"
