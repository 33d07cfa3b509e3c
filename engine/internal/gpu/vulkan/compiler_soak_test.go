//go:build soak

package vulkan

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
	"edged/internal/testenv"
)

// A driver needs its own libraries, and perhaps an emulator. So this test program is started again with this variable set,
// and then compiles what it is sent, as lines of JSON.
const compilerVariable = "EDGED_TEST_COMPILER"

func init() {
	if os.Getenv(compilerVariable) == "" {
		return
	}
	if err := serveCompiles(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

// greeting is the compiler's first line.
type greeting struct {
	Description
	Offered     *dispatch.MatrixUnits
	PrefersHalf bool
}

type compileResult struct {
	Took      time.Duration // of processor time
	Abandoned bool
	Failure   string
	spills    int // -1 unless the driver tells
}

func serveCompiles() error {
	d, err := openUnprobed(nil) // the rest of the probe needs a GPU to run on
	if err != nil {
		return err
	}
	d.compiled.full.Store(true)
	for range 2 { // the first loads the compiler
		if d.found.Compile, err = d.timeSampleLayer(); err != nil {
			return err
		}
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	err = out.Encode(greeting{Description: d.Describe(), Offered: d.matrix, PrefersHalf: d.PrefersHalf()})
	for err == nil && in.More() {
		var order compileOrder
		if err := in.Decode(&order); err != nil {
			return err
		}
		result := compileWithin(d, order)
		if err = out.Encode(result); result.Abandoned {
			break
		}
	}
	return err
}

func compileWithin(d *Device, order compileOrder) compileResult {
	start, done := processTime(), make(chan error, 1)
	go func() {
		var compiled vk.Pipeline
		err := d.createPipeline(order.Kernel, order.Constants, &compiled)
		d.api.DestroyPipeline(d.handle, compiled)
		done <- err
	}()
	for processTime()-start <= order.Limit {
		select {
		case err := <-done:
			if err != nil {
				return compileResult{Failure: err.Error()}
			}
			return compileResult{Took: processTime() - start}
		case <-time.After(100 * time.Millisecond):
		}
	}
	return compileResult{Took: processTime() - start, Abandoned: true}
}

func processTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}

// system is a folder of Debian's libraries for one architecture, which scripts/tools.sh unpacks.
type system struct {
	folder, architecture string
	machine, loader      string // as gcc and glibc name them
	processor            string // to emulate
}

func amd64System(folder string) system {
	return system{folder: folder, architecture: "amd64", machine: "x86_64", loader: "ld-linux-x86-64.so.2", processor: "max"}
}

// A newer processor would check Debian's signed return addresses, which is many times slower to emulate.
func arm64System(folder string) system {
	return system{folder: folder, architecture: "arm64", machine: "aarch64", loader: "ld-linux-aarch64.so.1", processor: "cortex-a72"}
}

func (s system) isEmulated() bool { return s.architecture != runtime.GOARCH }

var buildLock sync.Mutex

// build runs a command, unless the file that it makes is there already.
func build(t *testing.T, file string, command *exec.Cmd) {
	t.Helper()
	if _, err := os.Stat(file); err == nil {
		return
	}
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command.Args, err, out)
	}
}

// commandLine builds this test program and the kernel's stand-in into work, and returns how to run the one with the other.
func (s system) commandLine(t *testing.T, work string, withStandIn bool) []string {
	buildLock.Lock()
	defer buildLock.Unlock()
	root, triplet := testenv.Tool(t, s.folder), s.machine+"-linux-gnu"
	libraries := filepath.Join(root, "usr/lib", triplet)
	line := []string{filepath.Join(libraries, s.loader), "--library-path", libraries}
	if s.isEmulated() {
		line = append([]string{testenv.Program(t, "qemu-"+s.machine+"-static", "qemu-user-static")}, line...)
	}
	if withStandIn {
		standIn := filepath.Join(work, s.folder+".so")
		build(t, standIn, exec.Command(testenv.Program(t, triplet+"-gcc", "gcc-"+strings.ReplaceAll(triplet, "_", "-")),
			"-shared", "-fPIC", "-nostdlib", "-Wall", "-Werror", "--sysroot", root, "-I=/usr/include/libdrm", "-I=/usr/include/"+triplet,
			"-o", standIn, "testdata/kernel_stand_in.c"))
		line = append(line, "--preload", standIn)
	}
	program := filepath.Join(work, s.architecture+".test")
	command := exec.Command("go", "test", "-c", "-tags", "soak", "-o", program)
	command.Env = append(os.Environ(), "GOARCH="+s.architecture, "CGO_ENABLED=0")
	build(t, program, command)
	return append(line, program)
}

