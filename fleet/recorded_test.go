package fleet

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"edged/fleet/internal/archive"
	"edged/fleet/internal/folder"
	"edged/internal/testenv"
)

// recordedFleet returns the folder that dd0bd54 left, with more settings and on ports of its own.
func recordedFleet(t *testing.T, settings string) (dir string) {
	dir = testenv.Recorded(t).Path("fleet")
	useFreePorts(t, dir, settings)
	return dir
}

// includes reports whether got has all that want has, in decoded JSON.
func includes(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range want {
			held, found := fields[key]
			if !found || !includes(held, value) {
				return false
			}
		}
		return true
	case []any:
		items, isList := got.([]any)
		if !isList || len(items) != len(want) {
			return false
		}
		for i := range want {
			if !includes(items[i], want[i]) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(got, want)
}

// wantAsSaid compares value, as JSON, with what dd0bd54 printed. The ignored fields are those of a list's items.
func wantAsSaid(t *testing.T, recording testenv.Recording, name string, value any, ignored ...string) {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	var got, want any
	must(t, json.Unmarshal(text, &got))
	recording.SaidJSON(name, &want)
	items, _ := want.([]any)
	for _, item := range items {
		for _, field := range ignored {
			delete(item.(map[string]any), field)
		}
	}
	if !includes(got, want) {
		t.Errorf("the %s are now\n%s\nand were\n%s", name, text, recording.Said(name+".json"))
	}
}

// wantRecordedSamples reads them with no controller, which would delete them once they are old.
func wantRecordedSamples(t *testing.T, recording testenv.Recording, dir string) {
	t.Helper()
	var devices []struct{ ID string }
	recording.SaidJSON("devices", &devices)
	f, err := folder.Open(dir)
	must(t, err)
	db, err := f.OpenDatabase(t.Context())
	must(t, err)
	defer func() { must(t, db.Close()) }()
	stored := archive.New(db, archive.Retention{}, slog.New(slog.DiscardHandler))
	samples, err := stored.Read(t.Context(), devices[0].ID, recording.Time().Add(-time.Hour), recording.Time())
	must(t, err)
	wantAsSaid(t, recording, "samples", samples)
}

// wantRecordedFleet checks all that a restore keeps too.
func wantRecordedFleet(t *testing.T, recording testenv.Recording, c *Client) {
	t.Helper()
	ctx := t.Context()
	devices, err := c.Devices(ctx)
	must(t, err)
	notStored := []string{"alerts"}
	if time.Now().Before(recording.Time()) {
		notStored = append(notStored, "last_seen") // which a controller never puts in its future
	}
	wantAsSaid(t, recording, "devices", devices, notStored...)
	rollouts, err := c.Rollouts(ctx, 10)
	must(t, err)
	wantAsSaid(t, recording, "rollouts", rollouts)
	releases, err := c.Releases(ctx)
	must(t, err)
	wantAsSaid(t, recording, "releases", releases)

	var earlier []any
	recording.SaidJSON("audit", &earlier)
	entries, err := c.Audit(ctx, "", 100)
	must(t, err)
	wantAsSaid(t, recording, "audit", entries[max(len(entries)-len(earlier), 0):])

	keys, err := c.Keys(ctx)
	must(t, err)
	keys.Warnings = []string{} // which come as the signatures age
	for _, role := range keys.Roles {
		for i, key := range role.Keys {
			if key.File != "" {
				role.Keys[i].File = "fleet/operator/" + filepath.Base(key.File)
			}
		}
	}
	wantAsSaid(t, recording, "keys", keys)
}

func TestARecordedFleetOpensWholeAndSurvivesABackup(t *testing.T) {
	recording := testenv.Recorded(t)
	dir := recording.Path("fleet")
	useFreePorts(t, dir, "")
	wantRecordedSamples(t, recording, dir)
	c, stop := serve(t, dir)
	wantRecordedFleet(t, recording, c)
	tokens, err := c.EnrolmentTokens(t.Context())
	must(t, err)
	wantAsSaid(t, recording, "token", tokens)
	holders, err := c.Holders(t.Context())
	must(t, err)
	wantAsSaid(t, recording, "access", holders)
	newBrowser(t, c).ask("GET /v1/devices", "", http.StatusOK, "Authorization: Bearer "+recording.Said("viewer-token"))

	file := filepath.Join(t.TempDir(), "backup")
	backUp(t, dir, file, "sesame")
	stop()
	wantError(t, restoreError(t, dir, file, "sesame"), "never overwritten")
	whole := readFile(t, file)
	must(t, os.WriteFile(file+".cut", whole[:len(whole)-3], 0o600))
	restored := t.TempDir()
	wantError(t, restoreError(t, restored, file+".cut", "sesame"), "must be a whole file")
	must(t, restoreError(t, restored, file, "sesame"))
	c, _ = serve(t, restored)
	wantRecordedFleet(t, recording, c)
	_, err = c.Push(t.Context(), recording.Path("release"), PushOptions{})
	must(t, err)
}

func TestARecordedBackupRestoresWhole(t *testing.T) {
	recording := testenv.Recorded(t)
	dir := t.TempDir()
	must(t, restoreError(t, dir, recording.Path("backup.tar.gz"), ""))
	useFreePorts(t, dir, "")
	wantRecordedSamples(t, recording, dir)
	retired, err := filepath.Glob(filepath.Join(dir, "operator/retired/*.key"))
	if len(retired) != 1 {
		t.Errorf("the retired keys are %v (%v)", retired, err)
	}
	c, _ := serve(t, dir)
	wantRecordedFleet(t, recording, c)
	_, err = c.Push(t.Context(), recording.Path("release"), PushOptions{})
	must(t, err)
}
