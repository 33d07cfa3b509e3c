package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOutageAndItsEndAreEachToldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Second)
		defer cancel()
		var told []string
		watchLink(ctx, func(context.Context) error {
			if since := time.Since(began); since > 12*time.Second && since < 32*time.Second {
				return errors.New("down")
			}
			return nil
		}, func(problem error) { told = append(told, fmt.Sprint(time.Since(began), " ", problem)) })
		if want := []string{"15s down", "35s <nil>"}; !slices.Equal(told, want) {
			t.Errorf("got %q, want %q", told, want)
		}
	})
}
