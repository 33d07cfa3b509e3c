package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func parseLadder(task, table, lighter string) (*Manifest, error) {
	return Parse(fmt.Appendf(nil, "name='m'\nversion='1'\ntask=%q\n[[variant]]\nfile='a'\n[[variant]]\nfile='b'\n%s\n[%[1]s]\n%[3]s", task, lighter, table))
}

func TestAVariantMayPrepareItsImagesInItsOwnWay(t *testing.T) {
	const table = "labels = ['a']\npad = 0\npad_at = 'right-bottom'\nmean = 0.4\nstd = 0.2"
	for own, want := range map[string]string{
		"channels = 'bgr'\nmean = 0.5": "letterbox 0 right-bottom bgr [0.5] [0.2] [a]",
		"resize = 'stretch'":           "stretch 114 around rgb [0.4] [0.2] [a]",
		"resize = 'Letterbox'":         "letterbox 0 right-bottom rgb [0.4] [0.2] [a]",
	} {
		m, err := parseLadder(TaskSegment, table, own)
		if err != nil {
			t.Fatal(err)
		}
		c := m.Variants[1].Image
		if got := fmt.Sprint(c.Resize, " ", c.Pad, " ", c.PadAt, " ", c.Channels, " ", c.Mean, c.Std, c.Labels); got != want || !c.Given("std") {
			t.Errorf("%q: got %s, want %s", own, got, want)
		}
		if m.Variants[0].Image != nil || m.Detect.Mean[0] != 0.4 || m.Detect.Resize != ResizeLetterbox {
			t.Errorf("%q changed the best variant's settings: %+v", own, m.Detect.Image)
		}
	}
}

func TestKeysOfThingsAreChecked(t *testing.T) {
	for _, c := range []struct{ task, table, own, want string }{
		{TaskDetect, "", "resize = 'stretch'\npad = 0", "line 9: variant[2].pad has no effect"},
		{TaskDetect, "", "labels = ['a']", "variant[2].labels is not a known key"},
		{TaskEmbed, "", "mean = 0.5", "variant[2].mean is not a known key"},
		{TaskDetect, "max_tiles = 4", "", "unless tile_size is set"},
		{TaskDetect, "tile_size = 640\nmax_tiles = 65", "", "from 2 to 64"},
		{TaskDetect, "tile_size = 640\nresize = 'crop'", "", "cropped from each tile"},
		{TaskDetect, "classes = []", "", "is empty"},
		{TaskDetect, "classes = [0.5]", "", "whole numbers"},
		{TaskPose, "keypoints = ['a', 'a']", "", "repeats a name"},
		{TaskPose, "head = 'semantic'", "", "movenet"},
		{TaskSegment, "rotated = true", "", "not a known key"},
	} {
		if _, err := parseLadder(c.task, c.table, c.own); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
