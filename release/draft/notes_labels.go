package draft

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// maxClasses bounds the index that a file may give a label.
const maxClasses = 1 << 20

const fromMetadata = "the model's metadata"

// findLabels takes the likeliest source, whether or not its labels fit the model: that is for the task to say.
func (n *notes) findLabels(dir string, config *object, metadata map[string]string) {
	names := pythonNames(metadata["names"])
	isUltralytics := n.yoloTask != "" && len(names) > 0 // whose export always records the labels that it was trained with
	for _, name := range slices.Backward(labelFiles) {
		if exists(dir, name) && !isUltralytics {
			n.labels, n.labelsFrom = name, name
			return
		}
	}
	if len(names) > 0 {
		n.labels, n.labelsFrom = names, fromMetadata
		return
	}
	keys := []string{"id2label", "label_names"}
	if config.has("architecture") { // timm's former key, which is too common a word to trust elsewhere
		keys = append(keys, "labels")
	}
	for _, key := range keys {
		if labels := readLabels(config, key); len(labels) > 0 {
			n.labels, n.labelsFrom = labels, key+" in "+configFile
			return
		}
	}
}

// readLabels takes a list, or an object from index to label. An index that it skips is named by its number.
func readLabels(config *object, key string) []string {
	var list []labelText
	var byIndex map[int]labelText
	if !config.is(key, &list) && config.get(key, &byIndex) && len(byIndex) > 0 {
		indices := slices.Sorted(maps.Keys(byIndex))
		first, last := indices[0], indices[len(indices)-1]
		if first < 0 || last >= maxClasses {
			config.refuse(key, "numbers its labels from %d to %d: use the indices of the model's classes, from 0 to at most %d", first, last, maxClasses-1)
			return nil
		}
		list = make([]labelText, last+1)
		for i := range list {
			label, named := byIndex[i]
			if !named {
				label = labelText(strconv.Itoa(i))
			}
			list[i] = label
		}
	}
	var labels []string
	for _, label := range list {
		labels = append(labels, string(label))
	}
	return labels
}

// labelText is text, or a number as it is written: classes are often digits or years.
type labelText string

func (l *labelText) UnmarshalJSON(data []byte) error {
	var number json.Number
	if data[0] != '"' && json.Unmarshal(data, &number) == nil {
		*l = labelText(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(l))
}
