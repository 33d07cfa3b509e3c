export CGO_ENABLED := 0
export EDGED_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/edged-tools

VERSION ?= $(shell scripts/version.sh)
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
FUZZTIME ?= 30s
PYTHON_SOURCES = $(shell find bench examples fleet-sim scripts -name '*.py')

.PHONY: build demo install test vet lint lint-tools race race-all fuzz bench tools generate clean
.NOTPARALLEL:

build:
	go build -ldflags '-s -w -X edged/internal/cli.Version=$(VERSION)' -o bin/ ./cmd/edged ./cmd/edgectl ./fleet-sim

demo: build
	bin/fleet-sim demo

install: build
	install -D -t '$(DESTDIR)$(PREFIX)/bin' bin/edged bin/edgectl bin/fleet-sim

tools:
	scripts/tools.sh test

# Packages start in the order given, so the slowest come first.
test: tools
	scripts/test.sh ./engine/internal/gpu/vulkan ./e2e ./...

.PHONY: test-models
test-models: tools
	scripts/tools.sh models
	EDGED_TEST_MODELS='$(EDGED_TOOLS)/models' EDGED_TEST_NETWORKS=100 go test ./engine/... -tags soak -run 'RealModels|TFLiteModels|RandomNetworks|OwnCases|EveryAlternative|SoakEveryOperator' -timeout 2h -p 1

# The race detector needs cgo, which also takes purego down its other path.
# SQLite is left uninstrumented: it would take minutes to compile, and database/sql never shares a connection.
RACE = CGO_ENABLED=1 scripts/test.sh -race '-gcflags=modernc.org/...=-race=false -dwarf=false -l'

# The link's tests and the controller's others need NATS, which is too slow to compile for CI.
# The governor starts no goroutine. The tests in LONG_RUNS make a real model work long, which instrumenting slows tenfold.
# The survey's tests compute for a minute under it, so only race-all has them.
LONG_RUNS = TestTheOpenAIPackage|TestOpenAIsClient|TestAStalledChatStream
race: tools
	$(RACE) -skip '$(LONG_RUNS)' $$(go list ./agent/... | grep -vE '/(link|governor|survey)$$') ./fleet/internal/coordinator ./fleet/internal/devices ./fleet/internal/rollout

race-all: tools
	$(RACE) ./agent/... ./fleet/... ./engine ./ota/... ./task/chat ./telemetry/...

# The tag brings in the soaks, which nothing else in CI compiles.
vet:
	GOARCH=amd64 go vet -tags soak ./...
	GOARCH=arm64 go vet -tags soak ./...
	GOARCH=arm64 go build ./...

lint-tools:
	scripts/tools.sh lint

# Its cache names files by absolute path, so checkouts that share one are handed each other's findings.
lint: export GOLANGCI_LINT_CACHE = $(EDGED_TOOLS)/lint-cache/$(firstword $(shell pwd | cksum))
lint: lint-tools vet
	go mod tidy -diff
	GOGC=300 GOMEMLIMIT=4GiB '$(EDGED_TOOLS)/golangci/bin/golangci-lint' run
	'$(EDGED_TOOLS)/pylinters/bin/ruff' check $(PYTHON_SOURCES)
	'$(EDGED_TOOLS)/pylinters/bin/ruff' format --check $(PYTHON_SOURCES)
	'$(EDGED_TOOLS)/pylinters/bin/mypy' $(PYTHON_SOURCES)

.PHONY: soak-ocr
soak-ocr:
	scripts/tools.sh ocr
	EDGED_TEST_OCR='$(EDGED_TOOLS)/ocr-all' go test ./task/ocr -run 'RapidOCR|ONNXRuntime' -count 1 -timeout 1h -v
	EDGED_TEST_BACKEND=vulkan go test ./task/ocr -run ONNXRuntime -count 1 -timeout 1h -v

.PHONY: soak-governor
soak-governor:
	go test ./fleet-sim/internal/thermal ./agent -tags soak -run 'TestSoakTheWholeComparison|TestSoakFaults' -timeout 1h -v

.PHONY: bench-api soak-api
bench-api:
	go test ./agent ./agent/internal/api -run '^$$' -bench 'SocketOverhead|Refusal' -benchtime 3s

soak-api:
	go test ./agent -tags soak -run TestSoakRequests -timeout 1h -v

.PHONY: deb check-deb soak-vm soak-idle soak-builds
deb:
	scripts/tools.sh deb
	rm -rf dist
	packaging/deb/build.sh '$(VERSION)' dist amd64 arm64

check-deb: deb tools
	scripts/tools.sh check-deb
	packaging/deb/check.sh '$(VERSION)' dist

soak-idle:
	go test ./e2e -tags soak -run TestSoakIdleFootprint -v

soak-builds:
	go test ./e2e -tags soak -run TestSoakBadBuilds -v

soak-vm:
	scripts/tools.sh vm
	go test ./e2e -tags soak -run TestSoakPackageInAVirtualMachine -timeout 1h -v

.PHONY: soak-updates soak-upgrade
soak-upgrade:
	go test ./e2e -tags soak -run TestSoakUpgrade -count 1 -v

soak-updates: tools
	go test ./e2e -tags soak -run TestSoakUpdates -timeout 1h -v

