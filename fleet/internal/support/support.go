// Package support writes a support bundle: one ZIP file with what the controller knows of a device, and what the device says of itself.
package support

import (
	"archive/zip"
	"fmt"
	"io"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/plaintext"
	"edged/internal/protocol"
	"edged/internal/protocol/diagnosis"
)

// A bundle has the samples of the Period before the device's last report, merged into steps of Step.
const Period, Step = 24 * time.Hour, time.Minute

// Since is how far back from now those samples start.
func Since(device api.Device, now time.Time) time.Duration {
	if device.LastSeen == nil {
		return Period
	}
	return Period + max(now.Sub(*device.LastSeen), 0)
}

// Bundle is what goes in the file.
type Bundle struct {
	Made    time.Time
	Device  api.Device
	Samples []protocol.Sample
	// Own is the device's own part, bounded. It is nil if Missing says why that could not be had.
	Own     *diagnosis.Support
	Missing error
}

// FileName has only characters that are plain in a shell, a header and any file system.
func FileName(device string, made time.Time, ending string) string {
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, device)
	return fmt.Sprintf("edged-%s-%s%s", plain, made.UTC().Format("20060102-150405"), ending)
}

type file struct {
	name  string
	write func(io.Writer) error
}

// Write writes the ZIP file. No name in it comes from the device.
func (b Bundle) Write(out io.Writer) error {
	archive := zip.NewWriter(out)
	for _, f := range b.files() {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: b.Made})
		if err != nil {
			return err
		}
		if err := f.write(member); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return archive.Close()
}

func (b Bundle) files() []file {
	files := []file{{"device.json", asJSON(b.Device, "  ")}, {"samples.json", asJSON(b.Samples, "")}}
	if b.Own == nil {
		return append(files, file{"missing.txt", asLines([]string{protocol.Line(b.Missing.Error(), protocol.MaxReasonLength)})})
	}
	files = append(files,
		// Indenting would multiply the size of whatever a device has nested deeply.
		file{"status.json", asJSON(b.Own.Status, "")},
		file{"settings.toml", asLines(b.Own.Settings)},
		file{"doctor.txt", b.Own.Checkup.WriteText},
		file{"log.txt", b.Own.Log.WriteText})
	if len(b.Own.CrashLog.Lines) > 0 {
		files = append(files, file{"crash.txt", b.Own.CrashLog.WriteText})
	}
	if notes := b.Own.Log.Notes(b.Made); notes != nil {
		files = append(files, file{"notes.txt", asLines(notes)})
	}
	return files
}

func asJSON(value any, indent string) func(io.Writer) error {
	return func(out io.Writer) error {
		encoder := plaintext.NewJSONEncoder(out)
		encoder.SetIndent("", indent)
		return encoder.Encode(value)
	}
}

func asLines(lines []string) func(io.Writer) error {
	return func(out io.Writer) error {
		for _, line := range lines {
			if _, err := fmt.Fprintln(out, line); err != nil {
				return err
			}
		}
		return nil
	}
}
