package fleet

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/fleet/internal/backup"
	"edged/fleet/internal/folder"
	"edged/internal/protocol/enroll"
	"edged/internal/protocol/pki"
	"edged/internal/testenv"
	"edged/ota/keyring"
)

func given(passphrase string) backup.Passphrase {
	return func() (string, error) { return passphrase, nil }
}

func backUp(t *testing.T, dir, file, passphrase string) backup.Contents {
	t.Helper()
	contents, err := Backup(t.Context(), dir, file, given(passphrase))
	must(t, err)
	return contents
}

func restoreError(t *testing.T, dir, file, passphrase string) error {
	_, err := Restore(t.Context(), dir, file, backup.RestoreOptions{Passphrase: given(passphrase)})
	return err
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return content
}

func useFreePorts(t *testing.T, dir, more string) {
	settings := fmt.Appendf(nil, "version = 1\nmqtt = %q\nhttp = %q\n%s", testenv.FreeAddress(t), testenv.FreeAddress(t), more)
	must(t, os.WriteFile(filepath.Join(dir, folder.Settings), settings, 0o600))
}

func initFleet(t *testing.T, passphrase, settings string) string {
	dir := t.TempDir()
	must(t, Init(dir, InitOptions{Passphrase: passphrase}))
	useFreePorts(t, dir, settings)
	return dir
}

// wantNoSecrets fails if the backup has, in the clear, the API token or any of the keys in the operator's folder.
func wantNoSecrets(t *testing.T, file, dir, passphrase string) {
	t.Helper()
	unpacked, err := gzip.NewReader(bytes.NewReader(readFile(t, file)))
	must(t, err)
	archive, err := io.ReadAll(unpacked)
	must(t, err)
	secrets := map[string][]byte{folder.APIToken: bytes.TrimSpace(readFile(t, dir, folder.APIToken))}
	must(t, filepath.WalkDir(filepath.Join(dir, folder.Operator), func(path string, _ fs.DirEntry, err error) error {
		key, notKey := keyring.Load(path, passphrase)
		if notKey == nil {
			secrets[path] = []byte(base64.StdEncoding.EncodeToString(key.Seed()))
		}
		return err
	}))
	if len(secrets) < 3 {
		t.Fatalf("only %d secrets were found to look for", len(secrets))
	}
	for name, secret := range secrets {
		if bytes.Contains(archive, secret) {
			t.Errorf("the backup holds %s in the clear", name)
		}
	}
}

func wantPush(t *testing.T, dir, passphrase string) {
	t.Helper()
	c, stop := serve(t, dir)
	defer stop()
	_, err := c.Push(t.Context(), testenv.SmallModel(), PushOptions{Passphrase: passphrase})
	must(t, err)
}

func TestABackupSealsTheSigningKeysOrSaysThatItLacksThem(t *testing.T) {
	dir := initFleet(t, "", "")
	must(t, os.Mkdir(filepath.Join(dir, "operator/retired"), 0o700))
	_, err := keyring.Generate(filepath.Join(dir, "operator/retired/targets-1.key"), "")
	must(t, err)
	for _, stray := range []string{"operator/root.key~", "controller/copy"} {
		must(t, os.WriteFile(filepath.Join(dir, stray), readFile(t, dir, "operator/root.key"), 0o600))
	}
	const secrets = "[operator/retired/targets-1.key operator/root.key operator/root.key~ operator/targets.key controller/copy]"
	file := filepath.Join(t.TempDir(), "backup")

	t.Run("with a passphrase", func(t *testing.T) {
		contents := backUp(t, dir, file, "sesame")
		if fmt.Sprint(contents.Sealed) != secrets || contents.LeftOut != nil {
			t.Errorf("the backup is %+v", contents)
		}
		wantNoSecrets(t, file, dir, "")
		restored := t.TempDir()
		wantError(t, restoreError(t, restored, file, ""), "EDGECTL_PASSPHRASE")
		wantError(t, restoreError(t, restored, file, "wrong"), "does not open")
		must(t, restoreError(t, restored, file, "sesame"))
		for _, name := range contents.Sealed {
			if !bytes.Equal(readFile(t, restored, name), readFile(t, dir, name)) {
				t.Errorf("%s came back changed", name)
			}
		}
		wantPush(t, restored, "")

		report, err := Restore(t.Context(), t.TempDir(), file, backup.RestoreOptions{WithoutKeys: true})
		if err != nil || fmt.Sprint(report.Missing) != secrets {
			t.Errorf("a restore without keys gave %+v, %v", report, err)
		}
	})
	t.Run("with none", func(t *testing.T) {
		contents := backUp(t, dir, file, "")
		if fmt.Sprint(contents.LeftOut) != secrets {
			t.Errorf("the backup is %+v", contents)
		}
		wantNoSecrets(t, file, dir, "")
		exported := t.TempDir()
		must(t, ExportOperator(dir, exported, false))
		restored := t.TempDir()
		report, err := Restore(t.Context(), restored, file, backup.RestoreOptions{})
		if err != nil || fmt.Sprint(report.Missing) != secrets {
			t.Errorf("the restore gave %+v, %v", report, err)
		}
		must(t, os.WriteFile(filepath.Join(restored, "operator/targets.key"), readFile(t, exported, "operator/targets.key"), 0o600))
		wantPush(t, restored, "")

		restored = t.TempDir()
		_, err = Restore(t.Context(), restored, file, backup.RestoreOptions{Old: dir})
		must(t, err)
		wantPush(t, restored, "")
		_, err = Restore(t.Context(), t.TempDir(), file, backup.RestoreOptions{Old: initFleet(t, "", "")})
		wantError(t, err, "another fleet's")
	})
	t.Run("with keys that have their own", func(t *testing.T) {
		dir := initFleet(t, "own", "")
		contents := backUp(t, dir, file, "")
		if contents.Sealed != nil || contents.LeftOut != nil {
			t.Errorf("the backup is %+v", contents)
		}
		wantNoSecrets(t, file, dir, "own")
		restored := t.TempDir()
		must(t, restoreError(t, restored, file, ""))
		wantPush(t, restored, "own")
	})
}

