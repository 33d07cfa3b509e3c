package stats

import (
	"slices"
	"testing"
)

func TestMedian(t *testing.T) {
	for want, values := range map[float64][]float64{0: nil, 7: {7}, 2: {9, 1, 2}, 2.5: {9, 3, 1, 2}} {
		if got := Median(values); got != want {
			t.Errorf("the median of %v is %v, want %v", values, got, want)
		}
	}
}

func TestQuantile(t *testing.T) {
	values := []int{40, 10, 30, 20}
	for share, want := range map[float64]int{0: 10, 0.5: 20, 0.51: 30, 0.99: 40, 1: 40} {
		if got := Quantile(values, share); got != want {
			t.Errorf("at %v got %d, want %d", share, got, want)
		}
	}
	if !slices.Equal(values, []int{40, 10, 30, 20}) {
		t.Errorf("the values were reordered: %v", values)
	}
}
