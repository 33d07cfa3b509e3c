package dataset

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// imageFolders are the names of folders that have a twin for their images' labels.
var imageFolders = []string{"images", "image", "imgs", "img", "jpegimages"}

// companions pairs each image with the file of its own that labels it, if there is one. Such a file has the image's
// name with one of the endings. It lies beside the image, or at the same place in one of the twin folders.
func (r *reading) companions(endings, twins []string) map[string]string {
	if r.Labels != "" {
		return r.givenCompanions(endings)
	}
	folders := folderCache{}
	found := map[string]string{}
	for _, image := range r.images {
		whole, err := filepath.Abs(r.Path(image))
		if err != nil {
			continue
		}
		for _, folder := range folders.placesFor(filepath.Dir(whole), twins) {
			for _, ending := range endings {
				file := folders.find(folder, withoutExtension(filepath.Base(whole))+ending)
				if file != "" && file != whole && found[image] == "" {
					found[image] = r.shorten(file)
				}
			}
		}
	}
	return found
}

// shorten writes an absolute path as starting from the folder of samples, which is how its user knows it.
func (r *reading) shorten(file string) string {
	top, _ := filepath.Abs(r.Dir) // it has served for an image already
	relative, err := filepath.Rel(top, file)
	if err != nil {
		return file
	}
	return filepath.Join(r.Dir, relative)
}

func (r *reading) givenCompanions(endings []string) map[string]string {
	found := map[string]string{}
	for _, file := range r.others {
		name, _ := filepath.Rel(r.Labels, file) // it was listed there
		for _, ending := range endings {
			stem, matches := strings.CutSuffix(fileKey(name), ending)
			image := r.index.find(stem)
			if matches && image != "" && found[image] == "" {
				found[image] = file
			}
		}
	}
	return found
}

// folderCache holds each folder's entries by their keys, so that neither letter case nor many look-ups matter.
type folderCache map[string]map[string]string

func (c folderCache) find(folder, name string) string {
	if c[folder] == nil {
		c[folder] = map[string]string{}
		entries, _ := os.ReadDir(folder) // one that cannot be read holds no labels
		for _, entry := range entries {
			c[folder][fileKey(entry.Name())] = filepath.Join(folder, entry.Name())
		}
	}
	return c[folder][fileKey(name)]
}

// placesFor lists the twins of the nearest folder of images, then those within the folder itself, and then that folder.
func (c folderCache) placesFor(folder string, twins []string) []string {
	var places []string
	below := ""
	for at := folder; at != filepath.Dir(at); at = filepath.Dir(at) {
		if slices.Contains(imageFolders, strings.ToLower(filepath.Base(at))) {
			for _, twin := range twins {
				if found := c.find(filepath.Dir(at), twin); found != "" {
					places = append(places, filepath.Join(found, below))
				}
			}
			break
		}
		below = filepath.Join(filepath.Base(at), below)
	}
	for _, twin := range twins {
		if found := c.find(folder, twin); found != "" {
			places = append(places, found)
		}
	}
	return append(places, folder)
}

// readCompanions parses each image's own file, and returns those files.
func (r *reading) readCompanions(files map[string]string, parse func(s *Sample, text string) error) ([]string, error) {
	var read []string
	for _, image := range r.images {
		if files[image] == "" {
			continue
		}
		read = append(read, files[image])
		if err := parseFile(files[image], func(text string) error { return parse(r.sample(image), text) }); err != nil {
			return nil, err
		}
	}
	return read, nil
}

// addEmptyScenes follows the tools that write nothing for an image with no objects.
// A folder with no labels at all, as a test split often is, stays unlabelled.
func (r *reading) addEmptyScenes() {
	labelled := map[string]bool{}
	for file := range r.samples {
		labelled[path.Dir(file)] = true
	}
	var empty []string
	for _, file := range r.images {
		if r.samples[file] == nil && labelled[path.Dir(file)] {
			r.sample(file)
			empty = append(empty, file)
		}
	}
	r.noteEach("Took %s without labels to show nothing, as the tools that save this format mean it.", empty)
}

// foldersAround lists a file's folder and the nearest ones above it, where a data set keeps what its splits share.
func foldersAround(file string) []string {
	const levels = 3
	folders := []string{filepath.Dir(file)}
	for range levels {
		folders = append(folders, filepath.Join(folders[len(folders)-1], ".."))
	}
	return folders
}
