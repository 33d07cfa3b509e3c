package manifest

import (
	"slices"
	"strconv"

	"edged/internal/tomlfile"
)

// HeadMoveNet is that of Google's MoveNet, for one person or for several.
const HeadMoveNet = "movenet"

// MaxKeypoints bounds those of one thing.
const MaxKeypoints = 1024

// Pose is what [pose] says of the key points.
type Pose struct {
	Keypoints      []string // their names; nil leaves them to the evidence
	KeypointValues int      // 2 for x and y, or 3 with a score; zero leaves it to the evidence
	KeypointUnits  string
}

func readPose(t *tomlfile.Table) *Detect {
	d := readThings(t, TaskPose)
	d.Background = BackgroundNone // no head with key points has such a class
	d.Pose = Pose{
		Keypoints:      readKeypoints(t),
		KeypointValues: t.Int("keypoint_values", 0, 2, 3),
		KeypointUnits:  readAuto(t, "keypoint_units", UnitsPixels, UnitsFraction),
	}
	return d
}

// readKeypoints takes a list of names, or how many there are.
func readKeypoints(t *tomlfile.Table) []string {
	const key = "keypoints"
	if _, isList := t.Value(key).([]any); !isList {
		return NumberedKeypoints(t.Int(key, 0, 1, MaxKeypoints))
	}
	names := readNames(t, key)
	if len(names) > MaxKeypoints {
		t.Refuse(key, "has %d names, and the limit is %d", len(names), MaxKeypoints)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		t.Refuse(key, "repeats a name: give each key point its own")
	}
	return names
}

// NumberedKeypoints names key points by their places, from 0.
func NumberedKeypoints(count int) []string {
	var names []string
	for i := range count {
		names = append(names, strconv.Itoa(i))
	}
	return names
}
