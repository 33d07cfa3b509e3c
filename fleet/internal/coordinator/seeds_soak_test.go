//go:build soak

package coordinator

const harmfulSeeds, healthySeeds = 20, 300

const wrongSeeds, sceneSeeds = 100, 400
