// Package docs has no code. Its tests keep the manual true.
package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"edged/internal/testenv"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan    = regexp.MustCompile("`[^`\n]+`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\p{L}\p{N}_ -]`)
	// namedPage finds a page in a comment, a message or a script, which name it from the repository's root.
	namedPage = regexp.MustCompile(`\bdocs/[\w/-]+\.(md|yaml)\b(#[\w-]+)?`)
)

// textExtensions are those of the files that may name a page. The Makefile and .ci/run have none.
var textExtensions = []string{"", ".go", ".html", ".md", ".py", ".service", ".sh", ".toml", ".yaml", ".yml"}

func TestEveryLinkAndNamedPageResolves(t *testing.T) {
	for _, fault := range brokenLinks(t, os.DirFS(testenv.Root())) {
		t.Error(fault)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	const page = "docs" + "/page.md" // in two parts, or this file would name a page that the real manual lacks
	tree := fstest.MapFS{
		"README.md": {Data: []byte("[a](" + page + "#the-edgedtoml-file) [b](" + page + "#comment) [c](gone.md) `[d](code.md)` [e](https://example.com)")},
		"main.go":   {Data: []byte("// " + page + "#gone")},
		page:        {Data: []byte("# The `edged.toml` file\n```sh\n# comment\n```\n[f](../README.md) [g](#the-edgedtoml-file)")},
	}
	want := []string{
		"README.md: " + page + " has no heading for #comment",
		"README.md: gone.md does not exist",
		"main.go: " + page + " has no heading for #gone",
	}
	got := brokenLinks(t, tree)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	tree := os.DirFS(testenv.Root())
	linked := targetsIn("README.md", read(t, tree, "README.md"))
	for _, file := range textFiles(t, tree) {
		isPage := strings.HasPrefix(file, "docs/") && path.Ext(file) == ".md"
		if isPage && !slices.Contains(linked, file) {
			t.Errorf("README.md has no link to %s", file)
		}
	}
}

func brokenLinks(t *testing.T, tree fs.FS) []string {
	var faults []string
	for _, file := range textFiles(t, tree) {
		for _, target := range targetsIn(file, read(t, tree, file)) {
			name, anchor, hasAnchor := strings.Cut(target, "#")
			_, err := fs.Stat(tree, name)
			switch {
			case err != nil:
				faults = append(faults, fmt.Sprintf("%s: %s does not exist", file, name))
			case hasAnchor && !slices.Contains(anchorsIn(read(t, tree, name)), anchor):
				faults = append(faults, fmt.Sprintf("%s: %s has no heading for #%s", file, name, anchor))
			}
		}
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}

// targetsIn lists what a file refers to, as paths from the repository's root.
func targetsIn(file, text string) []string {
	targets := namedPage.FindAllString(text, -1)
	if path.Ext(file) != ".md" {
		return targets
	}
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		target := match[1]
		switch {
		case strings.Contains(target, "://"):
			continue
		case strings.HasPrefix(target, "#"):
			targets = append(targets, file+target)
		default:
			targets = append(targets, path.Join(path.Dir(file), target))
		}
	}
	return targets
}

// anchorsIn spells each heading as GitHub does in an address.
func anchorsIn(page string) []string {
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

// textFiles leaves out build outputs, and test data, whose text is not ours to keep true.
func textFiles(t *testing.T, tree fs.FS) []string {
	var files []string
	err := fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := strings.HasPrefix(entry.Name(), ".") && file != "." && file != ".ci"
		if entry.IsDir() && (isHidden || slices.Contains([]string{"bin", "dist", "testdata"}, entry.Name())) {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && slices.Contains(textExtensions, path.Ext(file)) {
			files = append(files, file)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func read(t *testing.T, tree fs.FS, file string) string {
	t.Helper()
	text, err := fs.ReadFile(tree, file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
