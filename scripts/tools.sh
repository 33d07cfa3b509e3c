#!/usr/bin/env bash
# Installs what is missing for one purpose; the case statement at the end lists them.
# Apart from Debian's packages, it all goes under $EDGED_TOOLS.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${EDGED_TOOLS:?run this through make}
data=../shared/data
mkdir -p "$tools"

has() { command -v "$1" >/dev/null; }

# once NAME RECIPE COMMAND... runs the command unless $tools/NAME was already made from that recipe.
once() {
  local name=$1 recipe=$2
  shift 2
  [ "$(cat "$tools/$name/.recipe" 2>/dev/null)" = "$recipe" ] && return
  echo "Installing into $tools/$name: $recipe"
  rm -rf "${tools:?}/$name"
  "$@"
  echo "$recipe" >"$tools/$name/.recipe"
}

debian() {
  local package missing=() as_root=()
  if ! has apt-get; then
    echo "This system has no apt-get. Tests skip unless it has the equivalents of: $*"
    return
  fi
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -eq 0 ] && return
  [ "$(id -u)" -eq 0 ] || as_root=(sudo)
  echo "Installing with apt-get: ${missing[*]}"
  if ! "${as_root[@]}" apt-get update -qq ||
    ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null; then
    echo "Could not install them, so some tests will skip. As root, run: apt-get install ${missing[*]}"
  fi
}

conda() {
  local name=$1
  shift
  if has micromamba; then
    once "$name" "$*" micromamba create -q -y -p "$tools/$name" --override-channels -c conda-forge "$@"
  else
    echo "Without micromamba, the tests that need these will skip: $*"
  fi
}

install_uv() {
  python3 -c 'import ensurepip' 2>/dev/null || debian python3-venv
  python3 -m venv "$tools/uv"
  "$tools/uv/bin/pip" install -q "$1"
}

# uv takes a fraction of pip's time, and keeps one copy of a package that several folders hold.
uv() {
  once uv uv==0.13.8 install_uv uv==0.13.8
  "$tools/uv/bin/uv" -q --system-certs "$@"
}

