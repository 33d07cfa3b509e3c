package simulation

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A device gives up a release that it dies with five times, so no device dies that often.
const maxDeaths = 4

func (w *world) restartDevice() {
	d := pick(w, w.devices...)
	if d.deaths < maxDeaths && w.chance(0.6) {
		d.deaths++
		w.log("%s crashes", d.name)
	} else {
		w.log("%s restarts", d.name)
		d.disk.fuse = 0
		d.updater.Stop()
	}
	w.operator.noteAbsence(false)
	d.boot()
}

func (w *world) cutPowerSoon() {
	d := pick(w, w.devices...)
	if d.deaths < maxDeaths {
		d.deaths++
		d.disk.fuse = 1 + w.random.IntN(pick(w, 10, 100))
		w.log("%s will lose power after %d disk operations", d.name, d.disk.fuse)
	}
}

func (w *world) disconnectDevice() {
	d := pick(w, w.devices...)
	span := pick(w, 30*time.Second, 5*time.Minute, time.Hour)
	w.log("%s is offline for %s", d.name, span)
	d.leave()
	d.offlineUntil = time.Now().Add(span)
	w.operator.noteAbsence(true)
}

func (w *world) fillDisk() {
	d := pick(w, w.devices...)
	span := pick(w, time.Minute, 5*time.Minute, time.Hour)
	w.log("%s has a full disk for %s", d.name, span)
	d.disk.fullUntil = time.Now().Add(span)
}

// rot flips a bit in a release, or in one of the device's own files. Of those, two could be a file and its spare, so it is only ever one.
func (w *world) rot() {
	d := pick(w, w.devices...)
	own := !d.ownFileRotted && w.chance(0.3)
	var files []string
	w.must(fs.WalkDir(os.DirFS(d.storeDir()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && strings.HasPrefix(path, "releases/") != own {
			files = append(files, path)
		}
		return err
	}))
	path := ""
	if len(files) > 0 {
		path = pick(w, files...)
	}
	if serving := d.workers[pick(w, w.models...)]; serving != nil && !own && w.chance(0.6) {
		path = filepath.Join("releases", serving.Digest, "files", modelFile)
	}
	position, bit := w.random.Float64(), w.random.IntN(8)
	data, _ := os.ReadFile(filepath.Join(d.storeDir(), path)) // there may be nothing to rot yet
	if len(data) == 0 {
		return
	}
	data[int(position*float64(len(data)))] ^= 1 << bit
	w.must(os.WriteFile(filepath.Join(d.storeDir(), path), data, 0o600))
	if own {
		d.ownFileRotted = true
		w.log("%s has a bit flipped in %s", d.name, path)
	} else {
		parts := strings.SplitN(path, "/", 3)
		release := w.operator.signed(strings.TrimSuffix(parts[1], ".partial"))
		d.rotted[release] = true
		w.log("%s has a bit flipped in %.20s of %s", d.name, parts[2], release)
	}
	if w.chance(0.5) {
		d.loseWorkers()
	}
}

func (w *world) killWorker() { pick(w, w.devices...).loseWorkers() }

// loseWorkers stops short of what rightly fails a trial.
func (d *device) loseWorkers() {
	d.w.log("%s loses its workers", d.name)
	for _, serving := range d.workers {
		serving.lost = true
		serving.crashes = min(serving.crashes+1, 2)
		if d.proven[serving.release] && d.good(serving.release) {
			serving.crashes = 3
		}
	}
	d.updater.Step(d.w.ctx)
	d.rebootIfDead()
}

func (w *world) spoilNetwork() {
	span := pick(w, 30*time.Second, 90*time.Second)
	if w.lossy() {
		return
	}
	w.log("messages are lost, repeated and altered for %s", span)
	w.lossyUntil = time.Now().Add(span)
	w.operator.noteAbsence(true)
}

func (w *world) restartController() {
	w.log("the controller crashes")
	w.controller.start()
	if w.chance(0.3) {
		w.pauseController()
	}
}

func (w *world) pauseController() {
	span := pick(w, 40*time.Second, 150*time.Second, 5*time.Minute)
	w.log("the controller is frozen for %s", span)
	w.controller.pausedUntil = time.Now().Add(span)
}

func (w *world) isolateController() {
	span := pick(w, 40*time.Second, 5*time.Minute)
	w.log("the controller's network is down for %s", span)
	w.controller.isolatedUntil = time.Now().Add(span)
}

func (w *world) setControllerClock() {
	skew := pick(w, year, -year, time.Hour)
	if w.controller.skew != 0 {
		skew = 0
	}
	w.log("the controller restarts with its clock off by %s", skew)
	w.operator.wrongClock = true
	w.controller.setClock(skew)
}

func (w *world) setDeviceClock() {
	d := pick(w, w.devices...)
	d.skew = pick(w, -30*year, 80*year, 0)
	w.log("%s has its clock off by %s", d.name, d.skew)
}
