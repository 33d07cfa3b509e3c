package human

import (
	"testing"
	"time"
)

func TestAge(t *testing.T) {
	for age, want := range map[time.Duration]string{
		-time.Hour: "0s", 119 * time.Second: "119s", 2 * time.Minute: "2m", 47 * time.Hour: "47h", 80 * time.Hour: "3d",
	} {
		if got := Age(age); got != want {
			t.Errorf("%v is written %q, want %q", age, got, want)
		}
	}
	if got := Ago(time.Time{}); got != "-" {
		t.Errorf("never is written %q", got)
	}
}
