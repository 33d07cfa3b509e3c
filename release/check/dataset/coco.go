package dataset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edged/internal/plaintext"
	"edged/task"
	"edged/task/media/mask"
)

const maxJSONBytes = 512 << 20

type cocoFile struct {
	path        string
	Images      []cocoImage      `json:"images"`
	Annotations []cocoAnnotation `json:"annotations"`
	Categories  []cocoCategory   `json:"categories"`
}

type cocoImage struct {
	ID       cocoID      `json:"id"`
	FileName string      `json:"file_name"`
	Width    looseNumber `json:"width"`
	Height   looseNumber `json:"height"`
}

type cocoCategory struct {
	ID        cocoID   `json:"id"`
	Name      cocoID   `json:"name"`
	Keypoints []string `json:"keypoints"`
}

type cocoAnnotation struct {
	Image        cocoID          `json:"image_id"`
	Category     cocoID          `json:"category_id"`
	Box          coordinates     `json:"bbox"`
	Segmentation json.RawMessage `json:"segmentation"`
	Keypoints    coordinates     `json:"keypoints"`
	Area         looseNumber     `json:"area"`
	Crowd        looseNumber     `json:"iscrowd"`
	// Attributes is an object in CVAT's files, with the rotation of a box. Other tools put other things there.
	Attributes json.RawMessage `json:"attributes"`
}

// cocoID is a number or a text.
type cocoID string

func (id *cocoID) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*string)(id))
	}
	if string(data) != "null" {
		*id = cocoID(strings.TrimSuffix(string(data), ".0"))
	}
	return nil
}

// looseNumber may be in quotes, or be true or false, as converters write it.
type looseNumber float64

func (n *looseNumber) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	switch text {
	case "true":
		text = "1"
	case "false", "null", "":
		text = "0"
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return fmt.Errorf("%.40s is not a number", data)
	}
	*n = looseNumber(number)
	return nil
}

// coordinates may be in quotes too, but none may be missing.
type coordinates []float64

func (c *coordinates) UnmarshalJSON(data []byte) error {
	var numbers []json.Number
	if err := json.Unmarshal(data, &numbers); err != nil {
		return err
	}
	for _, text := range numbers {
		number, err := text.Float64()
		if err != nil {
			return fmt.Errorf("%.60q lacks a number", data)
		}
		*c = append(*c, number)
	}
	return nil
}

// parseCOCO returns nil for JSON of another kind, and for COCO's lists of captions or of bare images.
func parseCOCO(data []byte) (*cocoFile, error) {
	data = plaintext.UTF8(data)
	if !bytes.Contains(data, []byte(`"file_name"`)) && !bytes.Contains(data, []byte(`"category_id"`)) {
		return nil, nil
	}
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) { // a model's results
		return nil, nil
	}
	var f cocoFile
	if err := json.Unmarshal(data, &f); err != nil {
		return nil, fmt.Errorf("not COCO JSON: %w: export it again, or give --labels the right file", err)
	}
	if f.Images == nil || f.Annotations == nil || len(f.Annotations) > 0 && f.Annotations[0].Category == "" {
		return nil, nil
	}
	return &f, nil
}

func (f *cocoFile) hasKeypoints() bool {
	return slices.ContainsFunc(f.Annotations, func(a cocoAnnotation) bool { return len(a.Keypoints) > 0 })
}

// cocoCandidates also looks where COCO and CVAT keep their files, when the samples are only the images' own folder.
func (r *reading) cocoCandidates() []string {
	files := r.othersWith(".json")
	if len(files) > 0 || r.Labels != "" {
		return files
	}
	whole, _ := filepath.Abs(r.Dir) // it has been listed
	split := strings.ToLower(filepath.Base(whole))
	for _, above := range []string{"..", "../.."} {
		folder := filepath.Join(r.Dir, above, "annotations")
		entries, _ := os.ReadDir(folder) // there may be none
		for _, entry := range entries {
			if strings.HasSuffix(strings.ToLower(entry.Name()), "_"+split+".json") {
				files = append(files, filepath.Join(folder, entry.Name()))
			}
		}
	}
	return files
}

