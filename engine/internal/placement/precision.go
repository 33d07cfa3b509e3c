package placement

import (
	"errors"
	"fmt"
	"os"
	"time"

	"edged/engine/internal/format"
	"edged/engine/internal/graph"
	"edged/engine/internal/source"
	"edged/engine/internal/tensor"
)

// A model that has gone to fp32 tries fp16 again once it has run for this many times as long as the
// change took. The wait doubles with each change, so changing takes a small and shrinking share of the time.
const firstPatience = 10

// forFile settles "auto" as fp32 for a model that needs it.
func (o Options) forFile(path string) Options {
	if o.Precision != "auto" && o.Precision != "" || o.Backend == "cpu" {
		return o
	}
	f, _ := format.Of(path) // reading the model reports what is wrong
	if f.NeedsFP32 != nil && f.NeedsFP32(path) {
		o.Precision = "fp32"
	}
	return o
}

// origin is where a model came from. Its weights are read again to change its precision, rather than kept twice.
type origin struct {
	path    string
	file    os.FileInfo
	options Options
}

func originOf(path string, options Options) origin {
	file, _ := os.Stat(path) // reading the model reports what is wrong
	return origin{path: path, file: file, options: options}
}

func (o origin) reload() (*source.Model, error) {
	now, err := os.Stat(o.path)
	if err != nil {
		return nil, err
	}
	if now.Size() != o.file.Size() || !now.ModTime().Equal(o.file.ModTime()) {
		return nil, fmt.Errorf("%s has changed since it was opened: open it again", o.path)
	}
	return source.Load(o.path)
}

// widening is the state of a model that "auto" has taken from fp16 to fp32.
type widening struct {
	active   bool
	patience time.Duration // of running time, from the latest change to the next try in fp16
	ran      time.Duration
}

// runInRange runs a request again in fp32 if its numbers were too large or too small for fp16.
func (m *Model) runInRange(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	w := &m.widening
	if w.active && w.ran > w.patience {
		w.ran = 0
		w.active = m.changePrecision(m.origin.options.Precision) != nil // fp32 serves meanwhile
	}
	began := time.Now()
	outputs, err := m.run(inputs)
	if w.active {
		w.ran += time.Since(began)
	}
	if errors.Is(err, graph.ErrStopped) || !m.runner.OutOfRange() {
		return outputs, err
	}
	// Wrong numbers can also make a later layer fail, so err is not to be believed either.
	began = time.Now()
	if err := m.changePrecision("fp32"); err != nil {
		return nil, fmt.Errorf("its numbers are too large or too small for fp16, and it cannot be loaded in fp32: %w", err)
	}
	*w = widening{active: true, patience: max(2*w.patience, firstPatience*time.Since(began))}
	return m.run(inputs)
}

// changePrecision frees the model before it loads it again, so that it stays within its GPU budget.
func (m *Model) changePrecision(precision string) error {
	began := time.Now()
	defer func() { m.guard.Compiling.Add(int64(time.Since(began))) }()
	loaded, err := m.origin.reload()
	if err != nil {
		return err
	}
	options := m.origin.options
	options.Precision = precision
	m.runner.Close()
	m.place, _ = offered(options) // it cannot fail, since the device is open
	if m.prepare(loaded, options) == nil {
		return nil
	}
	// Keeping the graph for this would have held the weights as they were read beside their rewritten forms.
	loaded, err = m.origin.reload()
	if err != nil {
		return err
	}
	m.runner.Source = loaded.Graph // each request now tries to make a plan, and reports what stops it
	return nil
}
