#!/usr/bin/env bash
# Compiles shaders/*.comp into the folder given, or shaders/spirv.
set -euo pipefail
cd "$(dirname "$0")/../shaders"
out=${1:-spirv}
glslc=${EDGED_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/edged-tools}/shaderc/bin/glslc
if [ ! -x "$glslc" ]; then
  echo "The pinned shader compiler is missing: install micromamba, then run 'make tools'." >&2
  exit 1
fi
rm -f "$out"/*.spv
for source in *.comp; do
  "$glslc" --target-env=vulkan1.1 -Werror -O "$source" -o "$out/${source%.comp}.spv"
done
