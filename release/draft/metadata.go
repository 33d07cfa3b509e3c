package draft

import (
	"edged/task"
)

// pythonNames lists the classes in the dictionary that Ultralytics writes.
func pythonNames(text string) []string { return inOrder(task.MetadataLabels(text)) }

// inOrder lists labels whose indices leave no gap.
func inOrder(labels map[int]string) (list []string) {
	for i := range len(labels) {
		label, ok := labels[i]
		if !ok {
			return nil
		}
		list = append(list, label)
	}
	return list
}
