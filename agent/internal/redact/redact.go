// Package redact takes out of a text what could tell whose device it came from, or give away a secret or an input.
package redact

import (
	"cmp"
	"net/netip"
	"os"
	"os/user"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Redactor replaces each such thing with a word in capitals.
type Redactor struct {
	rules []rule
}

type rule struct {
	pattern *regexp.Regexp
	replace func(match string) string
}

// Owner is what is known to be private on one device.
type Owner struct {
	Hosts, Users []string
	// Folders are hidden with all that follows them, even if they have spaces in their names.
	Folders []string
}

// ThisOwner asks the system who runs this process, and where.
func ThisOwner() Owner {
	host, _ := os.Hostname() // what cannot be had here cannot be in a message either
	short, _, _ := strings.Cut(host, ".")
	o := Owner{Hosts: []string{host, short}, Folders: []string{os.Getenv("HOME"), os.TempDir()}}
	o.Users = []string{os.Getenv("USER"), os.Getenv("LOGNAME"), os.Getenv("SUDO_USER")}
	for _, id := range []string{strconv.Itoa(os.Getuid()), os.Getenv("SUDO_UID")} {
		if u, err := user.LookupId(id); err == nil {
			o.Users = append(o.Users, u.Username, u.Name)
			o.Folders = append(o.Folders, u.HomeDir)
		}
	}
	// These two accounts are on every device, and their names are words of our own messages.
	o.Users = slices.DeleteFunc(o.Users, func(name string) bool { return name == "root" || name == "edged" })
	return o
}

// pathEnd is the rest of a path, up to what ends one in a message.
const pathEnd = `[^\s"'(),;]*[^\s"'(),;:.]`

// New compiles the rules, so that a daemon which makes no report pays nothing for them.
func New(o Owner) *Redactor {
	r := &Redactor{}
	for _, folder := range longestFirst(o.Folders) {
		if folder = path.Clean(folder); strings.Count(folder, "/") > 1 {
			r.add(regexp.QuoteMeta(folder)+`(`+pathEnd+`)?`, always("PATH"))
		}
	}
	// A folder's name may have spaces, so a path goes on through later words that have a slash.
	r.add(`(^|[\s"'(=:\[])(~|\.\.?)?/`+pathEnd+`( [^\s"'(),;:/]+/`+pathEnd+`)*`, unlessSystemPath)
	r.add(`[\w.+-]+@[\w-]+(\.[\w-]+)+`, always("ADDRESS"))
	r.add(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`, always("ID"))
	r.add(`(?i)[0-9a-f]{2}([:_-][0-9a-f]{2}){5}`, always("ADDRESS"))
	r.add(`\d+(\.\d+){3}`, ifAddress)
	r.add(`(?i)[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*[0-9a-f]`, ifAddress)
	r.add(`(?i)\b(serial( number| no)?|s/n)\b[ :=#]*[\w-]*\d[\w-]*`, always("serial ID"))
	r.add(`[A-Za-z0-9]{10,}`, ifSerial)
	r.addWords(o.Hosts, "HOST")
	r.addWords(o.Users, "USER")
	return r
}

func (r *Redactor) add(pattern string, replace func(string) string) {
	r.rules = append(r.rules, rule{regexp.MustCompile(strings.ToValidUTF8(pattern, "\uFFFD")), replace})
}

// addWords matches case, so that the user pi leaves "Raspberry Pi" whole.
func (r *Redactor) addWords(words []string, standIn string) {
	for _, word := range longestFirst(words) {
		r.add(`[\pL\pN]*`+regexp.QuoteMeta(word)+`[\pL\pN]*`, func(match string) string {
			if match != word {
				return match
			}
			return standIn
		})
	}
}

// Text returns text without anything that the rules match.
func (r *Redactor) Text(text string) string {
	for _, rule := range r.rules {
		text = rule.pattern.ReplaceAllStringFunc(text, rule.replace)
	}
	return text
}

func longestFirst(texts []string) []string {
	texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
	slices.SortFunc(texts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return texts
}

func always(standIn string) func(string) string { return func(string) string { return standIn } }

// unlessSystemPath keeps the paths of drivers and devices, which a bug report needs and no owner names.
func unlessSystemPath(match string) string {
	start := strings.IndexAny(match, "~./")
	for _, folder := range []string{"/sys/", "/dev/dri/", "/dev/nv", "/dev/vcio", "/usr/lib/", "/usr/lib64/", "/usr/share/vulkan/", "/lib/", "/etc/vulkan/", "/etc/edged/"} {
		if strings.HasPrefix(path.Clean(match[start:]), folder) {
			return match
		}
	}
	return match[:start] + "PATH"
}

func ifAddress(match string) string {
	if _, err := netip.ParseAddr(match); err != nil {
		return match
	}
	return "ADDRESS"
}

// ifSerial takes a long word for a serial number if it has several digits.
func ifSerial(word string) string {
	const leastDigits = 4
	digits := 0
	for _, c := range word {
		if c >= '0' && c <= '9' {
			digits++
		}
	}
	if digits < leastDigits {
		return word
	}
	return "ID"
}
