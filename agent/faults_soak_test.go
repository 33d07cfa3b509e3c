//go:build soak

package agent

import "testing"

func TestSoakFaults(t *testing.T) { torment(t, 50, 10, 100) }
