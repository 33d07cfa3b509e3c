package agent

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"edged/agent/internal/config"
	"edged/agent/internal/link"
	"edged/agent/internal/worker"
	"edged/internal/protocol/diagnosis"
)

// A device earns a credit each second, and saves up to diagnosisCredits. A request waits for what it costs.
const (
	diagnosisCredits = 30
	readingCost      = 1
	runningCost      = 5 // for one that starts processes
)

// What a worker may take for the doctor's small model.
const cpuTrialBytes, vulkanTrialBytes = 32 << 20, 256 << 20

var errNoDiagnosis = errors.New("remote diagnosis is off there: set diagnosis.remote = true in its edged.toml, or mend that file if it cannot be read")

// diagnosisHandlers has a row for each kind of request that looks into the device.
func (d *device) diagnosisHandlers() map[string]link.Handler {
	credits := rate.NewLimiter(rate.Every(time.Second), diagnosisCredits)
	guarded := func(cost int, handle link.Handler) link.Handler {
		return func(ctx context.Context, request *link.Request) (any, error) {
			if d.config().RefuseDiagnosis {
				return nil, errNoDiagnosis
			}
			if err := credits.WaitN(ctx, cost); err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}
	}
	handlers := map[string]link.Handler{
		diagnosis.KindLogs:    guarded(readingCost, d.sendLog),
		diagnosis.KindDoctor:  guarded(runningCost, d.sendCheckup),
		diagnosis.KindSupport: guarded(runningCost, d.sendSupport),
	}
	if len(d.ProbeArgs) > 0 {
		handlers[diagnosis.KindReport] = guarded(runningCost, d.sendBoardReport)
	}
	return handlers
}

func (d *device) sendLog(_ context.Context, request *link.Request) (any, error) {
	var query diagnosis.LogQuery
	if err := diagnosis.ReadArguments(request.Arguments, &query); err != nil {
		return nil, err
	}
	return d.book.Read(query), nil
}

func (d *device) sendCheckup(ctx context.Context, request *link.Request) (any, error) {
	return d.examine(ctx, request)
}

func (d *device) sendSupport(ctx context.Context, request *link.Request) (any, error) {
	checkup, err := d.examine(ctx, request)
	if err != nil {
		return nil, err
	}
	support := diagnosis.Support{
		Settings: config.Describe(d.ConfigFile, d.StateDir),
		Checkup:  checkup,
		Log:      d.book.Read(diagnosis.LogQuery{Lines: diagnosis.MaxLines}),
		CrashLog: d.book.Read(diagnosis.LogQuery{Lines: diagnosis.MaxLines, Crash: true}),
	}
	support.Status, err = json.Marshal(d.status())
	return support, err
}

// examine runs the doctor from inside the service, whose sandbox and permissions are the ones that count.
func (d *device) examine(ctx context.Context, request *link.Request) (diagnosis.Checkup, error) {
	if err := diagnosis.ReadArguments(request.Arguments, &diagnosis.None{}); err != nil {
		return diagnosis.Checkup{}, err
	}
	patient := d.patient()
	patient.MayTry = d.mayTry
	request.Report("checking", 0, 0)
	return patient.Check(ctx, func(diagnosis.Finding) error { return nil })
}

// mayTry implements doctor.Patient.MayTry.
func (d *device) mayTry(backend string) error {
	switch {
	case backend == worker.CPU:
		return d.models.CheckRoom(cpuTrialBytes)
	case d.Backend == worker.CPU:
		return errCPUOnly
	}
	return d.models.CheckRoom(vulkanTrialBytes)
}

// errCPUOnly keeps a request from loading a driver that the owner may have shut out because it hangs the board.
var errCPUOnly = errors.New("the daemon runs with --backend cpu")
