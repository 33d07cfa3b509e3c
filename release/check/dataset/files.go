package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"edged/internal/plaintext"
)

// The limits of a folder of samples.
const (
	MaxFiles      = 200_000
	MaxImageBytes = 64 << 20
	maxTextBytes  = 16 << 20
)

// List names the files in dir and below it, but for hidden ones, as sorted slash paths. It follows links to folders, each once.
func List(dir string) ([]string, error) {
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder: give --samples a folder of inputs like those that the model will meet", dir)
	}
	l := lister{top: dir, seen: map[string]bool{}}
	err = l.add(".")
	slices.Sort(l.files)
	return l.files, err
}

type lister struct {
	top   string
	files []string
	seen  map[string]bool // folders, by their real paths
}

func (l *lister) add(folder string) error {
	target, err := filepath.EvalSymlinks(filepath.Join(l.top, folder))
	if err != nil || l.seen[target] {
		return err
	}
	l.seen[target] = true
	entries, err := os.ReadDir(target)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		file := path.Join(folder, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__MACOSX":
		case entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && isFolder(filepath.Join(l.top, file)):
			if err := l.add(file); err != nil {
				return err
			}
		case len(l.files) == MaxFiles:
			return fmt.Errorf("%s holds more than %d files: name a smaller folder within it, or copy a thousand or so into one of their own", l.top, MaxFiles)
		default:
			l.files = append(l.files, file)
		}
	}
	return nil
}

func isFolder(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.IsDir()
}

func hasExtension(file string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(file)))
}

// IsImage goes by the name. It includes kinds that edged cannot decode, so that they are refused by name and not passed over.
func IsImage(file string) bool {
	return hasExtension(file, ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic", ".avif")
}

func withoutExtension(file string) string { return strings.TrimSuffix(file, path.Ext(file)) }

// findFiles sorts the folder's files into images, and those that may hold labels.
func (r *reading) findFiles() error {
	files, err := List(r.Dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if r.isSample(file) {
			r.images = append(r.images, file)
		} else {
			r.others = append(r.others, r.Path(file))
		}
	}
	if len(r.images) == 0 {
		return fmt.Errorf("%s has %w and no images: give --samples a folder of JPEG, PNG or WebP files", r.Dir, ErrUnlabelled)
	}
	r.index = newFileIndex(r.images)
	if !r.Training {
		r.leaveOutTraining()
	}
	if r.Labels != "" {
		return r.takeGivenLabels()
	}
	return nil
}

func (r *reading) isSample(file string) bool {
	if r.IsSample != nil {
		return r.IsSample(file)
	}
	return IsImage(file) && (r.Kind == OneClass || r.Kind == Text || !IsMaskImage(file))
}

func (r *reading) takeGivenLabels() error {
	info, err := os.Stat(r.Labels)
	if err != nil {
		return fmt.Errorf("%w: give --labels a file or a folder", err)
	}
	if !info.IsDir() {
		r.others = []string{r.Labels}
		return nil
	}
	r.others, err = List(r.Labels)
	for i, file := range r.others {
		r.others[i] = filepath.Join(r.Labels, file)
	}
	return err
}

var (
	trainingFolder = regexp.MustCompile(`(?i)(^|/)(obj_)?train(ing)?(\d*|_data)/`)
	heldOutFolder  = regexp.MustCompile(`(?i)(^|/)(obj_)?(val|valid|validation|test|testing|eval)(\d*|_data)/`)
	trainingFile   = regexp.MustCompile(`(?i)(^|[_.-])train(ing)?\d*[_.-]`)
)

// leaveOutTraining keeps what the model may have learnt by heart out of its accuracy.
func (r *reading) leaveOutTraining() {
	isIn := func(split *regexp.Regexp) func(string) bool {
		return func(file string) bool {
			if r.Kind == OneClass { // the last folder is a class, and may be of trains
				file = path.Dir(file)
			}
			return split.MatchString(file)
		}
	}
	if !slices.ContainsFunc(r.images, isIn(heldOutFolder)) {
		return
	}
	var training, rest []string
	for _, file := range r.images {
		if isIn(trainingFolder)(file) {
			training = append(training, file)
		} else {
			rest = append(rest, file)
		}
	}
	if training == nil || rest == nil {
		return
	}
	r.images = rest
	r.noteEach("Left out %s of the training split. To measure on those, give --samples their folder.", training)
	r.others = slices.DeleteFunc(r.others, func(file string) bool {
		return hasExtension(file, ".json") && trainingFile.MatchString(filepath.Base(file)) // COCO's own is very large
	})
}

// othersWith lists the files that may hold labels, and have one of the extensions.
func (r *reading) othersWith(extensions ...string) []string {
	return slices.DeleteFunc(slices.Clone(r.others), func(file string) bool { return !hasExtension(file, extensions...) })
}

// within returns a file's slash path in the folder of samples, which starts with ".." if it is outside.
func (r *reading) within(file string) string {
	relative, err := filepath.Rel(r.Dir, file)
	if err != nil {
		return file
	}
	return filepath.ToSlash(relative)
}

// describe names the files that labels came from.
func (r *reading) describe(format string, files []string) string {
	name := r.within(files[0])
	if r.Labels != "" {
		name = files[0]
	}
	if len(files) == 1 {
		return fmt.Sprintf("%s in %s", format, name)
	}
	return fmt.Sprintf("%s in %d files, such as %s", format, len(files), name)
}

// ReadText returns a text file as UTF-8, with line feeds.
func ReadText(file string) (string, error) {
	data, err := plaintext.ReadFile(file, maxTextBytes)
	if err != nil {
		return "", err
	}
	data = plaintext.Normalize(data)
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("not UTF-8 text")
	}
	return strings.TrimSuffix(string(data), "\x1a"), nil // with which DOS ends a file
}

