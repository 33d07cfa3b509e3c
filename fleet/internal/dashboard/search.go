package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/selector"
	"edged/internal/human"
	"edged/internal/protocol/problem"
)

const (
	// A longer search is refused, since each word is looked for in every device.
	maxSearchWords = 32
	// A shorter word would match IDs by chance.
	leastOfID = 6
)

// search returns the devices that text finds, as words or as a selector. If it finds none, it may say why.
func (d Dashboard) search(all []api.Device, text string) (found []*api.Device, mistake string) {
	words := strings.Fields(searchable(text))
	if len(words) > maxSearchWords {
		words = nil
		mistake = fmt.Sprintf("a search is limited to %d words", maxSearchWords)
	}
	selected := map[string]bool{}
	if strings.ContainsAny(text, "=<>") {
		selected, mistake = d.selected(all, text)
	}
	everything := strings.TrimSpace(text) == ""
	for i := range all {
		device := &all[i]
		if everything || selected[device.ID] || len(words) > 0 && rowHas(device, words) {
			found = append(found, device)
		}
	}
	if len(found) > 0 {
		mistake = ""
	}
	return found, mistake
}

// selected returns the IDs of the devices that a selector matches, and what to say if there are none.
func (d Dashboard) selected(all []api.Device, text string) (ids map[string]bool, mistake string) {
	where, err := selector.Parse(text)
	if err != nil {
		return nil, err.Error()
	}
	ids = map[string]bool{}
	for _, device := range d.Fleet.Devices(where) {
		ids[device.ID] = true
	}
	for _, key := range where.Keys() {
		labelled := slices.ContainsFunc(all, func(device api.Device) bool { return device.Labels[key] != "" })
		if !labelled && !slices.Contains(selector.Facts, key) {
			return ids, fmt.Sprintf("no device has the label %q: a selector takes a label, or one of %s", key, strings.Join(selector.Facts, ", "))
		}
	}
	return ids, fmt.Sprintf("no device matches the selector %q: join conditions with commas, and write * for any text", where)
}

// searchable makes one word of a label as a row shows it, so that "site: north" does not find "site: south, door: north".
func searchable(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(strings.ToLower(text)), " "), ": ", ":")
}

// rowHas takes part of a word, but only the whole of a figure: otherwise "7" would find nearly every device.
func rowHas(d *api.Device, words []string) bool {
	text := searchable(strings.Join(rowTexts(d), " "))
	var figures []string
	for _, word := range words {
		if strings.Contains(text, word) || len(word) >= leastOfID && strings.HasPrefix(strings.ToLower(d.ID), word) {
			continue
		}
		if figures == nil {
			figures = strings.Fields(strings.ToLower(strings.Join(rowFigures(d), " ")))
		}
		if !slices.Contains(figures, word) {
			return false
		}
	}
	return true
}

// rowTexts has the words of a device's row in fleet.html, and those that the row is too short for.
func rowTexts(d *api.Device) []string {
	texts := []string{d.Name, d.Board, d.GPU, presenceOf(*d).Text}
	for key, value := range d.Labels {
		texts = append(texts, key+": "+value)
	}
	troubles := problem.WithoutNotes(d.Health)
	for _, p := range troubles {
		texts = append(texts, p.Title, p.Text, p.Code)
	}
	if len(troubles) == 0 && d.Online {
		texts = append(texts, "Healthy")
	}
	for _, u := range d.Updates {
		if u.State != api.Waiting {
			texts = append(texts, u.State, u.Model, u.Version)
		}
	}
	for _, m := range d.Models {
		texts = append(texts, m.Name, m.Version, m.Variant)
	}
	if len(d.Models) == 0 {
		texts = append(texts, "Nothing")
	}
	return texts
}

func rowFigures(d *api.Device) (figures []string) {
	if troubles := problem.WithoutNotes(d.Health); len(troubles) > 0 {
		figures = append(figures, "for "+human.Age(time.Since(troubles[0].Since)))
	}
	for _, m := range d.Models {
		if m.LatencyP99Ms > 0 {
			figures = append(figures, api.Figure(m.LatencyP99Ms)+" ms")
		}
	}
	if d.TemperatureC != nil {
		figures = append(figures, degrees(d.TemperatureC))
	}
	if d.MemoryTotalBytes > 0 {
		figures = append(figures, human.Bytes(d.MemoryUsedBytes))
	}
	return figures
}
