// Package enroll holds what both ends of an enrolment share: the token, the
// request, its answer and the rule for names.
package enroll

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// The controller's routes for devices, which need no operator's credentials.
const (
	Route        = "/v1/enroll"
	RenewalRoute = "/v1/certificate"
)

// MaxNameLength is in characters.
const MaxNameLength = 64

// Request asks for a certificate. Repeating it with the same key spends no second use of the token.
type Request struct {
	Secret []byte `json:"secret"`
	CSR    []byte `json:"csr"`
	Name   string `json:"name"`
	// AnyName lets the controller add a suffix to a name that is taken.
	AnyName bool `json:"any_name,omitempty"`
	// Renews is always set, since the first release's controller would otherwise issue a certificate that never expires.
	Renews bool `json:"renews,omitempty"`
	// Root is the hash of the TUF root that the token pins, which may no longer be the newest.
	Root []byte `json:"root,omitempty"`
}

// Renewal carries a pki.RenewalRequest to the controller, and a certificate back if one is due.
type Renewal struct {
	Request     string `json:"request,omitempty"`
	Certificate []byte `json:"certificate,omitempty"`
}

// Response is all that a device needs to join.
type Response struct {
	Name        string   `json:"name"`
	Certificate []byte   `json:"certificate"`
	Root        []byte   `json:"root"`
	Brokers     []string `json:"brokers"` // HOST:PORT, to try in order
}

var validName = regexp.MustCompile(`^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._:-]*$`)

// CleanName trims a device's name and checks it.
func CleanName(name string) (string, error) {
	name = strings.Join(strings.Fields(name), " ")
	if utf8.RuneCountInString(name) > MaxNameLength || !validName.MatchString(name) {
		return "", fmt.Errorf("%.80q cannot name a device: use 1 to %d letters, digits, spaces and . _ : -, starting with a letter or digit",
			name, MaxNameLength)
	}
	return name, nil
}
