package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type files map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) write(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "a", "b", "set") // so that nothing lies around it
	for file, text := range f {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
	}
	return dir
}

func pets(t testing.TB, mappings ...string) *Classes {
	classes, err := NewClasses([]string{"tabby, tabby cat", "Sea lion", "dog"}, mappings)
	must(t, err)
	return classes
}

func (f files) read(t *testing.T, kind Kind, below string) (*Set, error) {
	return Read(filepath.Join(f.write(t), below), Options{Kind: kind, Classes: pets(t), Keypoints: []string{"nose", "tail"}})
}

// summary lists each sample's labels, in an image of 200 by 100 pixels.
func summary(set *Set) string {
	var samples []string
	for _, s := range set.Samples {
		text := s.Text
		if s.Name != "" {
			text = fmt.Sprint(s.Class)
		}
		objects, err := s.ObjectsIn(200, 100)
		if err != nil {
			text = err.Error()
		}
		for _, o := range objects {
			text += fmt.Sprintf("%d%.0f", o.Class, o.Box)
			if o.Optional {
				text += "?"
			}
			if o.Outlines != nil {
				text += fmt.Sprintf("%.0f", o.Outlines)
			}
			if o.Mask != nil {
				text += fmt.Sprint("#", o.Mask.Area())
			}
			for _, k := range o.Keypoints {
				text += fmt.Sprintf("(%.0f %.0f %t)", k.X, k.Y, k.Labelled)
			}
		}
		samples = append(samples, text)
	}
	return strings.Join(samples, "|")
}

func coco(file, annotation string) string {
	return `{"images": [{"id": 7, "file_name": "` + file + `", "width": 200, "height": 100}],
		"categories": [{"id": 0, "name": "pets"}, {"id": 1, "name": "dog", "keypoints": ["tail", "nose"]}],
		"annotations": [{"image_id": 7, "category_id": 1, ` + annotation + `}]}`
}

func maskPNG(t testing.TB, m interface {
	image.Image
	Set(x, y int, c color.Color)
}, inside, edge color.Color,
) string {
	for pixel := range 40 * 20 {
		m.Set(20+pixel%40, 10+pixel/40, inside)
	}
	m.Set(199, 99, edge)
	var file bytes.Buffer
	must(t, png.Encode(&file, m))
	return file.String()
}

const (
	dogBox  = `"bbox": [20, 10, 40, 20]`
	dogLine = "0 0.2 0.2 0.2 0.2\n"
	dog     = "2{20 10 60 30}"
	dogYAML = "names: [dog]\n"
	dogVOC  = `<?xml version="1.0" encoding="GB2312"?><annotation><size><width>400</width><height>200</height></size><object><name>dog</name>
		<difficult>0</difficult><bndbox><xmin>40</xmin><ymin>20</ymin><xmax>120</xmax><ymax>60.0</ymax></bndbox></object></annotation>`
)

var wholeImage = image.Rect(0, 0, 200, 100)

