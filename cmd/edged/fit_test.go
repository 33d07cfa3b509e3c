package main

import (
	"errors"
	"os"
	"testing"

	"edged/internal/testenv"
)

func TestFit(t *testing.T) {
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	small, faces, stories := read(testenv.SmallModel()), read(testenv.Shared(t, "models/ultraface-rfb-320.onnx")), read(testenv.Shared(t, "models/stories260K.gguf"))
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("r", 0o700), os.WriteFile("r/a.onnx", faces, 0o600), os.WriteFile("r/b.onnx", small, 0o600),
		os.WriteFile("m.gguf", stories, 0o600), os.WriteFile("cut.onnx", small[:99], 0o600),
		os.WriteFile("r/model.toml", []byte("name = 'm'\nversion = '1'\n[[variant]]\nname = 'a'\nfile = 'a.onnx'\n[[variant]]\nname = 'b'\nfile = 'b.onnx'"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	replay(t, []transcript{
		{"fit r/b.onnx --backend cpu", 0, `on cpu(?s:.*)weights +\d(?s:.*)It fits(?s:.*)is free now`},
		{"fit r --board Orin-Nano", 0, `a would run on vulkan in fp16: Jetson Orin Nano(?s:.*)host and the GPU share(?s:.*)ladder needs .* It fits`},
		{"fit r/model.toml --board pi4 --backend cpu --memory 72MiB --json", 0, `"loaded":\["b"\].*"fits":false,"advice":\["free `},
		{"fit r --board orin-nano --gpu-budget 1mb", 0, `% of the weights run on the CPU, to fit a GPU budget of 977 KiB`},
		{"fit m.gguf --backend cpu --slots 16 --memory 84MiB", 1, `KV cache +\d(?s:.*)shorten the context to \d+\n  - use one slot(?s:.*)m.gguf does not fit`},
		{"fit m.gguf --backend cpu --context 100 --slots 1 --json", 0, `"kv_cache_bytes":64000,`},
		{"fit m.gguf --board pi9", 2, `choose from agx-orin`},
		{"fit m.gguf --memory 512", 2, `with its unit`},
		{"fit m.gguf --gpu-budget 0GiB", 2, `above zero`},
		{"fit r --context 9", 2, `for a language model`},
		{"fit r/b.onnx --backend cpu --shape image=1,2", 2, `no input "image" that takes`},
		{"fit cut.onnx --backend cpu", 1, `cut.onnx: truncated`},
		{"fit absent", 1, `no such file`},
	})
}
