package folder

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	loopback = "127.0.0.1"
	// Each address makes a token longer, and a failed connection slower.
	maxOwnAddresses = 3
)

var validHost = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,251}[a-z0-9])?$`)

// Listen is an address to listen on.
type Listen struct {
	Host string // empty for every interface
	Port int
}

// ParseListen reads HOST:PORT or :PORT.
func ParseListen(text string) (Listen, error) {
	host, digits, err := net.SplitHostPort(strings.TrimSpace(text))
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil {
		return Listen{}, fmt.Errorf("%.80q is not an address: write HOST:PORT, or :PORT for every interface", text)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return Listen{Port: int(port)}, nil
	}
	host, err = ParseHost(host)
	return Listen{host, int(port)}, err
}

// ParseHost reads a host name or IP address that can be dialled.
func ParseHost(text string) (string, error) {
	host := strings.TrimSuffix(strings.ToLower(strings.Trim(text, " \t[]")), ".")
	if ip := net.ParseIP(host); ip.IsUnspecified() || ip == nil && !validHost.MatchString(host) {
		return "", fmt.Errorf("%.80q is not a host that devices can reach: give a name or IP address, without a port", text)
	}
	return host, nil
}

func (l Listen) String() string { return l.on(l.Host) }

func (l Listen) on(host string) string { return net.JoinHostPort(host, strconv.Itoa(l.Port)) }

// Local is where a program on the controller's machine dials.
func (l Listen) Local() string {
	if l.Host == "" {
		return l.on(loopback)
	}
	return l.String()
}

// Bind listens, and explains the usual failure.
func (l Listen) Bind() (net.Listener, error) {
	listener, err := net.Listen("tcp", l.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the address %s is already in use: stop the program that holds it, or change the port in %s", l, Settings)
	}
	return listener, err
}

// Hosts returns the names by which devices reach l, best first.
func (f Folder) Hosts(l Listen) []string {
	switch {
	case len(f.Advertise) > 0:
		return f.Advertise
	case l.Host != "":
		return []string{l.Host}
	}
	// Either may fail, and the rest still serve.
	addresses, _ := net.InterfaceAddrs()
	name, _ := os.Hostname()
	return ownHosts(addresses, name)
}

// Addresses lists where devices dial for what l offers: the external brokers, in a random order
// that spreads devices over them; all the controllers; or else Hosts with l's port.
func (f Folder) Addresses(l Listen) (addresses []string) {
	if l == f.MQTT && len(f.Brokers) > 0 {
		for _, i := range rand.Perm(len(f.Brokers)) {
			addresses = append(addresses, f.Brokers[i].MQTT.String())
		}
		return addresses
	}
	if l == f.HTTP && len(f.Controllers) > 0 {
		return f.Controllers
	}
	for _, host := range f.Hosts(l) {
		addresses = append(addresses, l.on(host))
	}
	return addresses
}

// ownHosts lists addresses first, since few networks resolve host names, and
// then the name, which outlasts a DHCP lease.
func ownHosts(addresses []net.Addr, name string) []string {
	var v4, v6 []string
	for _, address := range addresses {
		switch network, ok := address.(*net.IPNet); {
		case !ok || !network.IP.IsGlobalUnicast():
		case network.IP.To4() != nil:
			v4 = append(v4, network.IP.String())
		default:
			v6 = append(v6, network.IP.String())
		}
	}
	hosts := slices.Concat(v4, v6)
	hosts = hosts[:min(len(hosts), maxOwnAddresses)]
	if name, err := ParseHost(name); err == nil && name != "localhost" {
		hosts = append(hosts, name)
	}
	return append(hosts, loopback)
}