// parseFile has parse read a text file, and names the file in any error.
func parseFile(file string, parse func(text string) error) error {
	text, err := ReadText(file)
	if err != nil {
		return fmt.Errorf("%s: %w: save it as text in UTF-8", file, err)
	}
	if err := parse(text); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// fileIndex finds an image by any end of its path, or by a longer path that ends in the whole of it.
// The extension may be left out. A key that several images share gives "".
type fileIndex struct{ byPath, byEnd map[string]string }

func newFileIndex(files []string) fileIndex {
	index := fileIndex{byPath: map[string]string{}, byEnd: map[string]string{}}
	add := func(to map[string]string, key, file string) {
		for _, key := range []string{key, withoutExtension(key)} {
			other, taken := to[key]
			to[key] = file
			if taken && other != file {
				to[key] = ""
			}
		}
	}
	for _, file := range files {
		add(index.byPath, fileKey(file), file)
		for end, more := fileKey(file), true; more; _, end, more = strings.Cut(end, "/") {
			add(index.byEnd, end, file)
		}
	}
	return index
}

func (f fileIndex) find(name string) string {
	const longestPath = 4096
	if name == "" || len(name) > longestPath {
		return ""
	}
	key := fileKey(name)
	for end, more := key, true; more; _, end, more = strings.Cut(end, "/") {
		if file := f.byPath[end]; file != "" {
			return file
		}
	}
	return f.byEnd[key]
}

func fileKey(file string) string {
	return path.Clean(strings.ToLower(norm.NFC.String(strings.ReplaceAll(file, `\`, "/"))))
}

// finder returns a function that finds the images which a list names. The list's own folder is tried first, since splits repeat names.
func (r *reading) finder(list string) func(name string) string {
	beside := path.Dir(r.within(list))
	return func(name string) string {
		if file := r.index.byPath[fileKey(path.Join(beside, name))]; file != "" {
			return file
		}
		return r.index.find(name)
	}
}
