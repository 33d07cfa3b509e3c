package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"edged/agent/internal/redact"
	"edged/internal/plaintext"
)

// Describe lists what a daemon would take from its file, as "table.key = value".
// It leaves out the comments, and all of an address but its host, since those may hold secrets.
func Describe(path, stateDir string) []string {
	source := NewSource(path, stateDir)
	_, _, _ = source.Start(true) // a fault in the file is among the device's problems
	var tables map[string]map[string]any
	_ = toml.Unmarshal(plaintext.Normalize(source.candidate), &tables) // Start has read it
	lines := []string{}
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		for _, key := range slices.Sorted(maps.Keys(tables[table])) {
			value := tables[table][key]
			if text, isText := value.(string); isText {
				value = fmt.Sprintf("%q", redact.Address(text))
			}
			lines = append(lines, fmt.Sprintf("%s.%s = %v", table, key, value))
		}
	}
	return lines
}
