//go:build soak

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/testenv"
)

// nginxConfig takes its folder, its address, and the controllers' addresses. It tries them in turn.
const nginxConfig = `daemon off;
master_process off;
pid %[1]s/pid;
error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
	upstream controllers { server %[3]s max_fails=0; server %[4]s max_fails=0; }
	server {
		listen %[2]s ssl http2;
		ssl_certificate %[1]s/proxy.pem;
		ssl_certificate_key %[1]s/proxy.pem;
		location / { proxy_pass http://controllers; }
	}
}
`

// twoControllers starts a leader and a standby on PostgreSQL and Mosquitto.
func twoControllers(t *testing.T) []*controller {
	first, second := initController(t), &controller{t: t, dir: t.TempDir()}
	otherAddress := testenv.FreeAddress(t)
	first.configure(fmt.Sprintf("controllers = [%q, %q]\n", first.address(), otherAddress))
	first.useExternal()
	must(t, os.CopyFS(second.dir, os.DirFS(first.dir)))
	settings := filepath.Join(second.dir, "fleet.toml")
	write(t, settings, []byte(strings.Replace(string(read(t, settings)), first.address(), otherAddress, 1)))
	first.serve()
	first.devices()
	second.serve()
	within(t, patience, "the second controller standing by", func() bool { return second.metric("edged_controller_leader") == 0 })
	return []*controller{first, second}
}

// startProxy puts nginx, with TLS, before two controllers.
func startProxy(t *testing.T, controllers []*controller) (origin string) {
	lender := httptest.NewTLSServer(http.NotFoundHandler()) // only for its certificate
	lender.Close()
	certificate := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	must(t, err)
	dir, address := t.TempDir(), testenv.FreeAddress(t)
	write(t, filepath.Join(dir, "proxy.pem"), append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...))
	config := filepath.Join(dir, "nginx.conf")
	write(t, config, fmt.Appendf(nil, nginxConfig, dir, address, controllers[0].address(), controllers[1].address()))
	startBroker(t, address, testenv.Program(t, "nginx", "nginx-light"), "-e", "stderr", "-c", config)
	return "https://" + address
}
