package manifest

import (
	"slices"

	"edged/internal/protocol"
	"edged/internal/tomlfile"
)

// The tasks that can be served.
const (
	TaskTensor   = "tensor"
	TaskClassify = "classify"
	TaskDetect   = "detect"
	TaskSegment  = "segment"
	TaskPose     = "pose"
	TaskEmbed    = "embed"
	TaskChat     = "chat"
)

// TaskAgent marks a release of edged itself, which is installed rather than served.
const TaskAgent = "agent"

// taskTable is the part of model.toml that is named after a task. What the task does with it is in package catalog.
type taskTable struct {
	name  string
	read  func(*Manifest, *tomlfile.Table) // nil if the task has no settings
	files func(*Manifest) []string         // those that the settings name, beside an image's labels
	image func(*Manifest) *Image           // nil unless the task takes images
}

// taskTables starts with the default.
var taskTables = []taskTable{
	{name: TaskTensor},
	{
		name:  TaskClassify,
		read:  func(m *Manifest, t *tomlfile.Table) { m.Classify = readClassify(t) },
		image: func(m *Manifest) *Image { return m.Classify },
	},
	{
		name:  TaskDetect,
		read:  func(m *Manifest, t *tomlfile.Table) { m.Detect = readDetect(t) },
		image: func(m *Manifest) *Image { return m.Detect.Image },
	},
	{
		name:  TaskSegment,
		read:  func(m *Manifest, t *tomlfile.Table) { m.Detect = readSegment(t) },
		image: func(m *Manifest) *Image { return m.Detect.Image },
	},
	{
		name:  TaskPose,
		read:  func(m *Manifest, t *tomlfile.Table) { m.Detect = readPose(t) },
		image: func(m *Manifest) *Image { return m.Detect.Image },
	},
	{name: TaskOCR, read: readOCR, files: func(m *Manifest) []string { return []string{m.OCR.Characters} }},
	{
		name:  TaskEmbed,
		read:  func(m *Manifest, t *tomlfile.Table) { m.Embed = readEmbed(t, m.Name) },
		files: func(m *Manifest) []string { return m.Embed.files() },
	},
	{
		name:  TaskChat,
		read:  func(m *Manifest, t *tomlfile.Table) { m.Chat = readChat(t) },
		files: func(m *Manifest) []string { return []string{m.Chat.Template} },
	},
}

// Tasks lists those that can be served.
func Tasks() []string {
	var names []string
	for _, row := range taskTables {
		names = append(names, row.name)
	}
	return names
}

func readTask(top *tomlfile.Table) string {
	if top.String("task", "") == TaskAgent && protocol.AgentArch(top.String("name", "")) != "" {
		return TaskAgent
	}
	return top.Choice("task", Tasks()...)
}

// row is empty for a release that is not served.
func (m *Manifest) row() taskTable {
	at := slices.IndexFunc(taskTables, func(row taskTable) bool { return row.name == m.Task })
	if at < 0 {
		return taskTable{}
	}
	return taskTables[at]
}

// readSettings reads the table of the release's task and what the variants change in it, and refuses any other task's.
func (m *Manifest) readSettings(top *tomlfile.Table, variants []*tomlfile.Table) {
	if read := m.row().read; read != nil {
		table := top.Table(m.Task)
		read(m, table)
		if image := m.Image(); image != nil {
			for i := range m.Variants {
				m.Variants[i].readPreprocessing(variants[i], table, image)
			}
		}
	}
	for _, other := range taskTables {
		if other.name != m.Task && other.read != nil && top.Value(other.name) != nil {
			top.Refuse(other.name, "has no effect on the task %q: set task = %q above it", m.Task, other.name)
		}
	}
}

// Image returns the settings of a task that takes images, or nil.
func (m *Manifest) Image() *Image {
	if image := m.row().image; image != nil {
		return image(m)
	}
	return nil
}

// taskFiles may hold empty names, for files that are not given.
func (m *Manifest) taskFiles() []string {
	var files []string
	if image := m.Image(); image != nil {
		files = append(files, image.LabelsFile)
	}
	if more := m.row().files; more != nil {
		files = append(files, more(m)...)
	}
	return files
}
