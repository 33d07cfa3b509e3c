// Package dataset reads labelled images as people and their tools save them, and matches the labels' names with a model's classes.
package dataset

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
)

// Kind is what a task's labels say about an image.
type Kind int

// The kinds of label.
const (
	OneClass Kind = iota + 1
	Objects       // with boxes, and outlines if there are any
	Masks         // objects, which may also be the regions of a PNG file
	Poses         // objects with key points
	Text
)

// Options say what to look for.
type Options struct {
	Kind    Kind
	Classes *Classes // not needed for Text
	// Keypoints names the model's key points, for Poses.
	Keypoints []string
	// Labels is the file or folder that has the labels. If it is empty, they are looked for.
	Labels string
	// Training keeps the images of a training split, which are otherwise left out where there is another split.
	Training bool
	// IsSample picks the files that are labelled, if those are not images.
	IsSample func(file string) bool
}

// Set is a folder's labelled images.
type Set struct {
	Dir     string
	Source  string   // where the labels came from, in words
	Samples []Sample // in the order of their files
	// Names lists each name that the labels use, the commonest first.
	Names []Name
	// Covered holds the model's classes that the labels have a name for. Nobody was asked to label the others.
	Covered map[int]bool
	// Sigmas says how exactly people place each key point, if the labels do.
	Sigmas []float64
	// Notes say what was left out or assumed.
	Notes []string
}

// Sample is one labelled image.
type Sample struct {
	File string // a slash path within the folder
	Label
	Text string
	// Lines are the parts of Text in the image's pixels, if the labels place them. Each has its text for a name.
	Lines   []Object
	objects []Object
	// frame is the width and height that the objects were measured in: zero for the image's own, and one for fractions.
	frame [2]float64
}

// Label is what the labels call something, and the model's class for that, or Unknown.
type Label struct {
	Name  string
	Class int
}

// ErrUnlabelled is matched when a folder has no labels at all.
var ErrUnlabelled = errors.New("no labels")

// reading is one call of Read.
type reading struct {
	Options
	Set
	images  []string // those that may be measured
	others  []string // the paths of the other files, which may hold labels
	index   fileIndex
	samples map[string]*Sample
	// declared holds the names that the labels list, used or not. numbered says that there are only numbers.
	declared []string
	numbered bool
	// missing holds the images that labels name, and that are not in the folder.
	missing []string
}

// format reads one way of saving labels, and returns where it found them, or "" if there are none such.
type format func(*reading) (source string, err error)

// formats lists the most exact first, since a download may hold the same labels in several.
var formats = map[Kind][]format{
	OneClass: {readClassTables, readClassFolders},
	Objects:  {readCOCO, readTextLabels, readVOC, readBoxTables},
	Masks:    {readCOCO, readTextLabels, readMaskImages, readVOC, readBoxTables},
	Poses:    {readCOCO, readTextLabels, readVOC, readBoxTables},
	Text:     {readPaddleLists, readTranscripts, readTextTables},
}

var wanted = map[Kind]string{
	OneClass: "put each image in a folder named after its class, or list them in a CSV file, as in cats/01.jpg,tabby",
	Objects:  "add COCO JSON, YOLO text, Pascal VOC XML, or a CSV file of boxes",
	Masks:    "add COCO JSON, YOLO text with outlines, or a PNG mask for each image",
	Poses:    "add COCO JSON or YOLO text, with key points",
	Text:     "put each image's text beside it, as in 01.txt for 01.jpg, or list them in a CSV file",
}

// Read finds the images in dir and below it, and their labels.
func Read(dir string, options Options) (*Set, error) {
	r := &reading{Options: options, Set: Set{Dir: dir}, samples: map[string]*Sample{}}
	if err := r.findFiles(); err != nil {
		return nil, err
	}
	for _, read := range formats[r.Kind] {
		source, err := read(r)
		if err != nil {
			return nil, err
		}
		if source != "" {
			r.Source = source
			return r.finish()
		}
	}
	if r.Labels != "" {
		return nil, fmt.Errorf("%s has no labels for the images in %s: %s", r.Labels, dir, wanted[r.Kind])
	}
	return nil, fmt.Errorf("%s has %w for its images: %s. If they are elsewhere, give --labels their file or folder", dir, ErrUnlabelled, wanted[r.Kind])
}

// sample starts an image's labels, or goes on with them.
func (r *reading) sample(file string) *Sample {
	if r.samples[file] == nil {
		r.samples[file] = &Sample{File: file}
	}
	return r.samples[file]
}

func (r *reading) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// noteEach words a note about some files: its format takes "1 image (a.jpg)" or "3 images (such as a.jpg)".
func (r *reading) noteEach(format string, files []string) {
	if len(files) == 1 {
		r.note(format, fmt.Sprintf("1 image (%.200s)", files[0]))
	}
	if len(files) > 1 {
		r.note(format, fmt.Sprintf("%d images (such as %.200s)", len(files), files[0]))
	}
}

func (r *reading) finish() (*Set, error) {
	var unlabelled []string
	for _, file := range r.images {
		if r.samples[file] == nil {
			unlabelled = append(unlabelled, file)
		}
	}
	r.noteEach("Left out %s without labels.", unlabelled)
	r.noteEach("The labels also name %s that the folder lacks, or has more than once.", slices.Compact(r.missing))
	for _, file := range slices.Sorted(maps.Keys(r.samples)) {
		if _, measured := slices.BinarySearch(r.images, file); measured {
			r.Samples = append(r.Samples, *r.samples[file])
		}
	}
	if len(r.Samples) == 0 {
		return nil, fmt.Errorf("none of the images in %s is named by the labels (%s): check that they belong together", r.Dir, r.Source)
	}
	if r.Kind != Text {
		r.matchNames()
	}
	return &r.Set, nil
}

// Path is where a sample's image is.
func (s *Set) Path(file string) string { return filepath.Join(s.Dir, filepath.FromSlash(file)) }
