// A preloaded stand-in for the kernel's i915 and v3d drivers, so that Mesa opens a GPU that is not there and compiles for it.
// It runs nothing, and serves one thread at a time.
// STAND_IN_GPU is "pi4", "pi5" or an Intel PCI ID. The device's node and memory are one sparse file in memory.
#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <i915_drm.h>
#include <xf86drm.h>

#include <drm/v3d_drm.h>

enum { PAGE = 4096 };

static char node[64];
static struct stat node_status;
static const char *gpu;
static __u32 next_page = 1;

static int is_pi(void) { return strncmp(gpu, "pi", 2) == 0; }

__attribute__((constructor)) static void create_node(void) {
    gpu = getenv("STAND_IN_GPU");
    int file = memfd_create("gpu", 0);
    if (gpu == NULL || ftruncate(file, 1LL << 40) != 0 || fstat(file, &node_status) != 0) abort();
    snprintf(node, sizeof node, "/proc/self/fd/%d", file);
}

static drmDevicePtr describe_device(void) {
    static char *nodes[DRM_NODE_MAX] = {[DRM_NODE_PRIMARY] = node, [DRM_NODE_RENDER] = node};
    static drmPciBusInfo bus = {.dev = 2};
    static drmPciDeviceInfo pci = {.vendor_id = 0x8086};
    static drmDevice device = {.nodes = nodes, .available_nodes = 1 << DRM_NODE_RENDER, .businfo.pci = &bus, .deviceinfo.pci = &pci};
    device.bustype = is_pi() ? DRM_BUS_PLATFORM : DRM_BUS_PCI;
    pci.device_id = strtol(gpu, NULL, 16);
    return &device;
}

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int room) {
    if (devices != NULL) devices[0] = describe_device();
    return 1;
}

int drmGetDevice2(int file, uint32_t flags, drmDevicePtr *device) {
    *device = describe_device();
    return 0;
}

void drmFreeDevice(drmDevicePtr *device) {}
void drmFreeDevices(drmDevicePtr devices[], int count) {}

drmVersionPtr drmGetVersion(int file) {
    static drmVersion version = {.version_major = 1};
    version.name = is_pi() ? "v3d" : "i915";
    return &version;
}

void drmFreeVersion(drmVersionPtr version) {}

// A buffer's handle is its first page in the file.
static __u32 create_buffer(__u64 size) {
    __u32 first = next_page;
    next_page += (size + PAGE - 1) / PAGE;
    return first;
}

static int refuse(void) {
    errno = EINVAL;
    return -1;
}

static int v3d_parameter(struct drm_v3d_get_param *p) {
    static const __u32 pi4[] = {0x45, 0xe1124, 0x100, 0xe00, 0x04443356, 0x81001422, 0x40078121};
    static const __u32 pi5[] = {0x45, 0x81117, 0x1900, 0x20700, 0x07443356, 0x81001441, 0xc0078101};
    if (p->param <= DRM_V3D_PARAM_V3D_CORE0_IDENT2) {
        p->value = (strcmp(gpu, "pi5") == 0 ? pi5 : pi4)[p->param];
        return 0;
    }
    p->value = p->param == DRM_V3D_PARAM_SUPPORTS_TFU || p->param == DRM_V3D_PARAM_SUPPORTS_CSD ||
               p->param == DRM_V3D_PARAM_SUPPORTS_CACHE_FLUSH || p->param == DRM_V3D_PARAM_SUPPORTS_MULTISYNC_EXT;
    return 0;
}

static int v3d(unsigned request, void *argument) {
    struct drm_v3d_create_bo *create = argument;
    struct drm_v3d_mmap_bo *map = argument;
    switch (_IOC_NR(request) - DRM_COMMAND_BASE) {
    case DRM_V3D_GET_PARAM:
        return v3d_parameter(argument);
    case DRM_V3D_CREATE_BO:
        create->handle = create_buffer(create->size);
        create->offset = create->handle * PAGE;
        return 0;
    case DRM_V3D_MMAP_BO:
        map->offset = (__u64)map->handle * PAGE;
        return 0;
    default:
        return 0;
    }
}