func readCOCO(r *reading) (string, error) {
	var suited, others []*cocoFile
	for _, file := range r.cocoCandidates() {
		data, err := plaintext.ReadFile(file, maxJSONBytes)
		if err != nil {
			return "", err
		}
		f, err := parseCOCO(data)
		if err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
		if f == nil {
			continue
		}
		f.path = file
		if f.hasKeypoints() == (r.Kind == Poses) { // COCO labels the same images once with them and once without
			suited = append(suited, f)
		} else {
			others = append(others, f)
		}
	}
	if suited == nil {
		suited = others
	}
	var read []string
	labelledBy := map[string]string{}
	for _, f := range suited {
		if err := r.addCOCO(f, labelledBy); err != nil {
			return "", fmt.Errorf("%s: %w", f.path, err)
		}
		read = append(read, f.path)
	}
	if read == nil {
		return "", nil
	}
	return r.describe("COCO JSON", read), nil
}

// findImages returns the file of each of f's images, by its ID. That is "" for one that is not in the folder.
func (r *reading) findImages(f *cocoFile) (map[cocoID]string, error) {
	find := r.finder(f.path)
	stem := withoutExtension(filepath.Base(f.path))
	split := stem[strings.LastIndex(stem, "_")+1:]
	inSplit := func(name string) string { return cmp.Or(r.index.byEnd[fileKey(path.Join(split, name))], find(name)) }
	if !slices.ContainsFunc(f.Images, func(image cocoImage) bool { return inSplit(image.FileName) != "" }) {
		inSplit = func(name string) string { return find(path.Base(fileKey(name))) } // its paths are those of another machine
	}
	files := map[cocoID]string{}
	for _, image := range f.Images {
		if _, repeated := files[image.ID]; repeated {
			return nil, fmt.Errorf("two images have the id %.40s: give each its own", image.ID)
		}
		files[image.ID] = inSplit(image.FileName)
	}
	return files, nil
}

func (r *reading) addCOCO(f *cocoFile, labelledBy map[string]string) error {
	files, err := r.findImages(f)
	if err != nil {
		return err
	}
	for _, image := range f.Images {
		file := files[image.ID]
		switch {
		case file == "":
			r.missing = append(r.missing, image.FileName)
		case labelledBy[file] == f.path:
			return fmt.Errorf("it lists %s twice: keep one", file)
		case labelledBy[file] != "":
			return fmt.Errorf("it labels %s, and so does %s: give --labels the one to use", file, labelledBy[file])
		default:
			labelledBy[file] = f.path
			r.sample(file).frame = [2]float64{float64(image.Width), float64(image.Height)}
		}
	}
	categories := map[cocoID]cocoCategory{}
	for _, category := range f.Categories {
		categories[category.ID] = category
		r.declared = append(r.declared, string(category.Name))
	}
	for i, a := range f.Annotations {
		file, listed := files[a.Image]
		category := categories[a.Category]
		switch {
		case !listed:
			return fmt.Errorf(`annotation %d has the image_id %.40q, which "images" lacks: add it there`, i+1, a.Image)
		case category.Name == "":
			return fmt.Errorf(`annotation %d has the category_id %.40q, which "categories" does not name: add it there, with its name`, i+1, a.Category)
		case file == "":
			continue
		}
		o, err := r.objectOf(a, category)
		if err == nil {
			err = r.sample(file).add(o)
		}
		if err != nil {
			return fmt.Errorf("annotation %d: %w", i+1, err)
		}
	}
	return nil
}

