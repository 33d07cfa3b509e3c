package modelled

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// The kinds of Fault.
const (
	Slower  = "slower"  // by a percentage
	Hotter  = "hotter"  // by degrees
	Warming = "warming" // by degrees an hour
	Errors  = "errors"  // on a percentage of requests
	Crash   = "crash"
	Silent  = "silent"
	Blind   = "blind"   // it finds nothing
	Flood   = "flood"   // it finds dozens of things that are not there
	Swapped = "swapped" // two classes have each other's labels
)

var usualAmounts = map[string]float64{Slower: 40, Hotter: 8, Warming: 10, Errors: 10, Crash: 1, Silent: 1, Blind: 1, Flood: 1, Swapped: 1}

// Fault is one line of a simulation's script.
type Fault struct {
	Kind    string
	Amount  float64
	Version string        // if set, it comes with this version of any model
	At, For time.Duration // from the device's start; for ever if For is 0
	Share   float64       // of the devices, as a percentage
}

// ParseFault reads text such as "slower=40%,version=2.0" or "silent,at=1m,for=30s,share=10%".
func ParseFault(text string) (Fault, error) {
	f := Fault{Share: 100}
	for i, part := range strings.Split(text, ",") {
		key, value, hasValue := strings.Cut(part, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		var err error
		switch usual, isKind := usualAmounts[key]; {
		case i == 0 && !isKind:
			return f, fmt.Errorf("a fault cannot start with %.40q: use slower, hotter, warming, errors, crash, silent, blind, flood or swapped", key)
		case i == 0:
			if f.Kind, f.Amount = key, usual; hasValue {
				f.Amount, err = amount(value, 1000)
			}
		case key == "version" && value != "":
			f.Version = value
		case key == "at":
			f.At, err = time.ParseDuration(value)
		case key == "for":
			f.For, err = time.ParseDuration(value)
		case key == "share":
			f.Share, err = amount(value, 100)
		default:
			return f, fmt.Errorf("a fault cannot have %.40q: use version=, at=, for= or share=", part)
		}
		if err != nil || f.At < 0 || f.For < 0 {
			return f, fmt.Errorf("a fault cannot have %.40q: give a positive amount such as 40%%, or a time such as 90s", part)
		}
	}
	return f, nil
}

func amount(text string, most float64) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimRight(text, " %°Cc"), 64)
	if err == nil && !(n > 0 && n <= most) {
		err = strconv.ErrRange
	}
	return n, err
}

// Place spreads devices evenly from 0 to 1, in an order that has nothing to do with their boards.
func Place(n int) float64 { return math.Mod(float64(n)*math.Phi, 1) }

// Reaches reports whether the fault holds for a device at this place and age, whatever it serves.
func (f Fault) Reaches(place float64, age time.Duration) bool {
	return 100*place < f.Share && age >= f.At && (f.For == 0 || age-f.At < f.For)
}
