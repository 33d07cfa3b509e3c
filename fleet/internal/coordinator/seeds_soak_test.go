//go:build soak

package coordinator

const harmfulSeeds, healthySeeds = 40, 600

const wrongSeeds, sceneSeeds = 100, 400
