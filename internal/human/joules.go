package human

import (
	"strconv"

	"github.com/dustin/go-humanize"
)

// Joules writes an energy to three digits, such as "41.5 mJ".
func Joules(joules float64) string {
	return humanize.SI(ThreeDigits(joules), "J")
}

// ThreeDigits rounds a measured figure of any size.
func ThreeDigits(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // it reads what was just written
	return rounded
}
