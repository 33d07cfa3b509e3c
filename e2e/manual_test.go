package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"edged/internal/testenv"
)

const commandsPage = "docs/reference/commands.md"

var (
	anyFlag = regexp.MustCompile(`--[a-z][a-z-]*`)
	// These find the rows of the lists in a command's help.
	flagRow       = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`)
	subcommandRow = regexp.MustCompile(`(?m)^  ([a-z-]+) `)
)

func TestTheCommandsPageNamesEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	page := string(read(t, filepath.Join(testenv.Root(), commandsPage)))
	simulator := filepath.Join(t.TempDir(), "fleet-sim")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", simulator, "edged/fleet-sim")
	out, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("build: %v\n%s", err, out)
	}
	flagsOf := map[string][]string{}
	for _, program := range []string{filepath.Join(binDir, "edged"), filepath.Join(binDir, "edgectl"), simulator} {
		readHelp(t, flagsOf, program)
	}
	if !slices.Contains(flagsOf["edgectl keys rotate"], "--key") {
		t.Fatalf("the help was misread: %v", flagsOf)
	}

	unused := anyFlag.FindAllString(page, -1)
	for command, flags := range flagsOf {
		text := sectionsAbout(page, command)
		if text == "" {
			t.Errorf("%s lacks the command %s", commandsPage, command)
			continue
		}
		for _, flag := range flags {
			if !slices.Contains(anyFlag.FindAllString(text, -1), flag) {
				t.Errorf("%s lacks %s near %s", commandsPage, flag, command)
			}
		}
		unused = slices.DeleteFunc(unused, func(flag string) bool { return slices.Contains(flags, flag) })
	}
	if len(unused) > 0 {
		t.Errorf("%s names %v, which no command takes", commandsPage, unused)
	}
}

// readHelp records the flags of a command and of those below it, as --help lists them.
func readHelp(t *testing.T, flagsOf map[string][]string, program string, words ...string) {
	out, err := exec.Command(program, append(slices.Clone(words), "--help")...).Output()
	must(t, err)
	command := strings.Join(append([]string{filepath.Base(program)}, words...), " ")
	flagsOf[command] = helpList(string(out), "Flags:", flagRow)
	for _, name := range helpList(string(out), "Available Commands:", subcommandRow) {
		if name != "help" && name != "completion" {
			readHelp(t, flagsOf, program, append(slices.Clone(words), name)...)
		}
	}
}

func helpList(help, title string, row *regexp.Regexp) []string {
	_, list, _ := strings.Cut(help, "\n"+title+"\n")
	list, _, _ = strings.Cut(list, "\n\n")
	var names []string
	for _, match := range row.FindAllStringSubmatch(list, -1) {
		names = append(names, match[1])
	}
	return names
}

// sectionsAbout joins the sections that name a command with the page's opening, which has the flags that all share.
// It is empty if none names the command.
func sectionsAbout(page, command string) string {
	sections := regexp.MustCompile(`(?m)^##+ `).Split(page, -1)
	named := regexp.MustCompile("`" + command + "[` ]")
	about := slices.DeleteFunc(slices.Clone(sections), func(section string) bool { return !named.MatchString(section) })
	if len(about) == 0 {
		return ""
	}
	return sections[0] + strings.Join(about, "")
}
