package logbook

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"edged/agent/internal/redact"
	"edged/internal/durable"
	"edged/internal/format"
	"edged/internal/protocol/diagnosis"
)

const (
	// runningFile exists while a daemon runs. It has a line for the run, and then whatever the daemon printed as it crashed.
	runningFile = "running"
	// crashFile has the lines that led up to the last crash, so that no later lines push them out.
	crashFile = "crash.jsonl"

	leadUpBytes, maxTraceBytes = 32 << 10, 64 << 10
	// traceHeadLines of a crash's trace go in the log too. They have its cause, and the goroutine that met it.
	traceHeadLines = 20
)

// run is the first line of runningFile.
type run struct {
	Boot string `json:"boot"`
}

func thisRun() run {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, a power cut looks like a kill
	return run{Boot: strings.TrimSpace(string(id))}
}

func markRunning(dir string, catchCrash bool) error {
	head, err := format.Marshal(version, thisRun())
	if err != nil {
		return err
	}
	if err := durable.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, runningFile)
	if err := durable.WriteFile(path, append(head, '\n'), 0o600); err != nil || !catchCrash {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return debug.SetCrashOutput(file, debug.CrashOptions{})
}

// recordCrash writes crashFile if the last run did not stop cleanly, and returns the lines that the log should have about that.
func recordCrash(dir string) []byte {
	file, err := os.Open(filepath.Join(dir, runningFile))
	if err != nil {
		return nil
	}
	defer file.Close()
	at := time.Now()
	if info, err := file.Stat(); err == nil {
		at = info.ModTime()
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxTraceBytes)) // even a part says what happened
	head, output, _ := bytes.Cut(content, []byte("\n"))
	trace := traceLines(at, string(output))

	var last run
	_ = format.Unmarshal(head, version, &last) // a damaged one is most likely from a power cut
	verdict := "the last run was killed, as by SIGKILL or for want of memory"
	switch {
	case len(trace) > 0:
		cause, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
		verdict = "the last run crashed: " + cleanOutput(cause)
	case last != thisRun():
		verdict = "the last run was cut off by a loss of power, or a reset of the board"
	}
	ending := encode(time.Now(), diagnosis.Error, diagnosis.FromDaemon, verdict)

	record := slices.Concat(lastLines(readStored(dir), leadUpBytes), bytes.Join(trace, nil), ending)
	_ = durable.WriteFile(filepath.Join(dir, crashFile), record, 0o600) // the log itself still tells of it
	return append(bytes.Join(trace[:min(len(trace), traceHeadLines)], nil), ending...)
}

func traceLines(at time.Time, output string) (lines [][]byte) {
	size := 0
	for text := range strings.Lines(output) {
		text = cleanOutput(text)
		if text == "" {
			continue
		}
		line := encode(at, diagnosis.Error, diagnosis.FromCrash, text)
		size += len(line)
		if size > maxTraceBytes {
			break
		}
		lines = append(lines, line)
	}
	return lines
}

// cleanOutput prepares a line that a process printed. It is empty for one that is not worth keeping.
func cleanOutput(line string) string {
	line, _, _ = strings.Cut(line, " fp=0x") // where a frame lay is of no use without the memory
	line = redact.TraceLine(strings.TrimRight(line, " \t\r\n\x00"))
	return strings.ReplaceAll(line, "\t", "    ")
}
