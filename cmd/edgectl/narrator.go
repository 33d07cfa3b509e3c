package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"edged/fleet"
	"edged/internal/cli"
	"edged/internal/protocol"
)

const (
	// maxNamed bounds the offline devices named in a progress line.
	maxNamed = 5
	barWidth = 20
)

// narrator follows a rollout. On a terminal it redraws one line; elsewhere it prints a line whenever there is news.
type narrator struct {
	out     io.Writer
	opening func(fleet.Rollout) string
	columns int // of the terminal, if the line is to be redrawn
	last    string
}

func newNarrator(out io.Writer, live bool, opening func(fleet.Rollout) string) *narrator {
	n := &narrator{out: out, opening: opening}
	if file, isFile := out.(*os.File); isFile && live {
		n.columns, _, _ = term.GetSize(int(file.Fd())) // 0 unless it is a terminal
	}
	return n
}

func (n *narrator) tell(r fleet.Rollout) {
	if n.last == "" {
		fmt.Fprintln(n.out, cli.Printable(n.opening(r)))
	}
	line := cli.Cell(summarize(r))
	if n.columns > 0 {
		drawn := []rune(bar(r) + line)
		fmt.Fprintf(n.out, "\r\x1b[K%s", string(drawn[:min(len(drawn), n.columns-1)]))
	} else if line != n.last {
		fmt.Fprintln(n.out, line)
	}
	n.last = line
}

// finish leaves the whole of the last line in place of the one that was redrawn.
func (n *narrator) finish() {
	if n.columns > 0 && n.last != "" {
		fmt.Fprintf(n.out, "\r\x1b[K%s\n", n.last)
	}
}

// bar counts a download in progress by its share of bytes.
func bar(r fleet.Rollout) string {
	var done float64
	for _, t := range r.Targets {
		if t.State == protocol.Serving {
			done++
		} else if t.Total > 0 {
			done += min(max(float64(t.Done)/float64(t.Total), 0), 0.99)
		}
	}
	share := done / float64(max(len(r.Targets), 1))
	filled := int(share * barWidth)
	return fmt.Sprintf("%s%s %3d%% ", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), int(100*share))
}

// describePlan is empty for a rollout that a single canary leads without a soak, as on a small idle fleet.
func describePlan(r fleet.Rollout) string {
	if !r.Watched() && len(r.Waves) <= 2 {
		return ""
	}
	line := fmt.Sprintf("\nRollout %d goes in waves of %s", r.ID, strings.Join(r.Waves, ", "))
	switch {
	case r.Watched() && r.EndsEarly:
		return line + ". The gates watch each until the evidence is enough, for up to " + r.Soak + "."
	case r.Watched():
		return line + ", and the gates watch each for " + r.Soak + "."
	case r.EndsEarly:
		return line + ", with no soak unless devices get requests."
	}
	return line + ", with no soak."
}

func summarize(r fleet.Rollout) string {
	if len(r.Targets) == 0 && r.Where != "" {
		return "No device matches " + r.Where + " yet; each gets it when it does."
	} else if len(r.Targets) == 0 {
		return "No device is enrolled yet; each gets it when it joins."
	}
	var serving, refused, comparing int
	var offline []string
	for _, t := range r.Targets {
		switch {
		case t.State == protocol.Serving:
			serving++
		case t.Rejected():
			refused++
		case !t.Online:
			offline = append(offline, t.Device)
		case t.State == protocol.Activating && t.Reason != "": // only the judging of answers gives one
			comparing++
		}
	}
	verb := "Serving"
	if r.Kind == "setting" || r.Kind == "removal" {
		verb = "Applied"
	}
	line := fmt.Sprintf("%s on %d of %d devices", verb, serving, len(r.Targets))
	if refused > 0 {
		line += fmt.Sprintf("; refused by %d", refused)
	} else if r.State == "canary" && len(offline) < len(r.Targets) && r.Wave <= 1 && !r.Watched() && (len(r.Waves) == 0 || r.Waves[0] == "1") {
		line += "; one tries it first"
	} else if stage := stage(r); stage != "" && (r.Watched() || r.State != "open") && len(offline) < len(r.Targets) {
		line += "; " + stage
	}
	if comparing > 0 {
		line += fmt.Sprintf("; its answers are being compared on %d", comparing)
	}
	if len(offline) > maxNamed {
		offline = append(offline[:maxNamed], fmt.Sprintf("and %d more", len(offline)-maxNamed))
	}
	if len(offline) > 0 && (r.State == "canary" || r.State == "open") {
		line += "; offline, to get it on connecting: " + strings.Join(offline, ", ")
	}
	return line + "."
}

// stage says where a rollout stands, and is empty once it is done.
func stage(r fleet.Rollout) string {
	wave := fmt.Sprintf("wave %d of %d", r.Wave, len(r.Waves))
	switch running := r.State == "canary" || r.State == "open"; {
	case r.State == "paused" || r.State == "halted" || r.State == "aborted":
		return r.State + " in " + wave
	case !running:
		return strings.ReplaceAll(r.State, "_", " ")
	case r.Done:
		return ""
	case !r.SoakEnds.IsZero() && r.EndsEarly:
		return fmt.Sprintf("%s soaks until %s at the latest, and waits for %s", wave, r.SoakEnds.Local().Format(time.TimeOnly), cmp.Or(strings.Join(r.Awaits, ", "), "figures"))
	case !r.SoakEnds.IsZero():
		return wave + " soaks until " + r.SoakEnds.Local().Format(time.TimeOnly)
	}
	return wave
}
