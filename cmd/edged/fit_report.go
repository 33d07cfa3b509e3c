package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"edged/engine"
	"edged/internal/cli"
	"edged/internal/human"
	"edged/release/fit"
)

type fitReport struct {
	Fits        bool         `json:"fits"`
	MemoryBytes int64        `json:"memory_bytes"`
	FreeBytes   int64        `json:"free_bytes"`
	Assumed     bool         `json:"assumed"` // rather than measured
	LadderBytes int64        `json:"ladder_bytes"`
	Loaded      []string     `json:"loaded"`
	Variants    []variantFit `json:"variants"`
}

type variantFit struct {
	Name      string   `json:"name"`
	Backend   string   `json:"backend"`
	Device    string   `json:"device"`
	Precision string   `json:"precision"`
	Choice    string   `json:"choice,omitempty"`
	Overflow  string   `json:"overflow,omitempty"`
	Unified   bool     `json:"unified"`
	Host      parts    `json:"host"`
	GPU       parts    `json:"gpu"`
	GPUBudget int64    `json:"gpu_budget_bytes"`
	PeakBytes int64    `json:"peak_bytes"` // of the host's memory
	Fits      bool     `json:"fits"`
	Advice    []string `json:"advice,omitempty"`
}

type parts struct {
	Weights     int64 `json:"weights_bytes"`
	Activations int64 `json:"activations_bytes"`
	Cache       int64 `json:"kv_cache_bytes"`
	Overhead    int64 `json:"overhead_bytes"`
	Loading     int64 `json:"loading_bytes"`
	Kernels     int64 `json:"kernels_bytes"`
}

func (p parts) column() [7]int64 {
	return [...]int64{p.Weights, p.Activations, p.Cache, p.Kernels, p.Overhead, p.Loading, engine.Footprint(p).Peak()}
}

func describeFit(name string, e engine.Estimate) variantFit {
	return variantFit{Name: name, Backend: e.Backend, Device: e.Device, Precision: e.Precision, Choice: e.Choice, Overflow: e.Overflow,
		Unified: e.Unified, Host: parts(e.Host), GPU: parts(e.GPU), GPUBudget: e.GPUBudget, PeakBytes: fit.Pool(e).Peak()}
}

func (r fitReport) print(out io.Writer) error {
	var text strings.Builder
	for _, v := range r.Variants {
		v.print(&text, r.FreeBytes)
	}
	if len(r.Variants) > 1 {
		fmt.Fprintf(&text, "The whole ladder needs %s.", human.Bytes(r.LadderBytes))
		if len(r.Loaded) == len(r.Variants) {
			text.WriteString(" It fits.")
		} else if r.Fits {
			fmt.Fprintf(&text, " A device would load only %s.", cli.Cell(strings.Join(r.Loaded, ", ")))
		}
		text.WriteString("\n")
	}
	source := "is free now"
	if r.Assumed {
		source = "is taken to be free"
	}
	fmt.Fprintf(&text, "Of %s of memory, %s %s for models.\n", human.Bytes(r.MemoryBytes), human.Bytes(r.FreeBytes), source)
	_, err := io.WriteString(out, text.String())
	return err
}

func (v variantFit) print(out *strings.Builder, free int64) {
	fmt.Fprintf(out, "%s would run on %s in %s: %s\n", cli.Cell(v.Name), v.Backend, v.Precision, cli.Cell(v.Device))
	if v.Choice != "" {
		fmt.Fprintf(out, "With --backend auto, %s.\n", cli.Cell(v.Choice))
	}
	if v.Overflow != "" {
		fmt.Fprintf(out, "%s.\n", cli.Cell(v.Overflow))
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(label, host, gpu string) {
		if fmt.Fprintf(w, "%-14s\t%s\t", label, host); v.Backend != "cpu" {
			fmt.Fprintf(w, "%s\t", gpu)
		}
		fmt.Fprintln(w)
	}
	row("", "host", "GPU")
	for i, label := range []string{"weights", "activations", "KV cache", "kernels", "overhead", "while loading", "peak"} {
		if host, gpu := v.Host.column()[i], v.GPU.column()[i]; host+gpu > 0 {
			row(label, human.Bytes(host), human.Bytes(gpu))
		}
	}
	if !v.Unified {
		row("free", human.Bytes(free), human.Bytes(v.GPUBudget))
	}
	_ = w.Flush() // a Builder does not fail
	verdict, pool := "It fits", ""
	if !v.Fits {
		verdict = "It does not fit"
	}
	if v.Unified {
		pool = " of the memory that the host and the GPU share"
	}
	fmt.Fprintf(out, "%s: it needs %s%s, and %s is free.\n", verdict, human.Bytes(v.PeakBytes), pool, human.Bytes(free))
	if len(v.Advice) > 0 {
		fmt.Fprintf(out, "Do one of these:\n  - %s\n", strings.Join(v.Advice, "\n  - "))
	}
	fmt.Fprintln(out)
}