func TestLayoutsAsToolsSaveThem(t *testing.T) {
	ultralytics := files{
		"data.yaml":        "path: x\nnames:\n  0: dog\n",
		"images/val/a.jpg": "", "labels/val/a.txt": dogLine + dogLine, "images/val/empty.jpg": "",
		"images/train/b.jpg": "", "labels/train/b.txt": "garbled", "images/test/c.jpg": "",
	}
	roboflow := files{
		"data.yaml": "nc: 1\nnames: ['dog']\n", "README.roboflow.txt": "words",
		"valid/images/a.rf.1.jpg": "", "valid/labels/a.rf.1.txt": dogLine, "train/images/a.rf.1.jpg": "",
	}
	official := files{
		"val2017/1.jpg": "", "train2017/2.jpg": "",
		"annotations/instances_val2017.json":        coco("1.jpg", dogBox),
		"annotations/person_keypoints_val2017.json": coco("1.jpg", dogBox+`, "keypoints": [0, 0, 0, 30, 20, 2]`),
		"annotations/captions_val2017.json":         `{"images": [{"id": 7, "file_name": "1.jpg"}], "annotations": [{"image_id": 7, "caption": "a dog"}]}`,
		"annotations/instances_train2017.json":      `{"file_name": cut short`,
	}
	red := color.RGBA{128, 0, 0, 255}
	const voided = "0{0 0 200 100}#19199" + dog + "#800" + "-1{199 99 200 100}?#1"
	for name, c := range map[string]struct {
		files
		kind        Kind
		below, want string
	}{
		"Ultralytics":             {ultralytics, Objects, "", dog + "|"},
		"Ultralytics, one split":  {ultralytics, Objects, "images/val", dog + "|"},
		"Roboflow":                {roboflow, Objects, "", dog},
		"Roboflow, one split":     {roboflow, Objects, "valid", dog},
		"CVAT's YOLO":             {files{"obj.names": "dog\n", "train.txt": "data/obj_train_data/a.jpg", "obj_train_data/a.PNG": "", "obj_train_data/a.txt": dogLine}, Objects, "", dog},
		"LabelImg":                {files{"classes.txt": "\ufeffcow\r\ndog\r\n", "a.jpg": "", "A.TXT": "1\t0,2\t0,2\t2e-1\t0.2\r\n"}, Objects, "", dog},
		"numbers alone":           {files{"a.jpg": "", "a.txt": "2.0, 0.2, 0.2, 0.2, 0.2"}, Objects, "", dog},
		"corners":                 {files{"a.jpg": "", "a.txt": "dog 20 10 60 30\nsea lion 1 2 3 4 difficult"}, Objects, "", dog + "1{1 2 3 4}?"},
		"YOLO outline":            {files{"data.yaml": dogYAML, "a.jpg": "", "a.txt": "0 .1 .1 .3 .1 .3 .3"}, Masks, "", dog + "[[20 10 60 10 60 30]]"},
		"YOLO pose":               {files{"a.jpg": "", "a.txt": "2 .2 .2 .2 .2 .15 .2 2 0 0 0"}, Poses, "", dog + "(30 20 true)(0 0 false)"},
		"YOLO pose, for boxes":    {files{"d.yml": dogYAML + "kpt_shape: [2, 2]", "a.jpg": "", "a.txt": "0 .2 .2 .2 .2 .15 .2 0 0"}, Objects, "", dog + "(30 20 true)(0 0 false)"},
		"DOTA":                    {files{"images/a.png": "", "labelTxt/a.txt": "gsd:0.1\n20 10 60 10 60 30 20 30 dog 1"}, Objects, "", dog + "?[[20 10 60 10 60 30 20 30]]"},
		"COCO":                    {official, Objects, "", dog},
		"COCO, one split":         {official, Objects, "val2017", dog},
		"COCO's key points":       {official, Poses, "", dog + "(30 20 true)(0 0 false)"},
		"Roboflow's COCO":         {files{"valid/a.jpg": "", "valid/_annotations.coco.json": coco("a.jpg", dogBox), "test/a.jpg": "", "test/_annotations.coco.json": coco("a.jpg", `"bbox": ["1", 2, 3, 4], "iscrowd": true`)}, Objects, "", "2{1 2 4 6}?|" + dog},
		"CVAT's COCO":             {files{"images/Test/a.jpg": "", "images/Train/a.jpg": "", "annotations/instances_Test.json": coco("a.jpg", `"bbox": [30, 0, 20, 40], "segmentation": [], "attributes": {"rotation": 90}`)}, Objects, "", dog + "[[60 10 60 30 20 30 20 10]]"},
		"another machine's paths": {files{"images/a.jpg": "", "result.json": coco(`D:\\upload\\1\\a.jpg`, `"segmentation": {"size": [100, 200], "counts": [101, 2, 19897]}`)}, Masks, "", "2{1 1 2 3}#2"},
		"Pascal VOC":              {files{"JPEGImages/a.jpg": "", "Annotations/a.xml": dogVOC}, Objects, "", dog},
		"TensorFlow's CSV":        {files{"a.jpg": "", "b.jpg": "", "_annotations.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,dog,20,10,60,30"}, Objects, "", dog + "|"},
		"RetinaNet's CSV":         {files{"a.jpg": "", "b.jpg": "", "x.csv": "a.jpg,20,10,60,30,dog\nb.jpg,,,,,"}, Objects, "", dog + "|"},
		"Open Images":             {files{"a.jpg": "", "x.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax\na,dog,.1,.3,.1,.3"}, Objects, "", dog},
		"grey masks":              {files{"images/a.jpg": "", "masks/a.png": maskPNG(t, image.NewGray(wholeImage), color.Gray{2}, color.White)}, Masks, "", voided},
		"black and white masks":   {files{"a.jpg": "", "a_mask.png": maskPNG(t, image.NewGray(wholeImage), color.White, color.Black)}, Masks, "", "0{0 0 200 100}#19200" + "1{20 10 60 30}#800"},
		"Roboflow's masks":        {files{"_classes.csv": "Pixel Value, Class\n0, background\n1, dog", "a.jpg": "", "a_mask.png": maskPNG(t, image.NewPaletted(wholeImage, color.Palette{color.Black, red}), red, color.Black)}, Masks, "", "-1{0 0 200 100}#19200" + dog + "#800"},
		"CVAT's masks":            {files{"labelmap.txt": "# label:color_rgb\ntabby:0,0,0::\ndog:128,0,0::", "JPEGImages/a.jpg": "", "SegmentationObject/a.png": "", "SegmentationClass/a.png": maskPNG(t, image.NewRGBA(wholeImage), red, color.Black)}, Masks, "", dog + "#800" + "0{0 0 200 100}#19200"},
		"class folders":           {files{"train/dog/a.jpg": "", "val/2/a.jpg": "", "val/sea_lion/images/a.jpg": "", "val/train/a.jpg": "", "val/.cache/a.jpg": ""}, OneClass, "", "2|1|-1"},
		"Roboflow's classes":      {files{"a.jpg": "", "b.jpg": "", "_classes.csv": "filename, dog, tabby\na.jpg, 0, 1\nb.jpg, 1, 0"}, OneClass, "", "0|2"},
		"transcripts":             {files{"a.png": "", "a.gt.txt": "1,2\tx"}, Text, "", "1,2\tx"},
		"ICDAR":                   {files{"a.png": "", "a.txt": "0,20,9,20,9,29,0,29,c\n20,0,29,0,29,9,20,9,b,b\n0,1,9,1,9,10,0,10,a"}, Text, "", "a\nb,b\nc"},
		"PaddleOCR":               {files{"x/a.png": "", "x/b.png": "", "rec_gt.txt": "x/a.png\t\"a\", b\nx/b.png\t[{\"transcription\": \"c\", \"points\": [[0, 0], [9, 9]]}]", "fileState.txt": "x/a.png\t1"}, Text, "", "\"a\", b|c"},
		"texts in CSV":            {files{"a.png": "", "t.csv": "n,FILENAME,IDENTITY\n5,a.png,\"a, b\""}, Text, "", "a, b"},
	} {
		set, err := c.read(t, c.kind, c.below)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := summary(set); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("want an error with %q, got %v", text, err)
	}
}

