package fleet

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/fleet/ca"
	"edged/fleet/internal/api"
	"edged/fleet/internal/controller"
	"edged/fleet/internal/folder"
	"edged/internal/protocol/enroll"
	"edged/internal/protocol/jsonhttp"
	"edged/internal/protocol/pki"
	"edged/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one that says %q", err, words)
	}
}

func newFleet(t *testing.T) *Client {
	dir := t.TempDir()
	address := testenv.OwnLoopback()
	must(t, Init(dir, InitOptions{MQTT: address, HTTP: address}))
	client, err := NewClient(dir)
	must(t, err)
	return client
}

func TestControllerRunsWithoutTheOperatorsFolderAndGuardsItsRoutes(t *testing.T) {
	client := newFleet(t)
	must(t, os.RemoveAll(client.folder.Path(folder.Operator)))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- controller.Serve(ctx, client.folder.Dir, nil) }()
	defer func() { stop(); must(t, <-stopped) }()
	_, err := client.Devices(ctx)
	must(t, err)

	authority, err := pki.LoadCertificate(client.folder.Path(folder.Certificate))
	must(t, err)
	for _, bearer := range []string{"", "edgedapi1_GUESS"} {
		stranger := jsonhttp.New(client.folder.HTTP.Local(), pki.ClientTLS(authority), bearer)
		for _, route := range []string{"POST /v1/tokens", "GET /v1/devices", "DELETE /v1/devices/a", "POST /v1/blobs/missing", "POST /v1/blobs",
			"GET /v1/releases", "POST /v1/releases", "POST /v1/rollouts", "GET /v1/rollouts/1"} {
			method, path, _ := strings.Cut(route, " ")
			wantError(t, stranger.Call(ctx, method, path, nil, nil), "refused the credentials")
		}
	}

	post := func(path string, body any) error { return client.call(ctx, http.MethodPost, path, body, nil) }
	wantError(t, post("/v1/enroll", map[string]string{"name": strings.Repeat("x", 70_000)}), "over the limit")
	wantError(t, post("/v1/enroll", []int{1}), "not the JSON")
	wantError(t, post("/v1/enroll", struct{}{}), "certificate request is invalid")
	wantError(t, post("/v1/blobs/missing", api.Hashes{Hashes: []string{"../../ca.crt"}}), "not a SHA-256")
	wantError(t, post("/v1/rollouts", api.RolloutRequest{Model: "m", Version: "1"}), "has not signed")

	wantError(t, controller.Serve(ctx, client.folder.Dir, nil), "already running")
	other := newFleet(t)
	other.http = jsonhttp.New(client.folder.HTTP.Local(), pki.ClientTLS(newAuthority(t).Certificate), "")
	_, err = other.Devices(ctx)
	wantError(t, err, "is not the controller of")
}

func newAuthority(t *testing.T) ca.Authority {
	authority, err := ca.New()
	must(t, err)
	return authority
}

func TestEitherPortInUseIsExplained(t *testing.T) {
	f := newFleet(t).folder
	for _, address := range []folder.Listen{f.MQTT, f.HTTP} {
		squatter, err := address.Bind()
		must(t, err)
		wantError(t, controller.Serve(t.Context(), f.Dir, nil), address.String()+" is already in use")
		must(t, squatter.Close())
	}
}

func TestACertificateExpiresWhetherOrNotItsDeviceAsks(t *testing.T) {
	c, _ := serve(t, initFleet(t, "", ""))
	token, err := c.Token(t.Context(), 1, 0)
	must(t, err)
	invitation, err := enroll.ParseToken(token)
	must(t, err)
	key, err := pki.NewKey()
	must(t, err)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	must(t, err)
	var answer enroll.Response
	must(t, c.call(t.Context(), http.MethodPost, enroll.Route, enroll.Request{Secret: invitation.Secret[:], CSR: csr, Name: "a"}, &answer))
	certificate, err := x509.ParseCertificate(answer.Certificate)
	must(t, err)
	if days := time.Until(certificate.NotAfter).Hours() / 24; days < 89 || days > 90 {
		t.Errorf("the certificate lasts %.1f days", days)
	}
}

func TestBlobsMayBeUploadedAsJSON(t *testing.T) {
	c, _ := serve(t, initFleet(t, "", ""))
	hashes := []string{fmt.Sprintf("%x", sha256.Sum256([]byte("sent"))), fmt.Sprintf("%x", sha256.Sum256([]byte("not sent")))}
	must(t, c.call(t.Context(), http.MethodPost, "/v1/blobs", api.Blobs{Contents: [][]byte{[]byte("sent")}}, nil))
	missing, err := remote{c}.Missing(t.Context(), hashes)
	if err != nil || !slices.Equal(missing, hashes[1:]) {
		t.Errorf("the controller lacks %v (%v)", missing, err)
	}
}
