package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"edged/internal/durable"
	"edged/internal/format"
)

const (
	lastGoodFile    = "last-good-config.json"
	lastGoodVersion = 1
)

// ErrLastGoodRefused means that this build cannot use settings that an earlier run did.
var ErrLastGoodRefused = errors.New("this build of edged refuses the last good settings too")

// lastGood is the content of an edged.toml that the daemon ran with.
type lastGood struct {
	Path    string `json:"path"`
	Content []byte `json:"content"`
}

// Source reads edged.toml for a daemon, and keeps a copy of the last good one in the state folder,
// so that a file torn by a power cut does not keep the device from answering. It is for one goroutine.
type Source struct {
	path     string // as given, so empty for the default file
	stateDir string

	good      *lastGood // nil if there is none
	saved     bool      // whether the state folder holds good
	candidate []byte    // the content that Keep would make the last good one
	emptiedAt time.Time // the time of a file that Start found cut to nothing
}

// NewSource reads and writes nothing yet.
func NewSource(path, stateDir string) *Source {
	return &Source{path: path, stateDir: stateDir}
}

// Start returns the settings to start with. If the file cannot be used, they are the last good ones,
// and problem says so. Without any, they are the defaults if the device must answer, and otherwise err is set.
func (s *Source) Start(mustAnswer bool) (settings Config, problem, err error) {
	s.loadLastGood()
	// An empty file is valid when someone saves it, but it is also what a power cut most often leaves.
	info, err := os.Stat(Path(s.path))
	if err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		s.emptiedAt = info.ModTime()
	}
	settings, cause := s.Read(false)
	if cause == nil {
		return settings, nil, nil
	}
	if s.good != nil {
		settings, err = parse(s.good.Content)
		if err == nil {
			s.candidate = s.good.Content
			return settings, fmt.Errorf("keeping the last good settings, since the file cannot be used: %w", cause), nil
		}
		cause = fmt.Errorf("%w; %w", cause, ErrLastGoodRefused)
	}
	if !mustAnswer {
		return Config{}, nil, cause
	}
	settings, err = parse(nil)
	// The file may have forbidden both of these.
	settings.RefuseDiagnosis = true
	settings.SendAnswers = false
	return settings, fmt.Errorf("keeping the default settings, since the file cannot be used: %w", cause), err
}

// Read returns the file's settings. Unless someone asked for the file as it is, it refuses one that looks cut short.
func (s *Source) Read(asked bool) (Config, error) {
	s.candidate = nil
	settings, content, err := load(s.path)
	if err != nil {
		return Config{}, err
	}
	if !asked && s.cutShort(content) && s.differs(settings) {
		return Config{}, fmt.Errorf("%s looks cut short, since it is only the first %d of the %d bytes that it had: "+
			"write it again, or if it is meant so, add an empty line to its end", Path(s.path), len(content), len(s.good.Content))
	}
	s.candidate = append([]byte{}, content...)
	s.emptiedAt = time.Time{}
	return settings, nil
}

// cutShort reports whether content is the last good file, cut where no editor would end it.
// A file that ends with a whole line passes, since that is how one looks when its last lines are deleted.
func (s *Source) cutShort(content []byte) bool {
	if s.good == nil {
		return false
	}
	rest, isPrefix := bytes.CutPrefix(s.good.Content, content)
	if !isPrefix || len(rest) == 0 {
		return false
	}
	if len(content) == 0 {
		info, err := os.Stat(Path(s.path))
		return err == nil && info.ModTime().Equal(s.emptiedAt)
	}
	return content[len(content)-1] != '\n' && rest[0] != '\n' && rest[0] != '\r'
}

func (s *Source) differs(settings Config) bool {
	before, err := parse(s.good.Content)
	return err == nil && !reflect.DeepEqual(before, settings)
}

// Keep makes the settings that Start or Read last returned the last good ones. Call it once they are in force.
func (s *Source) Keep() error {
	if s.candidate == nil || s.saved && bytes.Equal(s.good.Content, s.candidate) {
		return nil
	}
	s.good = &lastGood{Path: s.absolutePath(), Content: s.candidate}
	err := durable.MkdirAll(s.stateDir, 0o700)
	if err == nil {
		err = format.Save(filepath.Join(s.stateDir, lastGoodFile), lastGoodVersion, s.good)
	}
	s.saved = err == nil
	return err
}

// loadLastGood ignores a copy that is itself damaged, or that is of another file.
func (s *Source) loadLastGood() {
	var good lastGood
	err := format.Load(filepath.Join(s.stateDir, lastGoodFile), lastGoodVersion, &good)
	if err == nil && good.Path == s.absolutePath() {
		s.good = &good
		s.saved = true
	}
}

func (s *Source) absolutePath() string {
	path, _ := filepath.Abs(Path(s.path)) // without a working folder, a relative path cannot be read either
	return path
}
