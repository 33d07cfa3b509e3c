package link

import (
	"os"
	"path/filepath"
	"testing"

	"edged/internal/protocol"
	"edged/internal/testenv"
)

func TestARecordedIdentityOpensAndSurvivesAnyOneGarbledFile(t *testing.T) {
	recording := testenv.Recorded(t)
	var devices []struct{ Name, ID string }
	recording.SaidJSON("devices", &devices)
	dir := recording.Path("device")
	who, err := loadIdentity(dir)
	must(t, err)
	if who.Name != "alpha" || who.id != devices[0].ID || len(who.Brokers) != 1 || len(who.Controllers) != 1 {
		t.Fatalf("the device is %+v", who)
	}
	for _, file := range []string{membershipFile, keyFile, certificateFile, authorityFile} {
		path := filepath.Join(dir, file)
		whole, err := os.ReadFile(path)
		must(t, err)
		for _, garbled := range [][]byte{nil, whole[:len(whole)/2]} {
			must(t, os.WriteFile(path, garbled, 0o600))
			if id, err := DeviceID(dir); id != who.id {
				t.Errorf("with %s garbled: %v", file, err)
			}
		}
		must(t, os.WriteFile(path, whole, 0o600))
	}
}

func TestRecordedSettingsApplyAndSpooledSamplesAreSent(t *testing.T) {
	var applied protocol.Settings
	l := unconnected(t, testenv.Recorded(t).Path("device"), func(s protocol.Settings) { applied = s })
	defer func() { must(t, l.spool.Close()) }()
	if applied.LimitC != 70 {
		t.Errorf("the settings are %+v", applied)
	}

	var requests uint64
	for payload, receipt := l.spool.Batch(); payload != nil; payload, receipt = l.spool.Batch() {
		var batch protocol.Batch
		must(t, protocol.Decode(payload, &batch))
		for _, sample := range batch.Samples {
			for _, model := range sample.Models {
				if model.Name == "shapes" && model.Version == "1.1.0" {
					requests += uint64(model.Latency.Count())
				}
			}
		}
		l.spool.Acknowledge(receipt)
	}
	if dropped := l.spool.Report().Dropped; requests != 7 || dropped != 0 {
		t.Errorf("the spool has %d of the 7 requests, and has dropped %d samples", requests, dropped)
	}
}
