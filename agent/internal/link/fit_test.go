package link

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

// troubled is the status of a device with that many models, each with the longest of names and every problem.
// JSON spends six bytes on each character of the texts.
func troubled(models int) protocol.Status {
	text := strings.Repeat("<", 3000)
	status := protocol.Status{Problem: text, Held: map[string][]protocol.Held{}, TimeMs: time.Now().UnixMilli()}
	for n := range models {
		name := fmt.Sprintf("%064d", n)
		for range protocol.MaxHeld {
			status.Held[name] = append(status.Held[name], protocol.Held{Digest: protocol.ShortDigest(name), Order: 1 << 51})
		}
		status.Models = append(status.Models, protocol.ModelReport{Name: name, Version: name, Digest: name, Variant: name, Backend: "vulkan",
			Requests: 1 << 48, Errors: 1 << 48, LatencyP50Ms: 12345.678, LatencyP90Ms: 12345.678, LatencyP99Ms: 12345.678,
			Fallback: true, Restarts: 1 << 20, FirstTokenP50Ms: 12345.678, FirstTokenP99Ms: 12345.678, TokensPerSecond: 12.34, GeneratedTokens: 1 << 48})
		status.Updates = append(status.Updates, protocol.Update{Model: name, Version: name, Rollout: 1 << 51, State: protocol.Activating,
			Reason: text, DoneBytes: 1 << 34, TotalBytes: 1 << 34})
		for _, kind := range problem.Table {
			status.Health = append(status.Health, problem.New(kind.Code, name, "%s", text))
		}
	}
	problem.Sort(status.Health)
	return status
}

func sent(t *testing.T, status protocol.Status) (got protocol.Status) {
	t.Helper()
	payload, err := encodeToFit(status)
	if err != nil {
		t.Fatal(err)
	}
	if err := protocol.Decode(payload, &got); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestTheLargestStatusFitsAndSaysThatProblemsWereLeftOut(t *testing.T) {
	got := sent(t, troubled(protocol.MaxModels))
	if len(got.Models) != protocol.MaxModels || len(got.Updates) != protocol.MaxModels || len(got.Held) != protocol.MaxModels {
		t.Errorf("got %d models, %d updates and %d orders", len(got.Models), len(got.Updates), len(got.Held))
	}
	if len(got.Health) == 0 || got.Health[len(got.Health)-1].Code != problem.More {
		t.Errorf("got the problems %v", got.Health)
	}
}

func TestProblemsGiveWayBeforeTheEarlierOrders(t *testing.T) {
	got := sent(t, troubled(2))
	for name, orders := range got.Held {
		if len(orders) != protocol.MaxHeld {
			t.Errorf("%s has %d orders", name, len(orders))
		}
	}
	if len(got.Health) < 4 || got.Health[0].Code != problem.Table[0].Code {
		t.Errorf("got the problems %v", got.Health)
	}
}

func TestAnEmptyListIsNotAMissingOne(t *testing.T) {
	if sent(t, protocol.Status{Health: []problem.Problem{}}).Health == nil || sent(t, protocol.Status{}).Health != nil {
		t.Error("the controller cannot tell a healthy device from one that keeps no list")
	}
}
