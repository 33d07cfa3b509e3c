package mask

import (
	"errors"
	"fmt"
)

// COCO writes each run in groups of five bits, lowest first, as the characters from '0' on.
// From the fourth run on, it writes the difference from the run two before.
const (
	groupBits = 5
	groupMask = 1<<groupBits - 1
	signBit   = 1 << (groupBits - 1)
	moreBit   = 1 << groupBits
	maxGroups = 7 // enough for any difference between two runs
	plainRuns = 3
)

// Counts is the runs as text, as pycocotools writes them.
func (m Mask) Counts() string {
	text := make([]byte, 0, 2*len(m.Runs))
	for i, run := range m.Runs {
		number := int64(run)
		if i >= plainRuns {
			number -= int64(m.Runs[i-2])
		}
		for number < -signBit || number >= signBit {
			text = append(text, '0'+byte(number&groupMask|moreBit))
			number >>= groupBits
		}
		text = append(text, '0'+byte(number&groupMask))
	}
	return string(text)
}

// Parse reads what Counts writes.
func Parse(height, width int, counts string) (Mask, error) {
	var runs []uint32
	for counts != "" {
		number, rest, err := parseNumber(counts)
		if err != nil {
			return Mask{}, err
		}
		if len(runs) >= plainRuns {
			number += int64(runs[len(runs)-2])
		}
		if number < 0 || number > MaxPixels {
			return Mask{}, fmt.Errorf("a mask's counts hold a run of %d pixels", number)
		}
		runs = append(runs, uint32(number))
		counts = rest
	}
	return FromRuns(height, width, runs)
}

func parseNumber(text string) (number int64, rest string, err error) {
	for i := range min(len(text), maxGroups) {
		group := text[i] - '0'
		if group > moreBit|groupMask {
			return 0, "", fmt.Errorf("a mask's counts hold %q, which COCO's run-length form never does", text[i])
		}
		number |= int64(group&groupMask) << (groupBits * i)
		if group&moreBit != 0 {
			continue
		}
		if group&signBit != 0 {
			number -= 1 << (groupBits * (i + 1))
		}
		return number, text[i+1:], nil
	}
	return 0, "", errors.New("a mask's counts hold a number that does not end")
}
