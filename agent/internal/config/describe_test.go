package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNoErrorQuotesWhatCouldBeASecret(t *testing.T) {
	for _, text := range []string{
		"token = hunter2", "token = 1234hunter2", "hunter2", `fallback.remote = "https://me:hunter2@hub`, "fallback.remote = https://me:hunter2@hub",
		"fallback.remote = 'https://me:hunter2%@hub'", "fallback.remote = 'https://hub?key=hunter2'", "fallback.remote = 'http://hub/hunter2'",
		"fallback.remote = 'me:hunter2@hub'", "fallback.remote_token_file = 'hunter2'", "fallback.remote_token = 'hunter2'",
		"api.token_file = 'hunter2'", "api.token = 'hunter2'", "api.listen = 'http://me:hunter2@localhost:80'", "updates.mirror = 'http://me:hunter2@cdn'",
	} {
		_, err := parse([]byte("\n" + text))
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestSettingsAreDescribedWithoutCommentsOrKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "edged.toml")
	text := "# was hunter2\n[updates]\nmirror = 'https://me:hunter2@cdn.example.com/a hunter2'\n[thermal]\nlimit_c = 70 # hunter2\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	want := []string{"thermal.limit_c = 70", `updates.mirror = "https://cdn.example.com"`}
	if got := Describe(path, t.TempDir()); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestDiagnosisIsAllowedUnlessTheFileRefusesItOrCannotBeRead(t *testing.T) {
	for text, want := range map[string]bool{"\n": false, "diagnosis.remote = false": true, "diagnosis.remote = false\nmistake": true} {
		path := filepath.Join(t.TempDir(), "edged.toml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if settings, _, err := NewSource(path, t.TempDir()).Start(true); err != nil || settings.RefuseDiagnosis != want {
			t.Errorf("%q: got %t, %v", text, settings.RefuseDiagnosis, err)
		}
	}
}
