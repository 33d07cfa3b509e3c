package main

import (
	"strings"
	"testing"

	"edged/fleet"
)

func TestARemovalSaysWhatBecameOfTheTokens(t *testing.T) {
	tokens := []fleet.EnrolmentToken{{ID: "0a1b", UsesLeft: 4}}
	for closed, words := range map[bool][]string{
		true:  {"Closed token 0a1b", "'edgectl token --uses 4'"},
		false: {"stays open with 4 uses left", "'edgectl token revoke 0a1b'"},
	} {
		said := describeRemoval("a", fleet.Removal{ID: "id", Tokens: tokens, TokensClosed: closed})
		for _, word := range words {
			if !strings.Contains(said, word) {
				t.Errorf("%q lacks %q", said, word)
			}
		}
	}
}
