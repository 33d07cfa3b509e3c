package broker

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"embed"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strconv"
	"text/template"
	"time"

	"edged/fleet/ca"
	"edged/fleet/internal/folder"
	"edged/internal/durable"
	"edged/internal/protocol"
	"edged/internal/protocol/pki"
)

//go:embed config
var templates embed.FS

// mosquittoDropIn lifts the limit on connections, which no line of Mosquitto's own configuration can.
const mosquittoDropIn = "mosquitto.service.conf"

// CheckNodes refuses a NATS cluster that would fail more often than a single node.
func CheckNodes(nodes []folder.Broker) error {
	if len(nodes) == 2 && nodes[0].NATS.Port != 0 && nodes[1].NATS.Port != 0 {
		return errors.New("a NATS cluster admits clients only while most of its nodes are up, so one of two nodes stops when either does: " +
			"list one node in " + folder.Settings + ", or at least three")
	}
	return nil
}

// node fills in a configuration's template.
type node struct {
	Dir, Name                    string
	Node                         folder.Broker
	Nodes                        []folder.Broker
	Local                        bool // it is dialled on loopback, and so listens only there
	Kinds                        []string
	Gatekeeper, Password, Issuer string

	MaxPacket, MaxSubscriptions, Handshake int
}

// WriteConfig writes a folder under dir for each node, with its configuration and certificates, and returns the files to start from.
func WriteConfig(dir string, nodes []folder.Broker, authority ca.Authority) (files []string, err error) {
	err = CheckNodes(nodes)
	if err != nil {
		return nil, err
	}
	secrets, secretsErr := deriveSecrets(authority)
	routes, routesErr := ca.New()
	dir, dirErr := filepath.Abs(dir)
	if err := errors.Join(secretsErr, routesErr, dirErr); err != nil {
		return nil, err
	}
	issuer, err := secrets.issuer.PublicKey()
	if err != nil {
		return nil, err
	}
	var hosts []string
	for _, b := range nodes {
		hosts = append(hosts, b.MQTT.Host)
		if b.NATS.Port != 0 {
			hosts = append(hosts, b.NATS.Host, b.Route.Host)
		}
	}
	for i, b := range nodes {
		n := node{Name: fmt.Sprint("broker-", i+1), Node: b, Nodes: nodes, Local: net.ParseIP(b.MQTT.Host).IsLoopback(), Kinds: deviceKinds,
			Gatekeeper: gatekeeperUser, Password: secrets.password, Issuer: issuer,
			MaxPacket: protocol.MaxPacket, MaxSubscriptions: maxSubscriptions, Handshake: handshakeSeconds}
		n.Dir = filepath.Join(dir, n.Name)
		if err := durable.MkdirAll(n.Dir, 0o700); err != nil {
			return nil, err
		}
		main, err := "mosquitto.conf", n.certify(authority, hosts, "ca.crt", "broker")
		if b.NATS.Port == 0 {
			err = errors.Join(err, n.write("mosquitto.acl"), n.write(mosquittoDropIn))
		} else {
			main, err = "nats.conf", errors.Join(err, n.certify(routes, hosts, "route-ca.crt", "route"))
		}
		if err := errors.Join(err, n.write(main)); err != nil {
			return nil, err
		}
		files = append(files, filepath.Join(n.Dir, main))
		if b.NATS.Port == 0 {
			files = append(files, filepath.Join(n.Dir, mosquittoDropIn))
		}
	}
	return files, nil
}

func (n node) certify(authority ca.Authority, hosts []string, authorityFile, name string) error {
	issued, err := authority.IssueController(hosts)
	if err != nil {
		return err
	}
	key, _ := issued.PrivateKey.(crypto.Signer)
	return errors.Join(pki.SaveCertificate(filepath.Join(n.Dir, authorityFile), authority.Certificate.Raw), pki.SaveKey(filepath.Join(n.Dir, name+".key"), key),
		pki.SaveCertificate(filepath.Join(n.Dir, name+".crt"), issued.Certificate[0]))
}

func (n node) write(name string) error {
	t, err := template.New(name).Funcs(template.FuncMap{
		"path": func(name string) string { return strconv.Quote(filepath.Join(n.Dir, name)) },
		"listen": func(address folder.Listen) string {
			if !net.ParseIP(address.Host).IsLoopback() {
				address.Host = "0.0.0.0"
			}
			return strconv.Quote(address.String())
		},
	}).ParseFS(templates, "config/"+name)
	if err != nil {
		return err
	}
	return durable.Write(filepath.Join(n.Dir, name), 0o600, func(w io.Writer) error { return t.Execute(w, n) })
}

// WriteObserver writes credentials with which any MQTT client may read what devices publish, and do nothing else.
func WriteObserver(dir string, authority ca.Authority, lifetime time.Duration) error {
	der, key, err := issueClient(authority, observerName, lifetime)
	if err := errors.Join(err, durable.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return errors.Join(pki.SaveCertificate(filepath.Join(dir, "ca.crt"), authority.Certificate.Raw),
		pki.SaveCertificate(filepath.Join(dir, "observer.crt"), der), pki.SaveKey(filepath.Join(dir, "observer.key"), key))
}

// issueClient makes a key, and a certificate for it, for a client that is no device.
func issueClient(authority ca.Authority, name string, lifetime time.Duration) (der []byte, key crypto.Signer, err error) {
	key, err = pki.NewKey()
	if err != nil {
		return nil, nil, err
	}
	der, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, authority.Certificate, key.Public(), authority.Key)
	return der, key, err
}
