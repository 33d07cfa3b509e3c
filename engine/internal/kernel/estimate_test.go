//go:build soak

package kernel

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// innerLoop returns the built instructions of a product's main loop, which starts with the last prefetch.
func innerLoop(t *testing.T, binary, routine string) (loop []string) {
	listing := output(t, exec.Command(program(t, "llvm-objdump"), "--no-show-raw-insn", "--no-leading-addr", "--mattr=+dotprod",
		"--disassemble-symbols=edged/engine/internal/kernel."+routine+".abi0", binary))
	for line := range strings.Lines(listing[max(strings.LastIndex(listing, "prfm"), 0):]) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "b.ge") {
			return append(loop, "b.ge .")
		}
		loop = append(loop, line)
	}
	t.Fatalf("there is no loop in:\n%s", listing)
	return nil
}

// multipliesPerCycle is what llvm-mca's model of a Cortex-A76 makes of a loop.
func multipliesPerCycle(t *testing.T, loop []string) float64 {
	const rounds = 300
	mca := exec.Command(program(t, "llvm-mca"), "-mtriple=aarch64", "-mcpu=cortex-a76", fmt.Sprint("-iterations=", rounds))
	mca.Stdin = strings.NewReader(strings.Join(loop, "\n"))
	cycles, _ := strconv.ParseFloat(regexp.MustCompile(`Total Cycles: +(\d+)`).FindStringSubmatch(output(t, mca))[1], 64)
	return rounds * float64(len(multiplies(loop))) / cycles
}

func multiplies(loop []string) []string {
	return slices.DeleteFunc(slices.Clone(loop), func(line string) bool { return !strings.HasPrefix(line, "fmla") })
}

func TestSoakTheProductsLoopIsNearTheModelsPeak(t *testing.T) {
	loop := innerLoop(t, filepath.Join(arm64Tests(t, "."), "kernel.test"), "neonMultiply6x16")
	var independent []string
	for sum := range 30 {
		independent = append(independent, fmt.Sprintf("fmla v%d.4s, v30.4s, v31.4s", sum))
	}
	rate, peak := multipliesPerCycle(t, loop), max(multipliesPerCycle(t, independent), multipliesPerCycle(t, multiplies(loop)))
	t.Logf("%d of its %d instructions multiply: %.3f a cycle, %.1f%% of the model's peak of %.3f", len(multiplies(loop)), len(loop), rate, 100*rate/peak, peak)
	if rate < 0.85*peak {
		t.Error("that is below 85%")
	}
}

func TestSoakEncodingsAreWhatTheirCommentsSay(t *testing.T) {
	source, err := os.ReadFile("generated_neon_arm64.s")
	if err != nil {
		t.Fatal(err)
	}
	words := regexp.MustCompile(`WORD \$0x(\w+) // (.*)`).FindAllStringSubmatch(string(source), -1)
	var spelt strings.Builder
	for _, word := range words {
		fmt.Fprintln(&spelt, word[2])
	}
	assembler := exec.Command(program(t, "llvm-mc"), "-triple=aarch64", "-mattr=+dotprod", "-show-encoding")
	assembler.Stdin = strings.NewReader(spelt.String())
	encoded := regexp.MustCompile(`\[0x(..),0x(..),0x(..),0x(..)\]`).FindAllStringSubmatch(output(t, assembler), -1)
	if len(words) == 0 || len(encoded) != len(words) {
		t.Fatalf("%d instructions gave %d encodings", len(words), len(encoded))
	}
	for i, b := range encoded {
		if want := b[4] + b[3] + b[2] + b[1]; words[i][1] != want {
			t.Fatalf("%s is encoded as %s, want %s", words[i][2], words[i][1], want)
		}
	}
}
