package protocol

// AgentReport is the build of edged that a device runs. A device that sends none cannot update itself.
type AgentReport struct {
	Version string `json:"version"`
	Arch    string `json:"arch"`             // as Go and Debian name it
	Digest  string `json:"digest,omitempty"` // of the release, once a self-update has passed its trial
}

// AgentRelease is the name under which builds of edged for an architecture travel.
func AgentRelease(arch string) string { return "edged-linux-" + arch }

// AgentArch is the inverse of AgentRelease. For a model's name it is empty.
func AgentArch(release string) string {
	for _, arch := range []string{"amd64", "arm64"} {
		if release == AgentRelease(arch) {
			return arch
		}
	}
	return ""
}