func (r *reading) objectOf(a cocoAnnotation, category cocoCategory) (Object, error) {
	o := Object{Label: Label{Name: string(category.Name)}, Area: float64(a.Area), Crowd: a.Crowd != 0, Optional: a.Crowd != 0}
	err := o.readSegmentation(a.Segmentation)
	if err != nil {
		return o, err
	}
	switch {
	case len(a.Box) == 4:
		left, top := a.Box[0], a.Box[1]
		o.Box, err = cornerBox(left, top, left+a.Box[2], top+a.Box[3])
	case len(a.Box) == 0 && o.Outlines != nil:
		o.Box, err = boxAround(o.Outlines...)
	case len(a.Box) == 0 && o.Mask != nil:
		o.Box = task.BoxOf(o.Mask.Bounds())
	default:
		err = fmt.Errorf("its bbox has %d numbers: give left, top, width and height, and a rotated box's corners as its segmentation", len(a.Box))
	}
	if err != nil {
		return o, err
	}
	var attributes struct{ Rotation float64 }
	if json.Unmarshal(a.Attributes, &attributes) == nil && attributes.Rotation != 0 && o.Outlines == nil && o.Mask == nil {
		if err := o.turn(attributes.Rotation); err != nil {
			return o, err
		}
	}
	if r.Kind == Poses && len(a.Keypoints) > 0 {
		o.Keypoints, err = inModelOrder(a.Keypoints, category.Keypoints, r.Keypoints)
	}
	return o, err
}

// turn makes a rotated box of an upright one.
func (o *Object) turn(degrees float64) (err error) {
	o.Outlines = [][]float64{cornersOf(o.Box, degrees)}
	o.Box, err = boxAround(o.Outlines...)
	return err
}

// readSegmentation takes polygons, or run lengths as a list or as text.
func (o *Object) readSegmentation(data json.RawMessage) error {
	if bytes.HasPrefix(data, []byte("{")) {
		m, err := parseRunLengths(data)
		o.Mask = &m
		return err
	}
	if data == nil {
		return nil
	}
	var outlines []coordinates
	if json.Unmarshal(data, &outlines) != nil {
		outlines = make([]coordinates, 1)
		if json.Unmarshal(data, &outlines[0]) != nil {
			return errors.New("its segmentation is neither polygons nor run lengths")
		}
	}
	for _, outline := range outlines {
		const leastNumbers = 6 // fewer enclose nothing
		if len(outline)%2 != 0 {
			return fmt.Errorf("a polygon has %d numbers: give an x and a y for each corner", len(outline))
		}
		if err := checkCoordinates(outline...); err != nil {
			return err
		}
		if len(outline) >= leastNumbers {
			o.Outlines = append(o.Outlines, outline)
		}
	}
	return nil
}

func parseRunLengths(data []byte) (mask.Mask, error) {
	var asText struct {
		Size   [2]int
		Counts string
	}
	if json.Unmarshal(data, &asText) == nil {
		return mask.Parse(asText.Size[0], asText.Size[1], asText.Counts)
	}
	var asList struct {
		Size   [2]int
		Counts []uint32
	}
	if json.Unmarshal(data, &asList) != nil {
		return mask.Mask{}, errors.New(`its segmentation needs a "size" of height and width, and "counts" as whole numbers or as text`)
	}
	return mask.FromRuns(asList.Size[0], asList.Size[1], asList.Counts)
}

// inModelOrder goes by the points' names if the labels have all of the model's, and otherwise by their places.
func inModelOrder(numbers []float64, labelled, model []string) ([]Keypoint, error) {
	if len(numbers)%3 != 0 {
		return nil, fmt.Errorf("its keypoints are %d numbers: give x, y and a visibility for each", len(numbers))
	}
	if err := checkCoordinates(numbers...); err != nil {
		return nil, err
	}
	points := keypointsOf(numbers, 3)
	var ordered []Keypoint
	for _, name := range model {
		at := slices.IndexFunc(labelled, func(other string) bool { return other == name || nameKey(other) == nameKey(name) })
		if at >= 0 && at < len(points) {
			ordered = append(ordered, points[at])
		}
	}
	switch len(model) {
	case len(ordered):
		return ordered, nil
	case len(points):
		return points, nil
	}
	return nil, fmt.Errorf("it has %d key points, but the model gives %d: use labels of the same skeleton", len(points), len(model))
}