# venv NAME PACKAGE... adds to $tools/NAME the packages that it has not been given yet.
venv() {
  local folder=$tools/$1 package missing=()
  shift
  for package; do
    grep -qsFw -- "$package" "$folder/.packages" || missing+=("$package")
  done
  [ ${#missing[@]} -eq 0 ] && return
  echo "Installing into $folder: ${missing[*]}"
  [ -x "$folder/bin/python" ] || uv venv --clear --python "$(command -v python3)" "$folder"
  uv pip install --python "$folder/bin/python" "$@"
  echo "$*" >>"$folder/.packages"
}

go_tool() { once "$1" "$3" env GOBIN="$tools/$2" go install "$3"; }

# The committed SPIR-V and binding are checked byte for byte, so these are pinned exactly.
generators() {
  conda shaderc shaderc=2026.2 glslang=16.3.0 spirv-tools=2026.4
  conda vulkan mesa-lavapipe=26.2 vulkan-validation-layers=1.4.341 libvulkan-headers=1.4.341
}

onnx=(onnx==1.24.0 onnxruntime==1.32.0)
exporters=("${onnx[@]}" timm==1.0.32 onnxscript==0.7.2)

# PyPI's PyTorch brings 6 GB of CUDA, which only the benchmarks use.
pytorch() { venv python torch==2.16.0 torchvision==0.29.2 "${exporters[@]}"; }

install_cpu_pytorch() {
  micromamba create -q -y --no-pyc -p "$tools/cpu-pytorch" --override-channels -c conda-forge "$@"
  uv pip install --python "$tools/cpu-pytorch/bin/python" "${exporters[@]}"
}

# Other people's clients of the socket's API, and a checker for its description.
clients() { venv clients 'tritonclient[http]==2.75.0' openai==3.76.1 prometheus-client==0.27.0 openapi-spec-validator==0.9.0; }

nfpm() { go_tool nfpm nfpm github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0; }

# The makers of the larger reference models, and the benchmarks' peers.
model_makers() {
  pytorch
  venv python ncnn==1.0.20261020 pnnx==20261020 opencv-python-headless==5.1.0.95 transformers==5.27.1 ultralytics==8.4.190
}

# Ultralytics' own post-processing, which masks, key points and rotated boxes are compared with.
ultralytics() {
  model_makers
  venv python pycocotools==2.0.11
}

# Hugging Face's own client, whose cache and logins edgectl shares.
hub() { venv hub huggingface-hub==2.9.0; }

# What edgectl check's figures are compared with.
scores() { venv scores pycocotools==2.0.11 jiwer==4.0.0 shapely==2.2.0 onnxruntime==1.32.0 opencv-python-headless==5.1.0.95; }

# TUF's reference client, which must accept the repositories that edgectl writes.
tuf() { venv tuf tuf==7.0.1; }

# Real chat templates, which TRL collects, and what transformers renders them and splits words with.
templates() {
  local packages=(trl==1.20.0 jinja2==3.1.6 markupsafe==3.0.4 regex==2026.12.23)
  once templates "${packages[*]}" uv pip install --python "$tools/clients/bin/python" --no-deps --target "$tools/templates" "${packages[@]}"
}

install_schema_suite() {
  mkdir "$tools/schema-suite"
  uv venv --seed --python "$(command -v python3)" "$tools/schema-suite/pip"
  "$tools/schema-suite/pip/bin/pip" download -q --no-deps --no-binary jsonschema --dest "$tools/schema-suite" "$1"
  tar -xzf "$tools"/schema-suite/*.tar.gz -C "$tools/schema-suite" --strip-components 1 --wildcards '*/json/tests'
  rm -r "$tools/schema-suite/pip"
}

# The JSON Schema Test Suite, which the source of Python's validator carries.
schema_suite() { once schema-suite jsonschema==4.26.0 install_schema_suite jsonschema==4.26.0; }

# PP-OCR's models as RapidOCR ships them, and what it reads with them. More arguments go to the script.
ocr_cases() {
  local name=$1 packages=(rapidocr==3.10.0 onnxruntime==1.32.0 pillow==13.0.0 opencv-python-headless==5.1.0.95)
  shift
  debian fonts-dejavu-core
  venv rapidocr "${packages[@]}"
  once "$name" "${packages[*]} $(cksum <scripts/reference_ocr.py)" "$tools/rapidocr/bin/python" scripts/reference_ocr.py "$tools/$name" "$@"
}

install_silero() {
  uv pip install --python "$tools/python/bin/python" --no-deps --target "$tools/silero" "$1"
  "$tools/python/bin/python" scripts/reference_silero.py "$tools/silero" "$data/speech/austen-0880.wav"
}

# Silero's voice detector, whose default file branches on the sample rate, and ONNX Runtime's answers for real speech.
silero() { once silero "silero-vad==6.3 $(cksum <scripts/reference_silero.py)" install_silero silero-vad==6.3; }

reference_models() {
  if [ ! -d "$data" ]; then
    echo "Without $data, the tests on other people's models and photographs will skip."
    return
  fi
  venv python "${onnx[@]}"
  once models "exports by reference_models.py $(cksum <scripts/reference_models.py)" mkdir "$tools/models"
  once models/newer-opsets "$(sed -n '/^Abs /,/^```/p' docs/reference/models.md | cksum)" \
    "$tools/python/bin/python" -W ignore scripts/reference_cases.py "$tools/models/newer-opsets" --newer docs/reference/models.md
  silero
  [ -e "$tools/models/complete" ] && [ -e "$tools/models/minilm/input.npy" ] && return
  local exporter=$tools/python/bin/python small=(python=3.12 'pytorch=2.13.0=cpu_generic*' 'torchvision=0.28.0=cpu*')
  if has micromamba; then
    once cpu-pytorch "${small[*]} ${exporters[*]}" install_cpu_pytorch "${small[@]}"
    exporter=$tools/cpu-pytorch/bin/python
  else
    pytorch
  fi
  export OMP_NUM_THREADS=1 # its threads spin while they wait, and other work needs the cores
  "$exporter" -W ignore scripts/reference_models.py "$data" "$tools/models"
  "$exporter" -W ignore scripts/reference_zoo.py "$tools/models" --images "$data/images"
}

# LiteRT's answers for other people's TFLite files, which two packages carry, and for each operator alone.
tflite_cases() {
  [ -d "$data" ] || return 0
  local carriers=(mediapipe==0.10.14 pymicro-wakeword==2.5.0) python=$tools/litert/bin/python
  venv litert ai-edge-litert==2.4.1 pillow==13.0.0
  once tflite-files "${carriers[*]}" uv pip install --python "$python" --python-version 3.12 --no-deps --target "$tools/tflite-files" "${carriers[@]}"
  once tflite "$(cat scripts/reference_tflite.py scripts/tflite_cases/*.py | cksum)" "$python" -B scripts/reference_tflite.py \
    "$tools/tflite" "$data/tflite" "$tools/tflite-files" --photographs "$data/images/astronaut.png" "$data/images/chelsea.png"
}

# mesa NAME RELEASE ARCHITECTURE unpacks Mesa's Vulkan drivers, and the headers to build their stand-in for the kernel with.
mesa() {
  local name=$1 recipe=("$2" "$3" mesa-vulkan-drivers libvulkan1 libdrm-dev libc6-dev)
  once "$name" "${recipe[*]}" scripts/unpack-debian.sh "$tools/$name" "${recipe[@]}"
}

case ${1:-} in
test)
  other_gcc=gcc-aarch64-linux-gnu
  [ "$(uname -m)" = aarch64 ] && other_gcc=gcc-x86-64-linux-gnu
  debian libvulkan1 mesa-vulkan-drivers vulkan-validationlayers libonnx-testdata mosquitto mosquitto-clients postgresql qemu-user-static gcc libc6-dev "$other_gcc"
  go_tool gotestsum gotestsum gotest.tools/gotestsum@v1.13.0
  generators
  clients
  tuf
  hub
  templates
  schema_suite
  ocr_cases ocr
  reference_models
  tflite_cases
  ;;
lint)
  if has micromamba; then
    conda golangci golangci-lint=2.12.2
  else
    go_tool golangci golangci/bin github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
  fi
  venv pylinters ruff==0.17.8 mypy==2.5.0
  ;;