static int i915_parameter(int parameter) {
    switch (parameter) {
    case I915_PARAM_CS_TIMESTAMP_FREQUENCY:
        return 19200000;
    case I915_PARAM_MMAP_GTT_VERSION:
        return 4;
    default: // the rest ask whether the kernel has something
        return 1;
    }
}

// A query is made twice: for its length, and then for its answer.
static void answer(struct drm_i915_query_item *item, const void *content, int length) {
    if (item->length >= length) memcpy((void *)item->data_ptr, content, length);
    item->length = length;
}

static void i915_query(struct drm_i915_query_item *item) {
    // One slice has eight subslices of 16 execution units, of which six are present.
    static const struct {
        __u16 flags, slices, subslices, units, subslices_at, subslice_stride, units_at, unit_stride;
        __u8 masks[18];
    } topology = {0, 1, 8, 16, 1, 1, 2, 2, {1, 0x3f, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255}};
    static const struct {
        __u32 count, reserved[3];
        struct drm_i915_engine_info render;
    } engines = {.count = 1, .render.engine.engine_class = I915_ENGINE_CLASS_RENDER};
    static const struct {
        __u32 count, reserved[3];
        struct drm_i915_memory_region_info system;
    } regions = {.count = 1, .system = {.probed_size = 16LL << 30, .unallocated_size = 16LL << 30}};

    switch (item->query_id) {
    case DRM_I915_QUERY_TOPOLOGY_INFO:
    case DRM_I915_QUERY_GEOMETRY_SUBSLICES:
        return answer(item, &topology, sizeof topology);
    case DRM_I915_QUERY_ENGINE_INFO:
        return answer(item, &engines, sizeof engines);
    case DRM_I915_QUERY_MEMORY_REGIONS:
        return answer(item, &regions, sizeof regions);
    default:
        item->length = -EINVAL;
    }
}

static int i915(unsigned request, void *argument) {
    struct drm_i915_getparam *parameter = argument;
    struct drm_i915_query *query = argument;
    struct drm_i915_gem_create *create = argument;
    struct drm_i915_gem_mmap_offset *map = argument;
    struct drm_i915_gem_context_param *context = argument;
    switch (_IOC_NR(request) - DRM_COMMAND_BASE) {
    case DRM_I915_GETPARAM:
        *parameter->value = i915_parameter(parameter->param);
        return 0;
    case DRM_I915_QUERY:
        for (__u32 i = 0; i < query->num_items; i++) i915_query((struct drm_i915_query_item *)query->items_ptr + i);
        return 0;
    case DRM_I915_GEM_CREATE:
    case DRM_I915_GEM_CREATE_EXT: // which starts with the same fields
        create->handle = create_buffer(create->size);
        return 0;
    case DRM_I915_GEM_MMAP_GTT:
        map->offset = (__u64)map->handle * PAGE;
        return 0;
    case DRM_I915_GEM_CONTEXT_GETPARAM:
        context->value = context->param == I915_CONTEXT_PARAM_GTT_SIZE ? 1ULL << 48 : 1;
        return 0;
    case DRM_I915_PERF_OPEN:
    case DRM_I915_PERF_REMOVE_CONFIG:
        return refuse();
    default:
        return 0;
    }
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);

    struct stat status;
    if (fstat(file, &status) != 0 || status.st_dev != node_status.st_dev || status.st_ino != node_status.st_ino) {
        return syscall(SYS_ioctl, file, request, argument);
    }
    if ((unsigned)request == DRM_IOCTL_SYNCOBJ_CREATE) ((struct drm_syncobj_create *)argument)->handle = 1;
    return is_pi() ? v3d(request, argument) : i915(request, argument);
}