func deviceNames(t *testing.T, c *Client) string {
	devices, err := c.Devices(t.Context())
	must(t, err)
	var names []string
	for _, d := range devices {
		names = append(names, d.Name)
	}
	return strings.Join(names, " ")
}

// newcomer returns a function that enrols one device, under the same key each time.
func newcomer(t *testing.T, name string) func(c *Client, token string) error {
	key, err := pki.NewKey()
	must(t, err)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	must(t, err)
	return func(c *Client, token string) error {
		invitation, err := enroll.ParseToken(token)
		must(t, err)
		return c.call(t.Context(), http.MethodPost, enroll.Route, enroll.Request{Secret: invitation.Secret[:], CSR: csr, Name: name}, nil)
	}
}

func TestARestoreDoesNotQuietlyUndoRevocations(t *testing.T) {
	for _, c := range []struct {
		survivor, devices, says string
		knowsTokens             bool
	}{
		{"nothing", "back kept stolen", "is back in the fleet", false},
		{"the old folder", "back kept later", "still out: stolen.", true},
		{"the old folder, with a damaged database", "back kept", "removed.json: stolen.", false},
		{"PostgreSQL", "back kept later", "still holds the fleet", true},
	} {
		t.Run(c.survivor, func(t *testing.T) {
			ctx := t.Context()
			settings := ""
			if c.survivor == "PostgreSQL" {
				settings = fmt.Sprintf("database = %q\n", testenv.Postgres(t))
			}
			dir := initFleet(t, "", settings)
			client, stop := serve(t, dir)
			token := func() string {
				token, err := client.Token(ctx, 9, 0)
				must(t, err)
				return token
			}
			grant := func(name string) string {
				token, err := client.Grant(ctx, name, "viewer")
				must(t, err)
				return token
			}
			remove := func(name string) {
				_, err := client.Remove(ctx, name, false)
				must(t, err)
			}
			good, revoked, stolen := token(), token(), token()
			goodViewer, revokedViewer := grant("good"), grant("revoked")
			browser := newBrowser(t, client)
			browser.ask("POST /v1/session", `{"token":"`+revokedViewer+`"}`, http.StatusOK)
			thief := newcomer(t, "stolen")
			back := newcomer(t, "back")
			must(t, newcomer(t, "kept")(client, good))
			must(t, thief(client, stolen))
			must(t, back(client, token()))
			file := filepath.Join(t.TempDir(), "backup")
			backUp(t, dir, file, "")

			must(t, client.RevokeEnrolmentToken(ctx, revoked))
			must(t, client.Revoke(ctx, "revoked"))
			remove("stolen")
			remove("back")
			must(t, back(client, token()))
			must(t, newcomer(t, "later")(client, good))
			stop()

			var options backup.RestoreOptions
			if strings.HasPrefix(c.survivor, "the old folder") {
				options.Old = dir
			}
			if strings.Contains(c.survivor, "damaged") {
				must(t, os.Truncate(filepath.Join(dir, folder.Database), 5000))
			}
			restored := t.TempDir()
			report, err := Restore(ctx, restored, file, options)
			must(t, err)
			client, _ = serve(t, restored)
			entries, err := client.Audit(ctx, c.says, 10)
			must(t, err)
			notes := strings.Join(report.Notes(), "\n")
			if !strings.Contains(notes, c.says) || len(entries) != 1 || strings.Contains(notes, "Push again") == (settings != "") {
				t.Errorf("the restore said:\n%s\nand the audit log has %+v", notes, entries)
			}
			if got := deviceNames(t, client); got != c.devices {
				t.Errorf("the devices are %q, want %q", got, c.devices)
			}
			browser.ask("GET /v1/devices", "", http.StatusUnauthorized)
			browser.ask("GET /v1/devices", "", http.StatusUnauthorized, "Authorization: Bearer "+revokedViewer)
			wantError(t, newcomer(t, "x")(client, revoked), "edgectl token")
			wantError(t, newcomer(t, "x")(client, stolen), "edgectl token")
			wantError(t, thief(client, good), "edgectl token")
			status := http.StatusUnauthorized
			if c.knowsTokens {
				status = http.StatusOK
				must(t, newcomer(t, "x")(client, good))
			}
			browser.ask("GET /v1/devices", "", status, "Authorization: Bearer "+goodViewer)
		})
	}
}
