package tomlfile

import (
	"bytes"
	"fmt"

	"github.com/pelletier/go-toml/v2/unstable"
)

func indexed(path string, n int) string { return fmt.Sprintf("%s[%d]", path, n) }

// keyLines maps each key's path to the line that first names it in a valid document.
func keyLines(data []byte) map[string]int {
	lines := map[string]int{}
	repeats := map[string]int{}
	table, line, counted := "", 1, 0
	var parser unstable.Parser
	parser.Reset(data)
	for parser.NextExpression() {
		expr := parser.Expression()
		path := ""
		if expr.Kind == unstable.KeyValue {
			path = table
		}
		for parts := expr.Key(); parts.Next() && len(path) < maxPathBytes; {
			offset := int(parts.Node().Raw.Offset)
			line += bytes.Count(data[counted:offset], []byte("\n"))
			counted = offset
			path = join(path, fold(string(parts.Node().Data)))
			if lines[path] == 0 {
				lines[path] = line
			}
		}
		switch expr.Kind {
		case unstable.Table:
			table = path
		case unstable.ArrayTable:
			repeats[path]++
			table = indexed(path, repeats[path])
			lines[table] = line
		}
	}
	return lines
}

// No real key is this long, and following absurd ones would take quadratic memory.
const maxPathBytes = 200
