package dashboard

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/archive"
	"edged/fleet/internal/support"
	"edged/internal/protocol"
	"edged/internal/protocol/boardreport"
	"edged/internal/protocol/diagnosis"
)

// maxShownLines keeps a page that refreshes small. The download has them all.
const maxShownLines = 1000

var requestTitles = map[string]string{
	diagnosis.KindLogs: "Log", diagnosis.KindDoctor: "Doctor", diagnosis.KindReport: "Board report", diagnosis.KindSupport: "Support bundle",
}

// diagnosisView is the part of a device's page that asks the device itself.
type diagnosisView struct {
	Device string // its ID
	// Unavailable says why nothing can be asked, if so.
	Unavailable string
	Running     string // the ID of the request that is under way, if any
	Outcomes    []outcome
}

// outcome is a request, with its result decoded and bounded. At most one of the last four fields is set.
type outcome struct {
	api.Request
	Title   string
	Failure string
	Notes   []string

	Log     *diagnosis.Log
	Checkup *diagnosis.Checkup
	Report  *boardreport.Report
	Support *diagnosis.Support
}

// diagnosis gives a viewer none of the results, as the API gives none.
func (d Dashboard) diagnosis(req *http.Request, device api.Device) diagnosisView {
	v := diagnosisView{Device: device.ID}
	if holder, err := d.Identify(req); err != nil || holder.Role != api.Operator {
		v.Unavailable = "Only an operator may read a device's log, or ask it anything."
		return v
	}
	if err := d.Requests.Check(device.ID, diagnosis.KindLogs); err != nil && device.Online {
		v.Unavailable = "It runs an edged that is too old to be asked. Upgrade edged there."
	} else if err != nil {
		v.Unavailable = "It can be asked again once it is online. Its log will then tell what happened meanwhile."
	}
	for _, request := range d.Requests.Unattended(device.ID) {
		if !request.HasEnded() {
			v.Running = request.ID
		}
		if slices.Contains(diagnosis.Kinds, request.Kind) {
			v.Outcomes = append(v.Outcomes, outcomeOf(request))
		}
	}
	return v
}

func outcomeOf(request api.Request) outcome {
	o := outcome{Request: request, Title: requestTitles[request.Kind]}
	var query diagnosis.LogQuery
	if request.Kind == diagnosis.KindLogs && diagnosis.ReadArguments(request.Arguments, &query) == nil && query.Crash {
		o.Title = "Last crash"
	}
	switch request.State {
	case protocol.ReplyRefused:
		o.Failure = "The device refuses: " + request.Text
	case api.RequestLost:
		o.Failure = request.Text
	case protocol.ReplyDone:
		if err := o.decode(query); err != nil {
			return outcome{Request: request, Title: o.Title, Failure: "The device's result cannot be read: " + protocol.Line(err.Error(), protocol.MaxReasonLength)}
		}
	}
	return o
}

func (o *outcome) decode(query diagnosis.LogQuery) (err error) {
	switch o.Kind {
	case diagnosis.KindLogs:
		o.Log = new(diagnosis.Log)
		err = diagnosis.ReadResult(o.Result, o.Log)
		o.Notes = o.notesOnLog(query)
	case diagnosis.KindDoctor:
		o.Checkup = new(diagnosis.Checkup)
		err = diagnosis.ReadResult(o.Result, o.Checkup)
	case diagnosis.KindReport:
		o.Report, err = boardreport.Parse(o.Result)
	case diagnosis.KindSupport:
		o.Support = new(diagnosis.Support)
		err = diagnosis.ReadResult(o.Result, o.Support)
	}
	return err
}

func (o *outcome) notesOnLog(query diagnosis.LogQuery) []string {
	notes := o.Log.Notes(o.Opened)
	if query.Crash && o.Log.LastCrash == nil {
		notes = append(notes, "The device has no record of a crash.")
	}
	if earlier := o.Log.Earlier + len(o.Log.Lines) - len(o.Lines()); earlier > 0 {
		notes = append(notes, "Earlier lines: "+count(earlier)+". The support bundle has them all.")
	}
	return notes
}

// Lines are those of a log that the page shows.
func (o outcome) Lines() []diagnosis.Line {
	return o.Log.Lines[max(len(o.Log.Lines)-maxShownLines, 0):]
}

// Markdown is a board report, as text.
func (o outcome) Markdown() (string, error) {
	var text strings.Builder
	err := o.Report.WriteMarkdown(&text)
	return text.String(), err
}

// download sends a result as a file, which a browser saves and never shows.
func (d Dashboard) download(w http.ResponseWriter, req *http.Request) {
	name, content, err := d.resultFile(req)
	if err != nil {
		d.serve(w, req, func(*http.Request) (page, error) { return page{}, err })
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = content.WriteTo(w) // fails only if the browser has gone
}

func (d Dashboard) resultFile(req *http.Request) (name string, _ *bytes.Buffer, _ error) {
	device, err := d.Fleet.Device(req.PathValue("id"))
	if err != nil {
		return "", nil, err
	}
	outcomes := d.diagnosis(req, device).Outcomes
	i := slices.IndexFunc(outcomes, func(o outcome) bool { return o.ID == req.PathValue("request") && o.HasEnded() && o.Failure == "" })
	if i < 0 {
		return "", nil, api.Refuse(api.ErrUnknown, "that result is no longer kept, or is only for operators: ask for it again on the device's page")
	}
	o := outcomes[i]
	var ending string
	var write func(io.Writer) error
	switch o.Kind {
	case diagnosis.KindLogs:
		ending, write = "-log.txt", o.Log.WriteText
	case diagnosis.KindDoctor:
		ending, write = "-doctor.txt", o.Checkup.WriteText
	case diagnosis.KindReport:
		ending, write = "-report.json", o.Report.Write
	case diagnosis.KindSupport:
		now := time.Now()
		var samples []protocol.Sample
		samples, err = d.Archive.Read(req.Context(), device.ID, now.Add(-support.Since(device, now)), now)
		bundle := support.Bundle{Made: o.Opened, Device: device, Samples: archive.Thin(samples, support.Step), Own: o.Support}
		ending, write = ".zip", bundle.Write
	}
	var content bytes.Buffer
	err = cmp.Or(err, write(&content))
	return support.FileName(device.Name, o.Opened, ending), &content, err
}
