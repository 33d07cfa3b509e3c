package draft

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"edged/internal/protocol"
	"edged/ota/signing"
	"edged/release/manifest"
)

// A build made with -trimpath keeps no record of its linker flags, so the Makefile also puts the version in its build ID.
var stampedVersion = regexp.MustCompile(`(?:edged/internal/cli\.Version=|edged-version=)([^\s'"\x00]+)`)

// isBuild reports whether path is meant as a build of edged, rather than as a model.
func isBuild(path string) bool {
	program, err := elf.Open(path)
	if err == nil {
		_ = program.Close()
	}
	return err == nil || strings.EqualFold(filepath.Ext(path), ".deb")
}

// readBuild makes a release of edged itself, whose only variant is named by the program's SHA-256.
func readBuild(path string) (signing.Draft, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil || info.Path != "edged/cmd/edged" {
		return signing.Draft{}, fmt.Errorf("%s is not the edged program: push a file such as dist/edged-linux-arm64, which 'make deb' writes beside the packages", path)
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	name := protocol.AgentRelease(settings["GOARCH"])
	if settings["GOOS"] != "linux" || protocol.AgentArch(name) == "" {
		return signing.Draft{}, fmt.Errorf("%s is built for %.20s/%.20s: build it for linux/amd64 or linux/arm64", path, settings["GOOS"], settings["GOARCH"])
	}
	version := ""
	if found := stampedVersion.FindStringSubmatch(settings["-ldflags"] + " " + buildID(path)); found != nil {
		version = found[1]
	}
	if manifest.CheckName(version) != nil || strings.IndexAny(strings.TrimPrefix(version, "v"), "0123456789") != 0 {
		return signing.Draft{}, fmt.Errorf("%s has the version %.80q, which devices cannot compare with their own: build it with one such as 'make deb VERSION=1.2.0'", path, version)
	}
	hash := sha256.New()
	if err := copyFile(hash, path); err != nil {
		return signing.Draft{}, err
	}
	text := fmt.Appendf(nil, "name = %q\nversion = %q\ntask = %q\n\n[[variant]]\nname = \"%x\"\nfile = %q\n",
		name, version, manifest.TaskAgent, hash.Sum(nil), filepath.Base(path))
	return signing.Draft{Dir: filepath.Dir(path), ModelTOML: text}, nil
}

func buildID(path string) string {
	program, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer program.Close()
	const maxNoteBytes = 1 << 10
	if note := program.Section(".note.go.buildid"); note != nil && note.Size <= maxNoteBytes {
		text, _ := note.Data() // a damaged note holds no version
		return string(bytes.ToValidUTF8(text, nil))
	}
	return ""
}
