//go:build soak

package vulkan

import "testing"

func TestSoakEveryOperatorInEveryType(t *testing.T) { checkEveryOperator(t, 1) }
