// Package vulkan runs a dispatch plan on a GPU: it opens the device, fills its
// memory and records each model's commands once.
package vulkan

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"edged/engine/internal/gpu/vk"
)

const installAdvice = "on Debian, Ubuntu or Raspberry Pi OS run 'sudo apt install libvulkan1 mesa-vulkan-drivers' " +
	"(NVIDIA GPUs use their own driver), and check that this user is in the groups video and render"

// instance is a connection to the drivers.
type instance struct {
	api       *vk.API
	handle    vk.Instance
	messenger vk.DebugUtilsMessengerEXT
}

// openInstance turns on Khronos's validation, with synchronisation checks, if complain is set.
func openInstance(complain func(message string)) (*instance, error) {
	api, err := vk.Load(0)
	if err != nil {
		return nil, fmt.Errorf("no Vulkan loader (%w): %s", err, installAdvice)
	}
	info := vk.InstanceCreateInfo{
		SType: vk.StructureTypeInstanceCreateInfo,
		PApplicationInfo: &vk.ApplicationInfo{
			SType: vk.StructureTypeApplicationInfo, PEngineName: vk.CString("edged"), ApiVersion: vk.Version13,
		},
	}
	if complain != nil {
		askForValidation(&info)
	}
	i := &instance{}
	if result := api.CreateInstance(&info, &i.handle); result != vk.Success {
		return nil, fmt.Errorf("no Vulkan driver (%w): %s", result, installAdvice)
	}
	if i.api, err = vk.Load(i.handle); err != nil || complain == nil {
		return i, err
	}
	listener.Store(&complain)
	return i, i.api.CreateDebugUtilsMessengerEXT(i.handle, &vk.DebugUtilsMessengerCreateInfoEXT{
		SType:           vk.StructureTypeDebugUtilsMessengerCreateInfoEXT,
		MessageSeverity: vk.DebugUtilsMessageSeverityWarningBitEXT | vk.DebugUtilsMessageSeverityErrorBitEXT,
		MessageType:     vk.DebugUtilsMessageTypeValidationBitEXT | vk.DebugUtilsMessageTypePerformanceBitEXT,
		PfnUserCallback: callback(),
	}, &i.messenger).Err("listen to the validation layer")
}

func askForValidation(info *vk.InstanceCreateInfo) {
	layer := vk.CString("VK_LAYER_KHRONOS_validation")
	extensions := []*byte{vk.CString(vk.EXTDebugUtilsExtensionName), vk.CString(vk.EXTValidationFeaturesExtensionName)}
	info.EnabledLayerCount, info.PpEnabledLayerNames = 1, &layer
	info.EnabledExtensionCount, info.PpEnabledExtensionNames = uint32(len(extensions)), &extensions[0]
	info.PNext = unsafe.Pointer(&vk.ValidationFeaturesEXT{
		SType:                         vk.StructureTypeValidationFeaturesEXT,
		EnabledValidationFeatureCount: 1,
		PEnabledValidationFeatures:    new(uint32(vk.ValidationFeatureEnableSynchronizationValidationEXT)),
	})
}

// There is one callback for the process, because purego never frees them.
var (
	listener atomic.Pointer[func(string)]
	callback = sync.OnceValue(func() uintptr {
		return purego.NewCallback(func(_, _ uint32, data *vk.DebugUtilsMessengerCallbackDataEXT, _ uintptr) uintptr {
			(*listener.Load())(unix.BytePtrToString(data.PMessage))
			return 0
		})
	})
)

func (i *instance) close() {
	if i.messenger != 0 {
		i.api.DestroyDebugUtilsMessengerEXT(i.handle, i.messenger)
	}
	i.api.DestroyInstance(i.handle)
}

// list makes Vulkan's two calls, for a count and then for the items, each of which
// starts as blank. A driver that cannot list something is taken to have none.
func list[T any](blank T, query func(count *uint32, items *T) vk.Result) []T {
	var count uint32
	if query(&count, nil) < 0 || count == 0 {
		return nil
	}
	items := make([]T, count)
	for i := range items {
		items[i] = blank
	}
	if query(&count, &items[0]) < 0 {
		return nil
	}
	return items[:count]
}
