package durable

import (
	"strings"
	"sync"
)

// Observer lets a test cut the power, or fill the disk, at each operation.
type Observer interface {
	// Before may fail the operation that it is told of.
	Before(operation, path string) error
	// Synced says that a file's content, or a folder's entries, would now survive a power cut.
	Synced(path string)
}

var observers sync.Map // by folder

// Observe tells o of every change that this package makes in dir, until stop is called.
func Observe(dir string, o Observer) (stop func()) {
	observers.Store(dir+"/", o)
	return func() { observers.Delete(dir + "/") }
}

func observerOf(path string) Observer {
	for dir, o := range observers.Range {
		if strings.HasPrefix(path+"/", dir.(string)) {
			return o.(Observer)
		}
	}
	return nil
}

func before(operation, path string) error {
	if o := observerOf(path); o != nil {
		return o.Before(operation, path)
	}
	return nil
}
