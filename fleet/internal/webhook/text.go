package webhook

import (
	"fmt"
	"regexp"
	"strings"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// maxTextLength is in characters. The other fields of the message hold the whole entry.
const maxTextLength = 3000

var (
	// Slack takes entities for its three special characters. The chat services share no escape for mentions,
	// links and emphasis, so those characters give way to ones that look like them.
	unmarked = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;",
		"@", "＠", "[", "［", "]", "］", "://", "∶//", "*", "∗", "~", "∼", "|", "¦", "`", "'")
	// Underscores mark emphasis only at the edge of a word, so names such as rolled_back keep theirs.
	edgeUnderscores = regexp.MustCompile(`\b_+|_+\b`)
)

// chatText is an entry as one line in which a chat service finds no markup, link or mention. Part of it may be a device's words.
func chatText(entry api.Entry) string {
	text := fmt.Sprintf("%s by %s: %s", entry.Action, entry.Actor, strings.Trim(entry.Subject+", "+entry.Detail, ", "))
	if entry.Refusal != "" {
		text += " (refused: " + entry.Refusal + ")"
	}
	text = unmarked.Replace(protocol.Line(text, maxTextLength))
	return edgeUnderscores.ReplaceAllString(text, "＿")
}
