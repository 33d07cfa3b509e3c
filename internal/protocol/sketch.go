package protocol

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Sketch is a histogram of latencies with DDSketch's buckets, as pairs of index and count in order of index.
// Bucket i holds the times over 1.02^(i-1) µs and up to 1.02^i µs, so sketches merge exactly and quantiles are within 1%.
type Sketch [][2]int64

const (
	sketchGamma = 1.02
	lastBucket  = 1280 // over a day
	maxCount    = 1 << 32
)

// Add counts n requests that each took this long.
func (s *Sketch) Add(took time.Duration, n int64) {
	micros := max(float64(took)/float64(time.Microsecond), 1)
	s.add(min(int64(math.Ceil(math.Log(micros)/math.Log(sketchGamma))), lastBucket), n)
}

func (s *Sketch) add(index, n int64) {
	at, found := slices.BinarySearchFunc(*s, index, func(bucket [2]int64, index int64) int { return cmp.Compare(bucket[0], index) })
	if found {
		(*s)[at][1] += n
	} else if n > 0 {
		*s = slices.Insert(*s, at, [2]int64{index, n})
	}
}

// Merge adds another sketch, leaving out buckets that no device could have measured.
func (s *Sketch) Merge(other Sketch) {
	for _, bucket := range other {
		if index, n := bucket[0], bucket[1]; index >= 0 && index <= lastBucket && n > 0 && n <= maxCount {
			s.add(index, n)
		}
	}
}

// Count returns the number of requests.
func (s Sketch) Count() (n int64) {
	for _, bucket := range s {
		n += bucket[1]
	}
	return n
}

// CountOver returns the number of requests that took longer than so many milliseconds.
func (s Sketch) CountOver(ms float64) (n int64) {
	for _, bucket := range s {
		if bucketMs(bucket[0]) > ms {
			n += bucket[1]
		}
	}
	return n
}

func bucketMs(index int64) float64 {
	return math.Pow(sketchGamma, float64(index)) * 2 / (1 + sketchGamma) / 1000
}

// QuantileMs returns the milliseconds that the fraction q of requests stayed within, or 0 without any.
func (s Sketch) QuantileMs(q float64) float64 {
	left := int64(min(max(q, 0), 1) * float64(s.Count()-1))
	for _, bucket := range s {
		if left -= bucket[1]; left < 0 {
			return bucketMs(bucket[0])
		}
	}
	return 0
}
