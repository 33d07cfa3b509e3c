package health

import (
	"testing"

	"edged/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithoutLeaks(m) }
