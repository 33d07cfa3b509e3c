package survey

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"edged/engine"
	"edged/engine/synthetic"
	"edged/internal/human"
	"edged/internal/protocol/boardreport"
	"edged/release/fit"
)

// slice is how long one request to answer keeps answering.
const slice = 100 * time.Millisecond

// Probe is the body of a process that a report started, which does all that could crash, hang or heat the board.
func Probe() error {
	requests := gob.NewDecoder(os.NewFile(requestsFD, "requests"))
	replies := gob.NewEncoder(os.NewFile(repliesFD, "replies"))
	var sending sync.Mutex
	send := func(r reply) error {
		sending.Lock()
		defer sending.Unlock()
		return replies.Encode(r)
	}
	defer synthetic.ObserveCompiles(func(e synthetic.CompileEvent) {
		_ = send(reply{Compile: &compileNews{Shader: e.Shader, Finished: e.Finished, Seconds: e.Took.Seconds()}}) // the step's own reply fails too
	})()

	var b bench
	for {
		var r request
		if err := requests.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errors.New("only 'edged report' starts probes")
		}
		result, err := b.do(r)
		if err != nil {
			result.Error = err.Error()
		}
		if err := send(result); err != nil {
			return err
		}
	}
}

// bench holds a probe's one model.
type bench struct{ model synthetic.Model }

func (b *bench) do(r request) (reply, error) {
	switch r.Step {
	case describeCPU:
		return reply{ReferenceRate: synthetic.ReferenceRate()}, nil
	case describeGPU:
		return describeDriver()
	case generate:
		return writeModel(r.Path, func(to io.Writer) (synthetic.Example, error) { return synthetic.Write(to, r.Spec) })
	case openLoad:
		if _, err := writeModel(r.Path, func(to io.Writer) (synthetic.Example, error) { return synthetic.WriteLoad(to, r.Spec.Small) }); err != nil {
			return reply{}, err
		}
		return b.open(r)
	case open:
		return b.open(r)
	case answer:
		return repeat(b.model.Answer)
	case prompt:
		return repeat(b.model.(*synthetic.Language).Prompt)
	case check:
		return b.check()
	case finish:
		return b.finish(r)
	}
	return reply{}, fmt.Errorf("there is no step %q", r.Step)
}

func describeDriver() (reply, error) {
	d, err := synthetic.DescribeGPU()
	if err != nil {
		return reply{}, err
	}
	details := []string{
		fmt.Sprintf("Kind: %s, vendor %#04x, product %#04x", d.Kind, d.VendorID, d.DeviceID),
		fmt.Sprintf("Driver: %s %s, Vulkan %s", d.Driver, d.DriverVersion, d.VulkanVersion),
		fmt.Sprintf("Limits: %d threads and %s of shared memory in a workgroup, %s in a buffer, %d bits in a timestamp",
			d.MaxThreads, human.Bytes(d.SharedBytes), human.Bytes(d.MaxBufferBytes), d.TimestampBits),
		"fp16 arithmetic: " + map[bool]string{true: "yes", false: "no"}[d.HalfArithmetic],
		"Cooperative matrices: " + d.Matrices,
	}
	return reply{Backend: boardreport.Backend{Name: boardreport.Vulkan, Device: d.Name, Details: details, Software: d.Kind == "software"}}, nil
}

func examplePath(modelPath string) string { return modelPath + ".example" }

// writeModel leaves a model and its example for the probes that follow.
func writeModel(path string, write func(io.Writer) (synthetic.Example, error)) (reply, error) {
	var example synthetic.Example
	size, err := create(path, func(to io.Writer) (err error) {
		example, err = write(to)
		return err
	})
	if err == nil {
		_, err = create(examplePath(path), func(to io.Writer) error { return gob.NewEncoder(to).Encode(example) })
	}
	if err != nil {
		return reply{}, fmt.Errorf("%w; set TMPDIR to a folder with 250 MiB free", err)
	}
	return reply{MultiplyAdds: example.MultiplyAdds, PromptMultiplyAdds: example.PromptMultiplyAdds, FileBytes: size}, nil
}

func create(path string, write func(io.Writer) error) (size int64, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	if err = write(file); err == nil {
		size, err = file.Seek(0, io.SeekCurrent)
	}
	return size, errors.Join(err, file.Close())
}

func (b *bench) open(r request) (reply, error) {
	file, err := os.Open(examplePath(r.Path))
	if err != nil {
		return reply{}, err
	}
	defer file.Close()
	var example synthetic.Example
	if err := gob.NewDecoder(file).Decode(&example); err != nil {
		return reply{}, err
	}
	b.model, err = synthetic.Open(r.Path, example, engine.Options{Backend: r.Backend, Precision: r.Precision})
	if err != nil {
		return reply{}, err
	}
	fit.LimitGarbage() // as a worker does
	return b.describe(), nil
}

func (b *bench) check() (reply, error) {
	deviation, err := b.model.Check()
	if err != nil {
		return reply{}, err
	}
	r := b.describe()
	r.Deviation = deviation
	return r, nil
}

func (b *bench) describe() reply {
	r := reply{Backend: boardreport.Backend{Name: b.model.Backend(), Device: b.model.Device()}, Precision: b.model.Precision()}
	r.HostBytes, r.GPUBytes = b.model.Memory()
	if chosen, hasReason := b.model.(interface{ Choice() string }); hasReason {
		r.Reason = chosen.Choice()
	}
	return r
}

// finish sets the most memory that this process has held beside what 'edged fit' says of its model.
func (b *bench) finish(r request) (result reply, err error) {
	_, _ = fmt.Sscan(valueIn("/proc/self/status", "VmHWM", ":"), &result.PeakBytes) // zero stands for unknown
	result.PeakBytes <<= 10
	b.model.Close()
	options := engine.LanguageOptions{Options: engine.Options{Backend: r.Backend, Precision: r.Precision}, Context: synthetic.LanguageContext}
	estimate, err := engine.Fit(r.Path, engine.FitOptions{LanguageOptions: options})
	result.FitBytes = estimate.Host.Peak()
	if estimate.Unified {
		result.FitBytes += estimate.GPU.Peak()
	}
	return result, err
}

func repeat(work func() error) (r reply, err error) {
	began := time.Now()
	for err == nil && time.Since(began) < slice {
		err = work()
		r.Answers++
	}
	r.Seconds = time.Since(began).Seconds()
	return r, err
}
