package download

import (
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"

	"edged/internal/durable"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
)

const (
	// A slot is the start of a chunk's hash, then its file's number plus one, and its offset.
	slotBytes, offsetBits = 16, 40
	// A bucket takes one read. There are two slots for each chunk of the least size, so few overflow, and those are only fetched.
	bucketSlots    = 16
	bytesPerBucket = bucketSlots / 2 * (16 << 10)
)

// Held is a stored release.
type Held struct {
	Dir   string
	Index index.Index
}

// Catalog finds chunks in the releases that a device holds. It is a hash table in
// a nameless file, so that memory does not grow with them. It is for one goroutine.
type Catalog struct {
	table   *os.File
	buckets uint64
	paths   []string

	open     *os.File // the file last read
	openPath string
}

// NewCatalog makes its table in scratchDir. It passes over files that it cannot read.
func NewCatalog(scratchDir string, releases []Held) (*Catalog, error) {
	c := &Catalog{}
	for _, release := range releases {
		c.buckets += 1 + uint64(release.Index.Size())/bytesPerBucket + uint64(len(release.Index.Files))/4
	}
	if c.buckets == 0 {
		return c, nil
	}
	var err error
	if c.table, err = os.CreateTemp(scratchDir, "catalog"); err != nil {
		return nil, err
	}
	_ = os.Remove(c.table.Name()) // if this fails, garbage collection does it
	for _, release := range releases {
		for _, file := range release.Index.Files {
			if err := c.addFile(release.Dir, file); err != nil {
				c.Close()
				return nil, err
			}
		}
	}
	return c, nil
}

func (c *Catalog) addFile(dir string, file index.File) error {
	path := filepath.Join(dir, FilesDir, file.Path)
	content, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer content.Close()
	list, err := durable.Open(listPath(dir, file))
	if err != nil {
		return err
	}
	defer list.Close()
	if !holds(list, file.Chunks) { // lists are never synced, so a power cut may lose one
		if _, err := blob.Split(content, io.NewOffsetWriter(list, 0)); err != nil {
			return nil
		}
	}
	c.paths = append(c.paths, path)
	for chunk, err := range blob.ReadList(whole(list), file.Size) {
		if err != nil {
			break
		}
		if at, place, ok := c.find(chunk.Hash); ok && place == 0 {
			slot := binary.BigEndian.AppendUint64(chunk.Hash[:8:8], uint64(len(c.paths))<<offsetBits|uint64(chunk.Offset))
			if _, err := c.table.WriteAt(slot, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// find returns the slot that holds hash, or else a free one, whose place is 0.
func (c *Catalog) find(hash blob.Hash) (at int64, place uint64, ok bool) {
	var bucket [bucketSlots * slotBytes]byte
	start := int64(binary.BigEndian.Uint64(hash[8:])%c.buckets) * int64(len(bucket))
	_, _ = c.table.ReadAt(bucket[:], start) // what lies past the end is free
	for i := 0; i < len(bucket); i += slotBytes {
		if place = binary.BigEndian.Uint64(bucket[i+8:]); place == 0 || [8]byte(bucket[i:]) == [8]byte(hash[:]) {
			return start + int64(i), place, true
		}
	}
	return 0, 0, false
}

// read returns a chunk's content, checked against its hash, if some release holds it.
func (c *Catalog) read(chunk blob.Chunk, buffer []byte) ([]byte, bool) {
	if c == nil || c.table == nil {
		return nil, false
	}
	_, place, _ := c.find(chunk.Hash)
	number := place >> offsetBits
	if number == 0 || number > uint64(len(c.paths)) {
		return nil, false
	}
	if path := c.paths[number-1]; path != c.openPath {
		_ = c.open.Close()
		c.open, _ = os.Open(path) // a nil file fails every read
		c.openPath = path
	}
	chunk.Offset = int64(place & (math.MaxUint64 >> (64 - offsetBits)))
	return chunk.Read(c.open, buffer)
}

// Close frees the table.
func (c *Catalog) Close() {
	_ = c.table.Close()
	_ = c.open.Close()
}