// compiler is a real driver in a process of its own.
type compiler struct {
	greeting
	line, environment []string

	process *exec.Cmd // nil after it has ended
	orders  *json.Encoder
	replies *bufio.Scanner
}

func startCompiler(t *testing.T, work string, g gpu) *compiler {
	t.Helper()
	manifests, _ := filepath.Glob(filepath.Join(testenv.Tool(t, g.folder), "usr/share/vulkan/icd.d", g.manifest+"_icd*.json"))
	c := &compiler{
		line: g.commandLine(t, work, strings.HasPrefix(g.posing, "STAND_IN_GPU=")),
		environment: []string{
			compilerVariable + "=1", g.posing, "EDGED_CACHE_DIR=" + t.TempDir(), "VK_DRIVER_FILES=" + strings.Join(manifests, ":"),
			"VK_LOADER_LAYERS_DISABLE=~all~", "MESA_SHADER_CACHE_DISABLE=true", "V3D_DEBUG=shaderdb",
			"QEMU_CPU=" + g.processor,
		},
	}
	t.Cleanup(c.stop)
	if err := c.start(); err != nil {
		t.Fatal(err)
	}
	if c.Driver != g.driver || !strings.Contains(c.Name, g.device) {
		t.Fatalf("it opened %q of %q, and not %q of %q", c.Name, c.Driver, g.device, g.driver)
	}
	return c
}

func (c *compiler) start() error {
	process := exec.Command(c.line[0], c.line[1:]...)
	process.Env = c.environment
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	process.Stderr = process.Stdout
	if err := cmp.Or(inErr, outErr, process.Start()); err != nil {
		return err
	}
	c.process, c.orders, c.replies = process, json.NewEncoder(in), bufio.NewScanner(out)
	_, err := c.read(&c.greeting)
	return err
}

func (c *compiler) stop() {
	if c.process != nil {
		_ = c.process.Process.Kill() // it may have ended already
		_ = c.process.Wait()
		c.process = nil
	}
}

// read decodes the next reply, and returns what the driver printed before it.
func (c *compiler) read(reply any) (printed string, _ error) {
	for c.replies.Scan() {
		if line := c.replies.Bytes(); json.Valid(line) {
			return printed, json.Unmarshal(line, reply)
		}
		printed += c.replies.Text() + "\n"
	}
	return printed, fmt.Errorf("the compiler's process ended, saying: %.2000s", printed)
}

var spillCount = regexp.MustCompile(`(\d+):\d+ spills:fills`)

// compile starts the driver again if the last pipeline ended it.
func (c *compiler) compile(order compileOrder) compileResult {
	if c.process == nil {
		if err := c.start(); err != nil {
			return compileResult{Failure: err.Error()}
		}
	}
	result := compileResult{spills: -1}
	sendErr := c.orders.Encode(order)
	printed, readErr := c.read(&result)
	if err := cmp.Or(readErr, sendErr); err != nil {
		result.Failure = err.Error()
	}
	if result.Abandoned || result.Failure != "" {
		c.stop()
	}
	if found := spillCount.FindStringSubmatch(printed); found != nil {
		result.spills, _ = strconv.Atoi(found[1]) // it is only digits
	}
	return result
}
