package dataset

import (
	"image"
	"image/color"
	"os"
	"path/filepath"
	"testing"
)

// fuzz puts any text in one file of a data set. What is then read must be of the folder's images and the model's classes, and lie somewhere.
func fuzz(f *testing.F, kinds []Kind, others files, file string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	others["a.jpg"] = ""
	dir := others.write(f)
	classes := pets(f)
	f.Fuzz(func(t *testing.T, text string) {
		must(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
		for _, kind := range kinds {
			set, err := Read(dir, Options{Kind: kind, Classes: classes, Keypoints: []string{"nose", "tail"}})
			if err != nil {
				continue
			}
			if len(set.Samples) != 1 || set.Samples[0].File != "a.jpg" || set.Samples[0].Class >= classes.Count() {
				t.Fatalf("got %+v", set.Samples)
			}
			objects, _ := set.Samples[0].ObjectsIn(200, 100)
			for _, o := range objects {
				isBox := o.Box.Left <= o.Box.Right && o.Box.Top <= o.Box.Bottom
				if !isBox || o.Class < Unknown || o.Class >= classes.Count() || kind == Poses && len(o.Keypoints) != 0 && len(o.Keypoints) != 2 {
					t.Fatalf("got %+v", o)
				}
				o.Corners()
			}
		}
	})
}

var objectKinds = []Kind{Objects, Poses}

func FuzzCOCO(f *testing.F) {
	fuzz(f, objectKinds, files{}, "labels.json",
		coco("a.jpg", dogBox+`, "keypoints": [0, 0, 0, 30, 20, 2], "attributes": {"rotation": 9}`),
		coco("a.jpg", `"segmentation": [[1, 1, 5, 1, 5, 5]]`), coco("a.jpg", `"segmentation": {"size": [2, 3], "counts": "123"}`))
}

func FuzzTextLabels(f *testing.F) {
	fuzz(f, objectKinds, files{}, "a.txt", dogLine, "dog 1 2 3 4 difficult", "0 .2 .2 .2 .2 .1 .1 2 0 0 0", "1 1 9 1 9 9 1 9 dog 0")
}

func FuzzDataYAML(f *testing.F) {
	fuzz(f, objectKinds, files{"a.txt": dogLine}, "data.yaml", dogYAML+"kpt_shape: [2, 3]\nkpt_oks_sigmas: [1, 1]", "names: {0: dog}")
}

func FuzzNameList(f *testing.F) {
	fuzz(f, objectKinds, files{"a.txt": dogLine}, "obj.names", "dog\ncat")
}

func FuzzVOC(f *testing.F) { fuzz(f, objectKinds, files{}, "a.xml", dogVOC) }

func FuzzTables(f *testing.F) {
	fuzz(f, []Kind{OneClass, Objects, Text}, files{}, "labels.csv",
		";file;class\n0;a.jpg;\"tabby, tabby cat\"", "file,dog,tabby\na.jpg,0,1", "file,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,dog,1,2,3,4")
}

func FuzzTranscript(f *testing.F) {
	fuzz(f, []Kind{Text}, files{}, "a.txt", "0,0,9,0,9,9,0,9,###\n0,0,9,0,9,9,0,9,a")
}

func FuzzPaddleList(f *testing.F) {
	fuzz(f, []Kind{Text}, files{}, "Label.txt", "a.jpg\t[{\"transcription\": \"c\", \"points\": [[0, 0], [9, 9]]}]")
}

func FuzzMaskImage(f *testing.F) {
	fuzz(f, []Kind{Masks}, files{}, "a_mask.png", maskPNG(f, image.NewGray(wholeImage), color.Gray{2}, color.White))
}

func FuzzMaskLegend(f *testing.F) {
	f.Add("dog:128,0,0::\n1, dog")
	f.Fuzz(func(t *testing.T, text string) {
		l := legend{byValue: map[int]string{}, byColour: map[color.NRGBA]string{}}
		if l.parseValues(text) == nil && len(l.byValue) == 0 {
			t.Error("no values and no error")
		}
		_ = l.parseColours(text) // an empty list is one
	})
}
