//go:build soak

package agent

import "testing"

func TestSoakRequestsLeaveMemoryFlat(t *testing.T) {
	for _, backend := range []string{"cpu", "vulkan"} {
		t.Run(backend, func(t *testing.T) { checkFlat(t, backend, 100_000) })
	}
}
