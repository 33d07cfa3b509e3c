//go:build soak

package agent

import "testing"

func TestSoakFaults(t *testing.T) {
	for _, backend := range []string{"cpu", "vulkan"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			torment(t, backend, 50, 10, 100)
		})
	}
}
