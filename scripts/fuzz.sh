#!/usr/bin/env bash
# Runs every fuzz target in turn, each for the given time.
set -euo pipefail
cd "$(dirname "$0")/.."
grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sort | while IFS=: read -r file declaration; do
  go test "$(dirname "$file")" -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "$1" -fuzzminimizetime 20x
done