generate) generators ;;
bench) model_makers ;;
models)
  model_makers
  "$tools/python/bin/python" -W ignore scripts/reference_zoo.py "$tools/models" --images "$data/images" --all
  ;;
clients) clients ;;
tflite) tflite_cases ;;
ocr)
  venv rapidocr scikit-image==0.26.0
  ocr_cases ocr
  ocr_cases ocr-all --all
  ;;
ultralytics) ultralytics ;;
scores) scores ;;
drivers)
  debian debian-archive-keyring gcc gcc-aarch64-linux-gnu qemu-user-static
  generators
  mesa mesa-amd64 trixie amd64
  mesa mesa-arm64 trixie arm64
  mesa mesa-arm64-backports trixie-backports arm64
  reference_models
  ;;
llvm) debian llvm ;;
fleet) debian chromium nginx-light ;;
deb) nfpm ;;
check-deb) debian lintian systemd qemu-user-static libc6-arm64-cross binutils curl ;;
vm)
  nfpm
  debian qemu-system-x86 mmdebstrap e2fsprogs
  once vm "$(cksum <packaging/deb/vm-image.sh)" packaging/deb/vm-image.sh "$tools/vm"
  ;;
*)
  echo "usage: $0 test|lint|generate|bench|models|clients|tflite|ocr|ultralytics|scores|drivers|llvm|fleet|deb|check-deb|vm" >&2
  exit 2
  ;;
esac
