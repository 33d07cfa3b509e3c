package e2e

import (
	"bytes"
	"path/filepath"
	"testing"
)

func TestADamagedDatabaseIsNeitherServedNorBackedUp(t *testing.T) {
	c := initController(t)
	backup := filepath.Join(t.TempDir(), "fleet.tar.gz")
	c.ctl("backup", backup).want(0)
	good := read(t, backup)
	database := filepath.Join(c.dir, "controller/fleet.db")
	whole := read(t, database)
	lastPageLost := append(bytes.Clone(whole[:len(whole)-4096]), make([]byte, 4096)...)
	for _, damaged := range [][]byte{nil, lastPageLost} {
		write(t, database, damaged)
		c.ctl("serve").want(1, "the database is damaged", "edgectl restore")
		c.ctl("backup", backup).want(1, "no backup was written", "the database is damaged")
		if !bytes.Equal(read(t, backup), good) {
			t.Fatal("the good backup was replaced")
		}
	}

	c.dir = t.TempDir()
	c.ctl("restore", backup).want(0)
	c.serve()
	c.ctl("devices").want(0)
}
