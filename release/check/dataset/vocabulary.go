package dataset

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// vocabulary is what a YOLO data set says once for all of its labels.
type vocabulary struct {
	file   string
	names  map[int]string // nil if nothing names the classes
	points int            // of a pose
	sigmas []float64
}

// nameLists are the files of Darknet, CVAT, LabelImg, Label Studio and Roboflow that have a name on each line. So has any *.names.
var nameLists = []string{"classes.txt", "_darknet.labels", "labels.txt"}

// findVocabulary takes the nearest one to a file of labels.
func (r *reading) findVocabulary(labels string) (vocabulary, error) {
	var v vocabulary
	for _, folder := range foldersAround(labels) {
		// What lies outside the samples is theirs only if the layout says so.
		inside := !strings.HasPrefix(r.within(folder), "..")
		if !inside && r.Labels == "" && !strings.EqualFold(filepath.Base(filepath.Dir(labels)), "labels") && !strings.HasPrefix(r.within(labels), "..") && !isSplit(r.Dir) {
			break
		}
		var err error
		v, err = vocabularyIn(folder)
		if err != nil {
			return v, err
		}
		if v.names != nil {
			break
		}
	}
	if r.Kind != Poses {
		return v, nil
	}
	if v.points != 0 && v.points != len(r.Keypoints) {
		return v, fmt.Errorf("%s has %d key points, but the model gives %d: use labels of the same skeleton", v.file, v.points, len(r.Keypoints))
	}
	v.points = len(r.Keypoints)
	if v.sigmas != nil && len(v.sigmas) != v.points {
		return v, fmt.Errorf("%s has %d kpt_oks_sigmas: give one for each of the %d key points", v.file, len(v.sigmas), v.points)
	}
	return v, nil
}

func isSplit(dir string) bool {
	name := filepath.Base(dir) + "/"
	return trainingFolder.MatchString(name) || heldOutFolder.MatchString(name)
}

func vocabularyIn(folder string) (vocabulary, error) {
	var found []vocabulary
	entries, _ := os.ReadDir(folder) // one that cannot be read names nothing
	for _, entry := range entries {
		v := vocabulary{file: filepath.Join(folder, entry.Name())}
		var err error
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case hasExtension(entry.Name(), ".yaml", ".yml"):
			err = parseFile(v.file, v.parseYAML)
		case hasExtension(entry.Name(), ".names") || slices.Contains(nameLists, strings.ToLower(entry.Name())):
			err = parseFile(v.file, v.parseList)
		}
		if err != nil {
			return v, err
		}
		if v.names != nil {
			found = append(found, v)
		}
	}
	if found == nil {
		return vocabulary{}, nil
	}
	best := found[0]
	for _, other := range found[1:] {
		if !sameNames(best.names, other.names) {
			return best, fmt.Errorf("%s and %s name the classes differently: move away the one that the labels were not made with", best.file, other.file)
		}
		if other.points > 0 {
			best = other
		}
	}
	return best, nil
}

func sameNames(a, b map[int]string) bool {
	for class, name := range a {
		if nameKey(name) != nameKey(b[class]) {
			return false
		}
	}
	return len(a) == len(b)
}

// parseList skips blank lines, as a release's own list of labels does.
func (v *vocabulary) parseList(text string) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil
	}
	v.names = map[int]string{}
	for line := range strings.Lines(text) {
		if name := strings.TrimSpace(line); name != "" {
			v.names[len(v.names)] = name
		}
	}
	return nil
}

// parseYAML reads Ultralytics' data.yaml, and passes over YAML that has no names.
func (v *vocabulary) parseYAML(text string) error {
	if !strings.Contains(text, "names") {
		return nil
	}
	var data struct {
		Names  yaml.Node `yaml:"names"`
		Shape  []int     `yaml:"kpt_shape"`
		Sigmas []float64 `yaml:"kpt_oks_sigmas"`
	}
	if err := yaml.Unmarshal([]byte(text), &data); err != nil {
		return fmt.Errorf("%w: mend it, since it names the classes", err)
	}
	if len(data.Shape) > 0 {
		v.points = max(min(data.Shape[0], maxObjects), 0)
	}
	if slices.ContainsFunc(data.Sigmas, func(sigma float64) bool { return !(sigma > 0) }) {
		return errors.New("kpt_oks_sigmas must be above zero")
	}
	v.sigmas = data.Sigmas
	if data.Names.IsZero() {
		return nil
	}
	var list []string
	var byNumber map[string]string
	if data.Names.Decode(&list) != nil && data.Names.Decode(&byNumber) != nil {
		return errors.New("its names are neither a list nor a table by number: write them as in names: [cat, dog]")
	}
	v.names = map[int]string{}
	for class, name := range list {
		v.names[class] = name
	}
	for key, name := range byNumber {
		class, isNumber := parseWhole(key)
		if !isNumber {
			return fmt.Errorf("its names have the key %.40q: number them from 0", key)
		}
		v.names[class] = name
	}
	return nil
}

// nameOf returns the number itself, as text, if nothing names the classes.
func (v *vocabulary) nameOf(number float64) (string, error) {
	if number < 0 || number != math.Trunc(number) {
		return "", fmt.Errorf("it starts with %g: put the class's number first", number)
	}
	if v.names == nil {
		return strconv.Itoa(int(number)), nil
	}
	name, listed := v.names[int(number)]
	if !listed {
		return "", fmt.Errorf("it has the class %g, but %s names %d, counted from 0: add the name there, or correct the label", number, v.file, len(v.names))
	}
	return name, nil
}
