// A Vulkan loader that passes everything on to the real one, except that its device poses as an integrated GPU
// and misbehaves while certain files are in the folder CONTROLS. See standin.go.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DEVICE_TYPE_FIELD = 4, INTEGRATED_GPU = 1 };

static int (*real_enumerate)(void *, uint32_t *, void *);
static void (*real_properties)(void *, uint32_t *);
static int (*real_compile)(void *, uint64_t, uint32_t, const void *, const void *, void *);

static int exists(const char *path) { return access(path, F_OK) == 0; }

static int enumerate(void *instance, uint32_t *count, void *devices) {
	if (exists(CONTROLS "/absent")) {
		*count = 0;
		return 0;
	}
	return real_enumerate(instance, count, devices);
}

static void properties(void *device, uint32_t *fields) {
	real_properties(device, fields);
	fields[DEVICE_TYPE_FIELD] = INTEGRATED_GPU;
}

static int compile(void *device, uint64_t cache, uint32_t count, const void *infos, const void *allocator, void *pipelines) {
	unsigned milliseconds = 0;
	FILE *slow = fopen(CONTROLS "/slow", "r");
	if (slow) {
		fscanf(slow, "%u", &milliseconds);
		fclose(slow);
	}
	for (unsigned i = 0; i < milliseconds; i++) {
		usleep(1000);
	}
	while (exists(CONTROLS "/stuck")) {
		usleep(1000);
	}
	return real_compile(device, cache, count, infos, allocator, pipelines);
}

void *vkGetInstanceProcAddr(void *instance, const char *name) {
	void *(*lookup)(void *, const char *) = dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr");
	void *command = lookup(instance, name);
	if (command && strcmp(name, "vkEnumeratePhysicalDevices") == 0) {
		real_enumerate = command;
		return enumerate;
	}
	if (command && strcmp(name, "vkGetPhysicalDeviceProperties") == 0) {
		real_properties = command;
		return properties;
	}
	if (command && strcmp(name, "vkCreateComputePipelines") == 0) {
		real_compile = command;
		return compile;
	}
	return command;
}
