package selfupdate

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	minio "github.com/minio/selfupdate"

	"edged/internal/durable"
	"edged/release/manifest"
)

const (
	maxProgramBytes = 256 << 20 // selfupdate holds it in memory
	versionPatience = time.Minute
)

// Read describes the build in a verified release's folder, and returns its program's path.
// The signed manifest gives the program's SHA-256 as the name of its only variant.
func Read(dir, digest string, rollout int64) (Build, string, error) {
	m, err := manifest.Load(dir)
	if err != nil {
		return Build{}, "", err
	}
	if sum, err := hex.DecodeString(m.Variants[0].Name); m.Task != manifest.TaskAgent || err != nil || len(sum) != 32 {
		return Build{}, "", fmt.Errorf("%s is not a build of edged: push the program itself, or give the model another name", m.Name)
	}
	return Build{m.Version, digest, m.Variants[0].Name, rollout}, filepath.Join(dir, m.Variants[0].File()), nil
}

// stage copies a program to where the launcher looks, and makes sure that this device can run it.
func (f folder) stage(ctx context.Context, b Build, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() > maxProgramBytes {
		return fmt.Errorf("the program is larger than the limit of %d MiB", maxProgramBytes>>20)
	}
	sum, err := hex.DecodeString(b.SHA256)
	if err != nil {
		return err
	}
	target := f.program(&b)
	dir := filepath.Dir(target)
	if err := durable.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(dir, overdueFile)) // from an earlier trial, if there was one
	if err := minio.PrepareAndCheckBinary(file, minio.Options{TargetPath: target, TargetMode: 0o700, Checksum: sum}); err != nil {
		return fmt.Errorf("stage the program: %w", err)
	}
	// selfupdate's own commit never syncs, and leaves a moment with no file.
	prepared := filepath.Join(dir, "."+programName+".new")
	if err := syncFile(prepared); err != nil {
		return err
	}
	if err := checkVersion(ctx, prepared, b.Version); err != nil {
		return err
	}
	return durable.Rename(prepared, target)
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func checkVersion(ctx context.Context, program, want string) error {
	ctx, cancel := context.WithTimeout(ctx, versionPatience)
	defer cancel()
	for {
		ask := exec.CommandContext(ctx, program, "--version")
		ask.Env, ask.WaitDelay = []string{}, time.Second
		out, err := ask.CombinedOutput()
		switch {
		case errors.Is(err, syscall.ETXTBSY): // a worker that was being forked still had the file open
			time.Sleep(10 * time.Millisecond)
		case err != nil:
			return fmt.Errorf("it does not run on this device: %w: %.200q", err, out)
		case !slices.Contains(strings.Fields(string(out)), want):
			return fmt.Errorf("it is signed as version %s, but says %.200q", want, out)
		default:
			return nil
		}
	}
}