func TestLabelsThatCannotBeReadNameTheCause(t *testing.T) {
	for want, labels := range map[string]files{
		"a.txt: line 2: it is no label":      {"a.txt": dogLine + "0 0.5 0.5\n"},
		"not a width and a height":           {"a.txt": "dog 50 50 20 20"},
		"but earlier labels are YOLO text":   {"a.txt": dogLine + "0 20 10 60 30"},
		"a model's own results":              {"a.txt": "0 .2 .2 .2 .2 .9"},
		"add a data.yaml with kpt_shape":     {"a.txt": "0 .2 .2 .2 .2 .1 .1 2"},
		"it has the class 1, but":            {"a.txt": "1 .2 .2 .2 .2", "data.yaml": dogYAML},
		"name the classes differently":       {"a.txt": dogLine, "data.yaml": dogYAML, "classes.txt": "cat"},
		"save it as text in UTF-8":           {"a.txt": "caf\xe9 1 2 3 4"},
		"not COCO JSON":                      {"l.json": coco("a.jpg", dogBox)[:90]},
		"annotation 1: its bbox has 5":       {"l.json": coco("a.jpg", `"bbox": [1, 2, 3, 4, 5]`)},
		"lacks a number":                     {"l.json": coco("a.jpg", `"bbox": [null, 2, 3, 4]`)},
		"without a thousands separator":      {"l.csv": "file,class,xmin,ymin,xmax,ymax\na.jpg,dog,\"1,100\",2,\"1,200\",4"},
		"a box ends before it starts":        {"l.json": coco("a.jpg", `"bbox": [9, 2, -3, 4]`)},
		`which "categories" does not name`:   {"l.json": coco("a.jpg", dogBox+`, "category_id": 5`)},
		"give --labels the one to use":       {"l.json": coco("a.jpg", dogBox), "m.json": coco("a.jpg", dogBox)},
		"check that they belong together":    {"l.json": coco("z.jpg", dogBox)},
		"it needs a bndbox":                  {"a.xml": "<annotation><object><name>dog</name></object></annotation>"},
		"head them xmin":                     {"l.csv": "file,class,x,y,w,h\na.jpg,dog,1,2,3,4"},
		`line 2: column 4 has "n/a"`:         {"l.csv": "file,class,xmin,ymin,xmax,ymax\na.jpg,dog,1,n/a,3,4"},
		"has no labels for its images: add ": {"notes.json": "{}"},
	} {
		labels["a.jpg"] = ""
		_, err := labels.read(t, Objects, "")
		wantError(t, err, want)
		if errors.Is(err, ErrUnlabelled) != strings.Contains(want, "no labels") {
			t.Errorf("%v is taken for a folder without labels, or should be", err)
		}
	}
	_, err := files{"a.jpg": "", "l.json": coco("a.jpg", dogBox+`, "keypoints": [1, 1, 2]`)}.read(t, Poses, "")
	wantError(t, err, "it has 1 key points, but the model gives 2")
	_, err = files{"a.jpg": "", "Label.txt": "a.jpg\texit\t0.98"}.read(t, Text, "")
	wantError(t, err, "line 1 has a third column")
}

