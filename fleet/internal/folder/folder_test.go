package folder

import (
	"net"
	"slices"
	"strings"
	"testing"
)

func TestWildcardAdvertisesReachableHosts(t *testing.T) {
	var addresses []net.Addr
	for _, ip := range []string{"127.0.0.1", "fe80::1", "2001:db8::5", "169.254.3.4", "192.0.2.7"} {
		addresses = append(addresses, &net.IPNet{IP: net.ParseIP(ip)})
	}
	if got, want := ownHosts(addresses, "Hub"), []string{"192.0.2.7", "2001:db8::5", "hub", "127.0.0.1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, text := range []string{":1", "0.0.0.0:1", " [::]:1 "} {
		if got, err := ParseListen(text); err != nil || got != (Listen{Port: 1}) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestSettings(t *testing.T) {
	const ports = "\ufeffmqtt = ':1'\r\nHTTP = '[::1]:2'\r\n"
	for text, want := range map[string]string{
		ports + "advertise = [' Hub.Example. ', '2001:db8::5']": "hub.example:1 [2001:db8::5]:1",
		ports + "advertise = 'hub'":                             "hub:1",
		ports + "advertise = ['hub:1']":                         "without a port",
		ports + "advertise = ['0.0.0.0']":                       "not a host that devices can reach",
		ports + "version = 2":                                   "newer release",
		"mqtt = '8883'\nhttp = ':2'":                            "write HOST:PORT",
		"mqtt = ':0'\nhttp = ':2'":                              "fixed port",
	} {
		var f Folder
		var got string
		if err := f.parse([]byte(text)); err != nil {
			got = err.Error()
		} else {
			got = strings.Join(f.Addresses(f.MQTT), " ")
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func FuzzParseListen(f *testing.F) {
	f.Add("[::1]:80")
	f.Add("Hub.:0")
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := ParseListen(text); err == nil {
			if again, err := ParseListen(address.String()); err != nil || again != address {
				t.Errorf("%v came back as %v, %v", address, again, err)
			}
		}
	})
}
