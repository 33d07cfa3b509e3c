package ota_test

import (
	"testing"

	"edged/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithoutLeaks(m) }
