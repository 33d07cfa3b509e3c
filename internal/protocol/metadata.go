package protocol

// KindAskRoots goes down, with an AskRoots.
const KindAskRoots = "ask-roots"

// MaxRootBytes bounds the roots in one Status.
const MaxRootBytes = 16 << 10

// Metadata gives the versions of the signed metadata on a device, so that a controller restored from a backup can pass them.
type Metadata struct {
	Root      int64  `json:"root"`
	RootID    string `json:"root_id"` // tells two roots of one version apart
	Timestamp int64  `json:"timestamp,omitempty"`
	List      int64  `json:"list,omitempty"` // of releases
	// Roots answers an AskRoots, in one Status only.
	Roots [][]byte `json:"roots,omitempty"`
}

// AskRoots asks a device for the TUF roots that it holds, from one version on.
type AskRoots struct {
	From int64 `json:"from"`
}
