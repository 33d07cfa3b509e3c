package fleet_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"edged/fleet"
	"edged/internal/testenv"
)

// This is written against the first release, and uses every name that it exported.
func TestAProgramForTheFirstReleaseStillWorks(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	must(fleet.Init(dir, fleet.InitOptions{"127.0.0.1:0", "127.0.0.1:0", []string{"127.0.0.1"}, ""})) // unkeyed, since a new field would break such a program
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- fleet.Serve(ctx, dir, slog.New(slog.DiscardHandler)) }()
	defer func() { stop(); must(<-served) }()

	client, err := fleet.NewClient(dir)
	must(err)
	token, err := client.Token(ctx, 1, time.Hour)
	must(err)
	var devices []fleet.Device
	devices, err = client.Devices(ctx)
	must(err)
	if token == "" || len(devices) != 0 || client.Remove(ctx, "nobody") == nil {
		t.Errorf("the token is %q and the devices are %v", token, devices)
	}

	var checked, uploaded, announced bool
	rollout, err := client.Push(ctx, testenv.SmallModel(), fleet.PushOptions{
		AllAtOnce: true, Wait: false, SkipOffline: true, Timeout: time.Minute, Passphrase: "",
		Check:    func(string) error { checked = true; return nil },
		Uploaded: func(done, total int64) { uploaded = done == total },
		Progress: func(fleet.Rollout) { announced = true },
	})
	if must(err); rollout.Model != "small" || rollout.State != "open" || !checked || !uploaded || !announced {
		t.Errorf("got %+v; checked %t, uploaded %t, announced %t", rollout, checked, uploaded, announced)
	}
}
