package shadow_test

import (
	"flag"
	"strings"
	"testing"
	"time"

	"edged/fleet-sim/modelled"
	"edged/release/manifest"
	"edged/release/shadow"
)

var seeds = flag.Uint64("seeds", 100, "how many scenes to compare detectors on")

var detector = &manifest.Manifest{Detect: &manifest.Detect{MinScore: modelled.MinScore}}

// onScene compares two versions as a device does, on a camera that gives from 1 to 20 frames a second.
func onScene(seed uint64, spoil func(*modelled.Detector)) (verdict shadow.Verdict, byDay bool, took time.Duration) {
	scene := modelled.NewScene(0, seed)
	serving, next := modelled.NewDetector("1", seed), modelled.NewDetector("2", seed)
	spoil(&next)
	began := time.Now()
	var tally shadow.Tally
	for ago := 5 * time.Minute; ago > 0; ago -= time.Second {
		shadow.Count(&tally.Usual, serving.See(scene, began.Add(-ago)))
	}
	for ; !verdict.Overdue(took, shadow.Limit) && !verdict.Settled(); took += time.Second / time.Duration(1+seed%20) {
		now := began.Add(took)
		tally.Add(shadow.OfPrediction(detector, serving.See(scene, now)), shadow.OfPrediction(detector, next.See(scene, now)), took)
		verdict = tally.Judge("1", false)
	}
	if !verdict.Settled() {
		verdict = tally.Judge("1", true)
	}
	return verdict, scene.Daylight(began) == 1, took
}

func TestOrdinaryChangePassesByDayAndNight(t *testing.T) {
	var halted, passed uint64
	var took time.Duration
	for seed := range *seeds {
		verdict, _, own := onScene(seed, func(*modelled.Detector) {})
		took += own
		if verdict.Passed {
			passed++
		}
		if verdict.Harm != "" {
			halted++
			t.Logf("seed %d: %s", seed, verdict.Harm)
		}
	}
	t.Logf("of %d, %d passed and %d were halted, in %s on average", *seeds, passed, halted, took/time.Duration(*seeds))
	if halted > *seeds/200 || passed < *seeds/2 {
		t.Fail()
	}
}

func TestHarmIsNamedByDayAndSeldomPasses(t *testing.T) {
	for words, spoil := range map[string]func(*modelled.Detector){
		"it goes blind":      func(d *modelled.Detector) { d.Blind = true },
		"it floods":          func(d *modelled.Detector) { d.Flood = true },
		"it swaps the class": func(d *modelled.Detector) { d.Swapped = true },
	} {
		var days, named, passed, unsettled uint64
		for seed := range *seeds {
			verdict, byDay, _ := onScene(seed, spoil)
			if byDay {
				days++
			}
			if byDay && strings.HasPrefix(verdict.Harm, words) {
				named++
			}
			if verdict.Passed {
				passed++
			}
			if !verdict.Settled() {
				unsettled++
			}
		}
		t.Logf("%s: named on %d of %d days; of %d scenes it passed on %d, and %d left it to the summaries", words, named, days, *seeds, passed, unsettled)
		if named < days*9/10 || passed > *seeds/100 {
			t.Fail()
		}
	}
}
