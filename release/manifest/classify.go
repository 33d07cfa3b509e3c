package manifest

import "edged/internal/tomlfile"

func readClassify(t *tomlfile.Table) *Image {
	c := readImage(t, classifyDefaults)
	c.Output = t.String("output", "")
	return c
}