# A seed sets the process's source of randomness, so the seeds are shared out between processes, one for each core.
SEEDS ?= 100000
.PHONY: soak-simulation
soak-simulation:
	go test ./fleet/internal/simulation -tags soak -run 'WithoutAFix' -count 1 -timeout 1h -v
	go test ./fleet/internal/simulation -c -o bin/simulation.test
	seq 0 1000 $$(($(SEEDS) - 1)) | GOMAXPROCS=1 GOGC=1000 xargs -P $$(nproc) -I FIRST bin/simulation.test -test.run BadDays -seed FIRST -seeds 1000

.PHONY: dashboard soak-fleet bench-fleet
dashboard: build
	bin/fleet-sim demo --stay

soak-fleet: tools
	scripts/tools.sh fleet
	go test ./fleet/internal/coordinator -tags soak -run 'Harmful|InAHundred|SteppedDown|SmallFleets' -timeout 1h
	go test ./e2e -tags soak -run '^TestFleet' -parallel 4 -timeout 1h
	EDGED_E2E_EXTERNAL=1 go test ./e2e -timeout 1h

.PHONY: soak-answers bench-shadow
soak-answers:
	go test ./fleet/internal/coordinator -tags soak -run 'WrongAnswers|OnChangingScenes' -timeout 1h -v | grep -E 'answers_test.go|^(ok|FAIL)'
	go test ./agent/internal/update -run OnChangingScenes -scenes 200 -timeout 1h -v | grep -E 'answers_test.go|^(ok|FAIL)'

bench-shadow:
	go test ./e2e -tags soak -run TestBenchShadowRuns -count 1 -timeout 1h -v | grep -E 'RESULT|^(ok|FAIL|=== RUN)'

bench-fleet:
	scripts/tools.sh fleet
	go test ./e2e -tags soak -run TestBenchFleet -count 1 -timeout 1h -v | grep -E 'RESULT|_test.go|^(ok|FAIL|---)'

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

bench: build
	scripts/tools.sh bench
	'$(EDGED_TOOLS)/python/bin/python' bench/compare.py $(BENCH_ARGS)

.PHONY: bench-cpu soak-cpu
bench-cpu: build
	scripts/tools.sh models
	'$(EDGED_TOOLS)/python/bin/python' bench/cpu.py --recorded '$(EDGED_TOOLS)/models' --work '$(EDGED_TOOLS)/bench-cpu' $(BENCH_ARGS)

soak-cpu: tools
	scripts/tools.sh llvm
	go test ./engine/internal/kernel -tags soak -run Soak -v
	EDGED_TEST_NETWORKS=3000 go test ./engine/internal/cpu -run TestNetworksMatch -timeout 1h

.PHONY: soak-ultralytics
soak-ultralytics: build
	scripts/tools.sh ultralytics
	'$(EDGED_TOOLS)/python/bin/python' scripts/ultralytics_agreement.py '$(EDGED_TOOLS)/ultralytics-exports'

.PHONY: bench-tflite
bench-tflite: build
	scripts/tools.sh tflite
	'$(EDGED_TOOLS)/litert/bin/python' bench/tflite.py '$(EDGED_TOOLS)/tflite' $(BENCH_ARGS)

.PHONY: bench-sizes
bench-sizes: tools
	go test ./engine -tags soak -run TestBenchSizes -count 1 -timeout 0 -v $(BENCH_ARGS) | grep -E 'RESULT|_test.go|^(ok|FAIL)'

.PHONY: bench-images
PHOTO ?= ../shared/data/images/astronaut.png
bench-images:
	scripts/tools.sh bench
	'$(EDGED_TOOLS)/python/bin/python' bench/images.py '$(PHOTO)'

generate:
	scripts/tools.sh generate
	go generate ./...

clean:
	rm -rf bin dist

.PHONY: bench-llm soak-llm
bench-llm:
	bench/llm.sh $(or $(BACKEND),vulkan)

soak-llm: tools
	bench/llm.sh prepare
	go test ./engine ./engine/internal/gpu/vulkan -tags soak -run 'Soak(Perplexity|Language|Architectures)' -timeout 1h -v

# DRIVERS picks among anv, radv and v3dv, or their GPUs, by a regular expression.
DRIVERS ?= .
CANDIDATES ?= 20s
.PHONY: soak-drivers
soak-drivers:
	scripts/tools.sh drivers
	go test ./engine/internal/gpu/vulkan -tags soak -run 'TestSoak(Drivers|TheProbe)/($(DRIVERS))' -count 1 -timeout 0 -v -candidates $(CANDIDATES)

.PHONY: bench-fit bench-placement
bench-fit: build
	scripts/tools.sh models
	bench/llm.sh prepare
	python3 bench/fit.py --tools '$(EDGED_TOOLS)' $(BENCH_ARGS)

bench-placement: build tools
	'$(EDGED_TOOLS)/python/bin/python' bench/placement.py $(BENCH_ARGS)

.PHONY: bench-detector
bench-detector: build
	scripts/tools.sh scores
	PATH='$(CURDIR)/bin':"$$PATH" '$(EDGED_TOOLS)/scores/bin/python' bench/detector.py ../shared/data $(BENCH_ARGS)

.PHONY: bench-optimize
bench-optimize: build tools
	scripts/tools.sh bench
	'$(EDGED_TOOLS)/python/bin/python' bench/optimize.py '$(EDGED_TOOLS)/models/resnet50/model.onnx' '$(EDGED_TOOLS)/bench-optimize'
