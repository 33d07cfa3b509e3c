package optimize

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

var (
	pets     = newClassIndex([]string{"tabby, tabby cat", "Sea lion", "dog"})
	petFiles = []string{"Tabby/a.jpg", "x/sea_lion/b.jpg", "2/cafe\u0301.jpg"}
)

func TestListsAsPeopleSaveThem(t *testing.T) {
	want := map[string]int{petFiles[0]: 0, petFiles[1]: 1, petFiles[2]: 2}
	for name, text := range map[string]string{
		"plain":               "Tabby/a.jpg,\"tabby, tabby cat\"\nx/sea_lion/b.jpg, SEA LION \n2/café.jpg,2",
		"pandas":              ",file,label\n0,a.jpg,tabby\n1,b.jpg,sea lion\n2,café.jpg,dog\n",
		"pandas, shuffled":    ",0,1\n2,a.jpg,0\n0,b.jpg,1\n1,café.jpg,2\n",
		"pandas, twice":       ",Unnamed: 0,path,y\n0,2,a.jpg,0.0\n1,1,b.jpg,1.0\n2,0,café.jpg,2.0\n",
		"Excel":               "sep=;\nPets, 2024;;\n;;\nDatei;Tier;\ntabby\\a.jpg;tabby;\nx\\sea_lion\\b.jpg;1,0;\n./2/café.jpg;dog;\n;;\n",
		"tabs":                "a.jpg\ttabby, tabby cat\nb.jpg\tsea_lion\ncafé.jpg\tdog\n",
		"class first":         "0,a.jpg\n1,b.jpg\n2,café.jpg\n",
		"whole paths":         "C:\\pets\\Tabby\\a.jpg,0\n/home/me/x/sea_lion/b.jpg,1\npets/2/café.jpg,2\n",
		"no extensions":       "id,breed\na,tabby\nb,sea lion\ncafé,dog\nother,dog\n",
		"other columns":       "file,fold,prediction,Class ID,note\na.jpg,1,dog,0,x;y\nb.jpg,1,dog,1,\ncafé.jpg,0,dog,2,\n",
		"names, then numbers": "a.jpg,640,tabby,1\nb.jpg,640,sea lion,2\ncafé.jpg,480,dog,3\n",
	} {
		got, err := parseLabels(text, petFiles, pets)
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestAListThatCannotBeReadNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"z.jpg,dog":                            "no row has a sample's file",
		"a.jpg,\nb.jpg,":                       "no row has a class",
		"a.jpg,dog\n\nb.jpg,cow":               `line 3 has the class "cow"`,
		",file\n0,a.jpg\n1,b.jpg":              "no row has a class beside",
		"a.jpg,3":                              "a number from 0 to 2",
		"a.jpg,dog\na.jpg,tabby":               "lines 1 and 2 give Tabby/a.jpg different classes",
		"file,tabby,dog\na.jpg,1,0\nb.jpg,0,1": "columns 2 and 3 could each be the class",
	} {
		_, err := parseLabels(text, petFiles, pets)
		wantError(t, err, want)
	}
}

func TestFoldersAreLabelsOnlyIfAllAreClasses(t *testing.T) {
	j, _ := quietJob(t, t.TempDir())
	samples := []sample{{file: petFiles[0]}, {file: petFiles[1]}, {file: petFiles[2]}}
	l, err := j.label(samples, petFiles, pets)
	if err != nil || !slices.Equal(l.truth, []int{0, 1, 2}) {
		t.Errorf("got %+v, %v", l, err)
	}
	l, err = j.label(append(samples, sample{file: "2024/b.jpg"}), petFiles, pets)
	if err != nil || l != nil {
		t.Errorf("with a folder that is no class: %+v, %v", l, err)
	}
}

func TestAnOriginalAtChanceNamesTheLikelyCause(t *testing.T) {
	for want, pairs := range map[string][2][]int{
		"count from 1":              {{1, 2, 3}, {0, 1, 2}},
		"background class":          {{0, 1, 2}, {1, 2, 3}},
		"answers 0 (tabby":          {{0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0}},
		"are mostly 2 (dog)":        {{0, 2}, {2, 0}},
		"its own file's class":      {{0, 0, 1, 1}, {0, 1, 0, 1}},
		"gets 0 of 30 right, which": {{0, 0, 0}, {1, 2, 7}},
	} {
		l := labelling{classes: pets, classCount: 10, truth: slices.Repeat(pairs[0], 10), chosen: slices.Repeat(pairs[1], 10)}
		_, err := l.believe(t.Logf)
		wantError(t, err, want)
	}
	few := labelling{classes: pets, classCount: 3, truth: []int{0, 1}, chosen: []int{0, 1}}
	if believed, err := few.believe(t.Logf); believed || err != nil {
		t.Errorf("two samples: %v, %v", believed, err)
	}
}

func TestLabelsAreBelievedOnlyIfTheyMakeSense(t *testing.T) {
	batches := putShapes(t, 20, func(i int) string { return fmt.Sprintf("%d/%d.png", i/10, i) })
	_, err := attempt(t, Options{Model: shapesRelease(), Samples: batches, Try: []string{tryHalves}})
	wantError(t, err, "the folders' names were taken for classes")

	list := []string{"\ufeff,file,label"}
	for i := range 20 {
		list = append(list, fmt.Sprintf("%d,%d.png,%s", i, i, []string{"circle", "square"}[i%2]))
	}
	put(t, batches, "Labels.CSV", []byte(strings.Join(list, "\r\n")))
	o := run(t, shapesRelease(), batches, tryHalves)
	if c := o.candidate("fp16"); o.Measure != accuracy.name || *c.Figure != 1 || len(c.Classes) != 2 || c.Classes[0].Kept != 10 {
		t.Errorf("by %s, got %+v", o.Measure, c)
	}
}

func FuzzLabels(f *testing.F) {
	f.Add(";file;class\n0;a.jpg;\"tabby, tabby cat\"")
	f.Fuzz(func(t *testing.T, text string) {
		listed, err := parseLabels(text, petFiles, pets)
		if err == nil && len(listed) == 0 {
			t.Error("no labels and no error")
		}
		for file, class := range listed {
			if !slices.Contains(petFiles, file) || class < 0 || class >= len(pets.names) {
				t.Errorf("%q has the class %d", file, class)
			}
		}
	})
}
