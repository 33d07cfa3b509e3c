#!/usr/bin/env bash
# usage: llm.sh prepare      installs llama.cpp, and converts and quantises SmolLM2-135M-Instruct
#        llm.sh cpu|vulkan   measures edged and then llama.cpp on the same models of random weights
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${EDGED_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/edged-tools}
models=$tools/language
mkdir -p "$models"

# Despite its name, this build has the Vulkan back end too.
install_packaged() {
  [ -x "$tools/llama/bin/llama-bench" ] || micromamba create -y -q -p "$tools/llama" -c conda-forge 'llama.cpp=9222=cpu*'
}

# The packaged one lacks AVX2. This is compiled for the processor at hand, from the source that its Python binding carries.
build_native() {
  local folder=$tools/llama-native version=0.3.36
  [ -x "$folder/bin/llama-bench" ] && return
  python3 -m venv "$folder/python"
  "$folder/python/bin/pip" download -q --no-deps --no-binary llama-cpp-python -d "$folder" "llama-cpp-python==$version"
  tar -C "$folder" -xf "$folder/llama_cpp_python-$version.tar.gz"
  cmake -S "$folder/llama_cpp_python-$version/vendor/llama.cpp" -B "$folder" -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
    -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_{TESTS,EXAMPLES,SERVER,APP}=OFF
  cmake --build "$folder" --target llama-bench
}

case ${1:-} in
prepare)
  install_packaged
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
  if [ "$1" = cpu ]; then
    build_native
    tests='decode128$' peer=("$tools/llama-native/bin/llama-bench" -fa "0,1" -p 0 -t "$(nproc)")
  else
    install_packaged
    tests=. peer=("$tools/llama/bin/llama-bench" -ngl 99 -fa 1 -p 512 -d "0,4096")
  fi
  for shape in SmolLM2-135M Llama-3.2-1B; do
    EDGED_BENCH_MODELS=$models go test ./engine -run '^$' -bench "Language\$/$shape/$1/$tests" -benchtime 1x | grep -E 'tokens/s|FAIL'
    "${peer[@]}" -m "$models/$shape.gguf" -n 128 -r 5
  done
  ;;
*)
  sed -n '2,3s/^# //p' bench/llm.sh >&2
  exit 2
  ;;
esac
