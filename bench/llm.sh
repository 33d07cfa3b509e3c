#!/usr/bin/env bash
# usage: llm.sh prepare      installs llama.cpp, and converts and quantises SmolLM2-135M-Instruct
#        llm.sh cpu|vulkan   measures edged and then llama.cpp on the same models of random weights
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${EDGED_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/edged-tools}
models=$tools/language
mkdir -p "$models"
# Despite its name, this build has the Vulkan back end too. It lacks AVX2: LLAMA_BENCH names a fairer one for the CPU.
[ -x "$tools/llama/bin/llama-bench" ] || micromamba create -y -q -p "$tools/llama" -c conda-forge 'llama.cpp=9222=cpu*'

case ${1:-} in
prepare)
  [ -f "$models/smol-q4_k_m.gguf" ] && exit
  python3 -m venv "$models/python"
  "$models/python/bin/pip" install -q gguf huggingface_hub
  "$models/python/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir "$models/smol" \
    config.json model.safetensors tokenizer.json tokenizer_config.json
  "$models/python/bin/python" bench/llm_convert.py "$models/smol" "$models/smol-f16.gguf"
  for format in q8_0 q4_k_m; do
    "$tools/llama/bin/llama-quantize" "$models/smol-f16.gguf" "$models/smol-$format.gguf" $format
  done
  ;;
cpu | vulkan)
  tests=. peer=(-ngl 99 -fa 1 -p 512 -d "0,4096")
  [ "$1" = cpu ] && tests='decode128$' peer=(-ngl 0 -fa "0,1" -p 0 -t "$(nproc)")
  for shape in SmolLM2-135M Llama-3.2-1B; do
    EDGED_BENCH_MODELS=$models go test ./engine -run '^$' -bench "Language\$/$shape/$1/$tests" -benchtime 1x | grep -E 'tokens/s|FAIL'
    "${LLAMA_BENCH:-$tools/llama/bin/llama-bench}" -m "$models/$shape.gguf" -n 128 -r 5 "${peer[@]}"
  done
  ;;
*)
  sed -n '2,3s/^# //p' bench/llm.sh >&2
  exit 2
  ;;
esac
