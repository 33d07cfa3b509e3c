package main

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// registry is the part of vk.xml that the binding needs.
type registry struct {
	Types      []typeEntry `xml:"types>type"`
	Enums      []enumEntry `xml:"enums>enum"`
	Commands   []command   `xml:"commands>command"`
	Core       []enumEntry `xml:"feature>require>enum"`
	Extensions []struct {
		Number int         `xml:"number,attr"`
		Enums  []enumEntry `xml:"require>enum"`
	} `xml:"extensions>extension"`
}

type typeEntry struct {
	Category  string        `xml:"category,attr"`
	NameAttr  string        `xml:"name,attr"`
	Name      string        `xml:"name"`
	ProtoName string        `xml:"proto>name"`
	Base      string        `xml:"type"`
	Members   []declaration `xml:"member"`
}

type enumEntry struct {
	Name      string `xml:"name,attr"`
	Value     string `xml:"value,attr"`
	BitPos    string `xml:"bitpos,attr"`
	Offset    string `xml:"offset,attr"`
	Extension int    `xml:"extnumber,attr"`
	Direction string `xml:"dir,attr"`
}

type command struct {
	API    string        `xml:"api,attr"`
	Proto  declaration   `xml:"proto"`
	Params []declaration `xml:"param"`
}

// declaration is a C declaration, such as "const <type>char</type>* <name>pName</name>".
type declaration struct {
	API    string `xml:"api,attr"`
	Type   string `xml:"type"`
	Name   string `xml:"name"`
	Length string `xml:"enum"`
	Rest   string `xml:",chardata"`
}

func readRegistry(path string) (*registry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r registry
	return &r, xml.Unmarshal(data, &r)
}

func (t typeEntry) name() string { return cmp.Or(t.NameAttr, t.Name, t.ProtoName) }

// forVulkan leaves out the entries that describe only Vulkan SC.
func forVulkan(api string) bool {
	return api == "" || slices.Contains(strings.Split(api, ","), "vulkan")
}

// constants returns the Go expression for each constant, by its C name.
func (r *registry) constants() map[string]string {
	values := map[string]string{}
	add := func(entries []enumEntry, extension int) {
		for _, e := range entries {
			if offset, err := strconv.Atoi(e.Offset); err == nil {
				values[e.Name] = fmt.Sprint(e.Direction, 1_000_000_000+(cmp.Or(e.Extension, extension)-1)*1000+offset)
			} else if e.BitPos != "" {
				values[e.Name] = "1 << " + e.BitPos
			} else if e.Value != "" {
				values[e.Name] = cmp.Or(map[string]string{"(~0U)": "1<<32 - 1", "(~0ULL)": "1<<64 - 1"}[e.Value], e.Value)
			}
		}
	}
	add(r.Enums, 0)
	add(r.Core, 0)
	for _, extension := range r.Extensions {
		add(extension.Enums, extension.Number)
	}
	return values
}

var (
	arraySize = regexp.MustCompile(`\[(\d*)\]`)
	vendors   = []string{"KHR", "EXT", "NV", "AMD"}
)

// constantName turns VK_SCOPE_SUBGROUP_KHR into ScopeSubgroupKHR.
func constantName(cName string) string {
	words := strings.Split(strings.TrimPrefix(cName, "VK_"), "_")
	for i, word := range words {
		if word != "" && !slices.Contains(vendors, word) {
			words[i] = word[:1] + strings.ToLower(word[1:])
		}
	}
	return strings.Join(words, "")
}