func TestLabelsOfAnotherImageAreRefused(t *testing.T) {
	set, err := files{"a.jpg": "", "l.json": coco("a.jpg", dogBox)}.read(t, Objects, "")
	must(t, err)
	_, err = set.Samples[0].ObjectsIn(100, 200)
	wantError(t, err, "was labelled at 200×100")
	set, err = files{"a.jpg": "", "a.txt": "dog 300 10 360 30"}.read(t, Objects, "")
	must(t, err)
	wantError(t, errors.New(summary(set)), "a label starts at (300, 10)")
}

func TestEveryNameAndImageIsAccountedFor(t *testing.T) {
	dir := files{
		"a.jpg": "", "b.jpg": "", "other/c.jpg": "",
		"gt/a.txt": "dog 1 1 9 9\nsealion 1 1 9 9\npuppy 1 1 9 9\ncow 1 1 9 9\ncow 2 2 9 9\nbird 1 1 9 9",
	}.write(t)
	set, err := Read(dir, Options{Kind: Objects, Labels: filepath.Join(dir, "gt"), Classes: pets(t, "Puppy=dog", "bird=", "kitten=0")})
	must(t, err)
	got := strings.Join(append(set.Notes, set.DescribeNames()...), "\n")
	for _, want := range []string{
		"Took 1 image (b.jpg) without labels to show nothing", "Left out 1 image (other/c.jpg) without labels", `--map names "kitten", which no label does`,
		`Took "puppy" as "dog", "sealion" as "Sea lion".`, `as --map asks: "bird" (1).`, `count in no figure: "cow" (2).`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
	for want, mappings := range map[string][]string{"is not LABEL=CLASS": {"dog"}, "a number from 0 to 2": {"a=cow"}, "two classes": {"a=0", "A=1"}} {
		_, err := NewClasses([]string{"x", "y", "z"}, mappings)
		wantError(t, err, want)
	}
}

func TestYOLOsNumbersAreNotNames(t *testing.T) {
	digits, err := NewClasses([]string{"1", "2", "0"}, nil)
	must(t, err)
	set, err := Read(files{"a.jpg": "", "a.txt": dogLine}.write(t), Options{Kind: Objects, Classes: digits})
	must(t, err)
	if got := summary(set); got != "0{20 10 60 30}" {
		t.Errorf("got %s", got)
	}
}

func TestLinkedFoldersAreReadOnce(t *testing.T) {
	dir := files{"a.jpg": ""}.write(t)
	must(t, os.Symlink(files{"b.jpg": ""}.write(t), filepath.Join(dir, "linked")))
	must(t, os.Symlink(dir, filepath.Join(dir, "loop")))
	listed, err := List(dir)
	if got := fmt.Sprint(listed); err != nil || got != "[a.jpg linked/b.jpg]" {
		t.Errorf("got %s, %v", got, err)
	}
}
