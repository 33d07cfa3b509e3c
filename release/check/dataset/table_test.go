package dataset

import "testing"

func readClassList(t *testing.T, text string) (*Set, error) {
	return files{"Tabby/a.jpg": "", "x/sea_lion/b.jpg": "", "2/cafe\u0301.jpg": "", "Labels.CSV": text}.read(t, OneClass, "")
}

func TestListsAsPeopleSaveThem(t *testing.T) {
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
		set, err := readClassList(t, text)
		if err != nil || summary(set) != "2|0|1" {
			t.Errorf("%s: got %+v, %v", name, set, err)
		}
	}
}

func TestAListThatCannotBeReadNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"z.jpg,dog":                 "no row has a sample's file",
		"a.jpg,\nb.jpg,":            "no row has a class",
		",file\n0,a.jpg\n1,b.jpg":   "no row has a class beside",
		"a.jpg,dog\na.jpg,tabby":    "lines 1 and 2 give Tabby/a.jpg different classes",
		"a.jpg,dog,tabby":           "columns 2 and 3 could each be the class",
		"file,tabby,dog\na.jpg,1,1": `line 2 marks both "tabby" and "dog"`,
	} {
		_, err := readClassList(t, text)
		wantError(t, err, want)
	}
}
