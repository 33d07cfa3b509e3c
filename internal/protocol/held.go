package protocol

// MaxHeld is how many releases of one model a device remembers having served.
const MaxHeld = 4

// heldDigits of a digest tell a model's releases apart, and keep a Status small.
const heldDigits = 12

// Held is an order for a model that a device still goes by, or would go back to.
type Held struct {
	Digest string `json:"digest,omitempty"` // as ShortDigest cuts it; empty for an order to remove the model
	Order  int64  `json:"order,omitempty"`  // its number, if it has one
}

// ShortDigest cuts a release's digest to the length that Held has.
func ShortDigest(digest string) string { return digest[:min(len(digest), heldDigits)] }

// Recall tells a device that an order which it holds no longer applies to it.
type Recall struct {
	Model string `json:"model"`
	Held
	// Withdrawn is the number of the halt or rollback, after which the device never goes back to the order.
	// Without it, the order merely gives way to the one that is assigned.
	Withdrawn int64 `json:"withdrawn,omitempty"`
	// Orders gives the first and the last number of the withdrawn orders for the same change, which a restored controller may give again.
	Orders [2]int64 `json:"orders,omitzero"`
}
