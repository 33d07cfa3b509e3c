package dataset

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

type vocFile struct {
	XMLName xml.Name `xml:"annotation"`
	Width   float64  `xml:"size>width"`
	Height  float64  `xml:"size>height"`
	Objects []struct {
		Name      string   `xml:"name"`
		Difficult string   `xml:"difficult"`
		Left      *float64 `xml:"bndbox>xmin"`
		Top       *float64 `xml:"bndbox>ymin"`
		Right     *float64 `xml:"bndbox>xmax"`
		Bottom    *float64 `xml:"bndbox>ymax"`
	} `xml:"object"`
}

func readVOC(r *reading) (string, error) {
	read, err := r.readCompanions(r.companions([]string{".xml"}, []string{"Annotations", "labels"}), parseVOC)
	if read == nil {
		return "", err
	}
	r.addEmptyScenes()
	return r.describe("Pascal VOC XML", read), nil
}

func parseVOC(s *Sample, text string) error {
	decoder := xml.NewDecoder(strings.NewReader(text))
	// The text is UTF-8 by now, whatever it declares.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	var f vocFile
	if err := decoder.Decode(&f); err != nil {
		return fmt.Errorf("not Pascal VOC XML: %w", err)
	}
	s.frame = [2]float64{f.Width, f.Height}
	for i, labelled := range f.Objects {
		o := Object{Label: Label{Name: strings.TrimSpace(labelled.Name)}, Optional: strings.TrimSpace(labelled.Difficult) == "1"}
		err := errors.New("it needs a bndbox with xmin, ymin, xmax and ymax")
		if labelled.Left != nil && labelled.Top != nil && labelled.Right != nil && labelled.Bottom != nil {
			o.Box, err = cornerBox(*labelled.Left, *labelled.Top, *labelled.Right, *labelled.Bottom)
		}
		if err == nil {
			err = s.add(o)
		}
		if err != nil {
			return fmt.Errorf("object %d: %w", i+1, err)
		}
	}
	return nil
}
