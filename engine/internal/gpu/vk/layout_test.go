package vk

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"edged/internal/testenv"
)

// The C compiler itself confirms each size and offset, for both architectures.
func TestStructuresMatchTheCHeaders(t *testing.T) {
	headers := testenv.Tool(t, "vulkan/include")
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "generated.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	// The functions refer to the package's other file, so errors are expected; the types stand alone.
	config := types.Config{Importer: importer.ForCompiler(files, "source", nil), IgnoreFuncBodies: true, Error: func(error) {}}
	pkg, _ := config.Check("vk", files, []*ast.File{file}, nil)

	for arch, compiler := range map[string]string{"amd64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"} {
		t.Run(arch, func(t *testing.T) {
			if _, err := exec.LookPath(compiler); err != nil {
				testenv.Missing(t, "%s is missing: 'make tools' installs it", compiler)
			}
			source := assertions(pkg.Scope(), types.SizesFor("gc", arch))
			if !strings.Contains(source, "offsetof(VkPhysicalDeviceLimits, maxStorageBufferRange)") {
				t.Fatal("the generated structures were not found")
			}
			cc := exec.Command(compiler, "-fsyntax-only", "-ffreestanding", "-I", headers, "-xc", "-")
			cc.Stdin = strings.NewReader(source)
			if out, err := cc.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func assertions(scope *types.Scope, sizes types.Sizes) string {
	var c strings.Builder
	c.WriteString("#include <stddef.h>\n#include <vulkan/vulkan_core.h>\n")
	assert := func(expression string, want int64) {
		fmt.Fprintf(&c, "_Static_assert(%s == %d, %[1]q);\n", expression, want)
	}
	for _, name := range scope.Names() {
		s, ok := scope.Lookup(name).Type().Underlying().(*types.Struct)
		if !ok || name == "API" {
			continue
		}
		assert("sizeof(Vk"+name+")", sizes.Sizeof(s))
		var fields []*types.Var
		for field := range s.Fields() {
			fields = append(fields, field)
		}
		for i, offset := range sizes.Offsetsof(fields) {
			if member := reflect.StructTag(s.Tag(i)).Get("c"); member != "" {
				assert(fmt.Sprintf("offsetof(Vk%s, %s)", name, member), offset)
				assert(fmt.Sprintf("sizeof(((Vk%s*)0)->%s)", name, member), sizes.Sizeof(fields[i].Type()))
			}
		}
	}
	return c.String()
}
