package main

import (
	"errors"
	"strings"

	"edged/internal/human"
)

// sizeFlag is bytes, written with a unit.
type sizeFlag int64

func (s *sizeFlag) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	// A lone letter is binary, as in systemd's and Docker's limits on memory.
	if strings.TrimRight(text, "kmgt") != text {
		text += "ib"
	}
	bytes, err := human.ParseBytes(text)
	if err != nil {
		return err
	}
	if bytes < 1 || bytes > 1<<50 {
		return errors.New("choose a size above zero, and up to 1024TiB")
	}
	*s = sizeFlag(bytes)
	return nil
}

func (s *sizeFlag) String() string {
	if *s == 0 {
		return ""
	}
	return human.Bytes(int64(*s))
}

func (*sizeFlag) Type() string { return "SIZE" }
