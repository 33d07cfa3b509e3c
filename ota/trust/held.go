package trust

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/durable"
	"edged/internal/protocol"
)

const spareRootFile = RootFile + ".spare"

// checkedRoot is a root that has been verified, and the file that it came from.
type checkedRoot struct {
	*Root
	file []byte
}

// read needs c.files. A file that cannot be read is empty, and so is fetched as a stale one is.
func (c *Client) read(name string) []byte {
	if data := c.unsaved[name]; data != nil {
		return data
	}
	data, _ := os.ReadFile(filepath.Join(c.Dir, name))
	return data
}

func (c *Client) held(name string) []byte {
	c.files.Lock()
	defer c.files.Unlock()
	return c.read(name)
}

// keep needs c.mu. What a full disk refuses stays in memory, so that the device can still take orders.
func (c *Client) keep(name string, data []byte) {
	err := Put(c.Dir, name, data)
	c.files.Lock()
	defer c.files.Unlock()
	c.versions = nil
	delete(c.unsaved, name)
	if err != nil {
		c.postpone(name, data)
	}
}

// postpone needs c.files.
func (c *Client) postpone(name string, data []byte) {
	if c.unsaved == nil {
		c.unsaved = map[string][]byte{}
	}
	c.unsaved[name] = data
}

// mend needs c.mu. It stores what is only in memory, and then the spare of the root.
func (c *Client) mend() {
	c.files.Lock()
	unsaved := maps.Clone(c.unsaved)
	c.files.Unlock()
	for name, data := range unsaved {
		c.keep(name, data)
	}
	c.files.Lock()
	defer c.files.Unlock()
	_, err := c.checkRoot()
	if err == nil && c.unsaved[RootFile] == nil {
		durable.KeepSpare(filepath.Join(c.Dir, RootFile))
	}
}

// Root returns the newest root that the client has verified. It writes nothing.
func (c *Client) Root() (*Root, error) {
	root, err := c.trustedRoot()
	return root.Root, err
}

func (c *Client) trustedRoot() (checkedRoot, error) {
	c.files.Lock()
	defer c.files.Unlock()
	return c.checkRoot()
}

// checkRoot needs c.files. A garbled root gives way to the one in memory, or else to its spare.
func (c *Client) checkRoot() (checkedRoot, error) {
	data := c.read(RootFile)
	if c.root.Root != nil && bytes.Equal(data, c.root.file) {
		return c.root, nil
	}
	root, err := ParseRoot(data)
	if err == nil {
		c.root = checkedRoot{root, data}
		c.versions = nil
		return c.root, nil
	}
	if c.root.Root == nil {
		spare := c.read(spareRootFile)
		root, spareErr := ParseRoot(spare)
		if spareErr != nil {
			return checkedRoot{}, fmt.Errorf("the trusted root %s is missing or damaged: enrol the device again (%w)", filepath.Join(c.Dir, RootFile), err)
		}
		c.root = checkedRoot{root, spare}
	}
	c.postpone(RootFile, c.root.file)
	return c.root, nil
}

// Metadata gives the versions of what the client has verified. It reads the disk only after a change.
func (c *Client) Metadata() protocol.Metadata {
	c.files.Lock()
	defer c.files.Unlock()
	if c.versions != nil {
		return *c.versions
	}
	root, err := c.checkRoot()
	if err != nil {
		return protocol.Metadata{}
	}
	held := protocol.Metadata{Root: root.Signed.Version, RootID: RootID(root.Root)}
	timestamp, err := c.timestamps.Parse(root.Root, metadata.TIMESTAMP, c.read(timestampFile))
	if err == nil {
		held.Timestamp = timestamp.Signed.Version
	}
	list, err := c.lists.Parse(root.Root, metadata.TARGETS, c.read(TargetsFile))
	if err == nil {
		held.List = list.Signed.Version
	}
	c.versions = &held
	return held
}
