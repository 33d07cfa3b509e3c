package manifest

import (
	"maps"
	"slices"

	"edged/internal/tomlfile"
)

const (
	// MaxVariants bounds a ladder, all of which stays in memory.
	MaxVariants = 16
	// MaxEntries bounds the files of one variant.
	MaxEntries = 8
)

// MainEntry is the name of the entry that the short form, file = "…", gives.
const MainEntry = "model"

// Variant is one rung of the ladder.
type Variant struct {
	Name    string
	Entries []Entry // in the order of their names, which are the same for every variant of a release
	Quality float64 // on the author's own scale; zero when not given
	Size    Size    // overrides the task's, unless zero

	// Preprocessing holds, as they are written, the keys in which its images differ from the task's.
	Preprocessing map[string]any
	// Image is the task's settings with those keys applied, or nil if there are none.
	Image *Image
	// OCR is that task's settings with the variant's own sides, or nil for any other task.
	OCR *OCR
}

// Entry is one of a variant's models, which is called by its name. File is a clean slash path inside the release's folder.
type Entry struct {
	Name, File string
	// Usual has the sides of the image that the task usually gives the model, where the task chooses them for each request.
	Usual Size
}

// OneFile is the entries of a variant in the short form.
func OneFile(file string) []Entry { return []Entry{{Name: MainEntry, File: file}} }

// File is for a variant with one entry, as that of every task but TaskTensor and TaskOCR is.
func (v Variant) File() string { return v.Entries[0].File }

// Files lists the file of each entry.
func (v Variant) Files() []string {
	var files []string
	for _, entry := range v.Entries {
		files = append(files, entry.File)
	}
	return files
}

// EntryNames lists the name of each entry.
func (v Variant) EntryNames() []string {
	var names []string
	for _, entry := range v.Entries {
		names = append(names, entry.Name)
	}
	return names
}

func readVariants(top *tomlfile.Table, tables []*tomlfile.Table, task string, takesImages bool) []Variant {
	if len(tables) == 0 || len(tables) > MaxVariants {
		top.Refuse("variant", "appears %d times: give 1 to %d [[variant]] tables, each with a name and a file",
			len(tables), MaxVariants)
		return nil
	}
	var variants []Variant
	for _, t := range tables {
		v := Variant{Entries: readEntries(t)}
		v.Name = readName(t, "name", defaultName(v), "large")
		if slices.ContainsFunc(variants, func(other Variant) bool { return other.Name == v.Name }) {
			t.Refuse("name", "repeats %q: give each variant its own name", v.Name)
		}
		checkEntries(t, v, task, variants)
		v.Quality = readQuality(t, variants)
		if takesImages {
			v.Size = readSize(t, Size{})
		}
		variants = append(variants, v)
	}
	return variants
}

// readEntries returns at least one, even after a refusal.
func readEntries(t *tomlfile.Table) []Entry {
	if t.Value("files") == nil {
		return OneFile(readPath(t, "file"))
	}
	if t.Value("file") != nil {
		t.Refuse("files", "is set as well as file: keep one")
	}
	written, _ := t.Value("files").(map[string]any) // with the names as callers will spell them
	if len(written) == 0 || len(written) > MaxEntries {
		t.Refuse("files", `must name 1 to %d models, as in files = { encoder = "encoder.onnx", decoder = "decoder.onnx" }`, MaxEntries)
		return OneFile("")
	}
	files := t.Table("files")
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if err := CheckName(name); err != nil {
			t.Refuse("files", "has a name that cannot be called: %w", err)
		}
		entries = append(entries, Entry{Name: name, File: readPath(files, name)})
	}
	return entries
}

func defaultName(v Variant) string {
	if len(v.Entries) > 1 {
		return ""
	}
	return NameOfFile(v.File())
}

// checkEntries makes sure that the task can use them, and that a caller need not know which variant will answer.
func checkEntries(t *tomlfile.Table, v Variant, task string, better []Variant) {
	names := v.EntryNames()
	if task == TaskOCR {
		checkOCREntries(t, names)
	} else if task != TaskTensor && !slices.Equal(names, []string{MainEntry}) {
		t.Refuse("files", `has the entries %q, but the task %q runs one model: name that with file = "…"`, names, task)
	}
	if len(better) > 0 && !slices.Equal(names, better[0].EntryNames()) {
		t.Refuse("files", "has the entries %q, but variant %s has %q: give every variant the same ones", names, better[0].Name, better[0].EntryNames())
	}
}

func readQuality(t *tomlfile.Table, better []Variant) float64 {
	quality := t.Number("quality", 0, 1e-6, 1e6)
	if len(better) == 0 {
		return quality
	}
	if above := better[len(better)-1].Quality; (above == 0) != (quality == 0) {
		t.Refuse("quality", "is set for only some variants: give it for all of them or none")
	} else if quality > above {
		t.Refuse("quality", "is above the %g of the variant before it: put the best variant first", above)
	}
	return quality
}
